"""Result files in, ranked boards out, in any format."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from scatterbench.data.catalog import load_registry
from scatterbench.data.outputs import check_output, has_form
from scatterbench.errors import IncomparableError, InputError, unknown
from scatterbench.files import write_text
from scatterbench.plugin.quotes import QuoteSpec
from scatterbench.ranking.board import Board
from scatterbench.ranking.collect import ResultSources, collect, of_suites
from scatterbench.ranking.namesakes import told_apart
from scatterbench.ranking.ranks import ranked_board
from scatterbench.ranking.rows import rows_by_protocol
from scatterbench.ranking.selection import matches, select_rows
from scatterbench.ranking.slices import slices
from scatterbench.ranking.sweeps import Sweep, find_sweeps, is_ordinary
from scatterbench.report.figures import KINDS, USUAL_KINDS, figure_groups, quoted_group, quotes_for
from scatterbench.report.tables.kinds import board_tables
from scatterbench.report.tables.quoted import quoted_table
from scatterbench.report.tables.sweep import point_group, sweep_tables
from scatterbench.report.tables.table import Table
from scatterbench.report.writers.csv import CSV_FORM, FIELDS, Record, records, write_csv
from scatterbench.report.writers.html import write_html
from scatterbench.report.writers.json import JSON_FORM, write_json
from scatterbench.report.writers.latex import LATEX_FORM, write_latex
from scatterbench.report.writers.markdown import MARKDOWN_FORM, escape, write_markdown
from scatterbench.report.writers.terminal import TERMINAL_FORM, write_terminal

if TYPE_CHECKING:
    import pandas

TEXT_FORMATS = ("table", "markdown", "csv", "latex", "json")
SUFFIXES = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".json": "json", ".txt": "table"}
# What each text format looks like, so that a file of ours is known from anyone else's.
BOARDS_FORM = rf"# Leaderboards\n\n## .* preset, .*\n{MARKDOWN_FORM}"
OWN_FORMS = "|".join([BOARDS_FORM, CSV_FORM, JSON_FORM, LATEX_FORM, TERMINAL_FORM])


@dataclass(frozen=True)
class Leaderboard:
    """Ranked results, ready to write in any format. `leaderboard` makes one.

    Attributes:
        boards: One for each protocol, with its `protocol`, `metrics` and `rows`.
        quotes: The published tables that may be shown beside them.
        kinds: The kinds of table that are shown.
        sweeps: One for each option that varies among the boards, and for each set that is sliced
            by a label. Each has its `option`, `values` and `boards`, and gives `curves()`.
    """

    boards: Sequence[Board]
    quotes: Sequence[QuoteSpec]
    kinds: Collection[str]
    sweeps: Sequence[Sweep] = ()

    @property
    def shown_boards(self) -> list[Board]:
        """Those with tables of their own. A sweep's table stands for the boards of its points."""
        swept = (
            board for sweep in self.sweeps if sweep.varies != "label" for board in sweep.boards
        )
        points = {board.protocol.id for board in swept if not is_ordinary(board)}
        return [board for board in self.boards if board.protocol.id not in points]

    def tables(self, board: Board | None = None) -> list[Table]:
        """The tables as they are shown, each with a `title`, `columns`, `lines` and `notes`.

        Args:
            board: One of `boards`. By default, those that are shown, and the sweeps.
        """
        if board is None:
            own = (table for each in self.shown_boards for table in self.tables(each))
            return [*own, *self._sweep_tables()]
        quoted = (quoted_table(board, quote) for quote in self._quotes(board))
        return [*board_tables(board, self.kinds), *quoted]

    def render(self, format: str = "table") -> str:
        """The boards as text. The same results always give the same text.

        Args:
            format: "table", "markdown", "csv", "latex" or "json".
        """
        match format:
            case "table":
                return write_terminal(self.tables())
            case "markdown":
                parts = [(board.context, self.tables(board)) for board in self.shown_boards]
                parts += [(sweep.context, sweep_tables(sweep, self.kinds)) for sweep in self.sweeps]
                sections = (f"## {escape(name)}\n\n{write_markdown(t)}" for name, t in parts if t)
                return "\n".join(["# Leaderboards\n", *sections])
            case "csv":
                return write_csv(self._records())
            case "latex":
                return write_latex(self.tables())
            case "json":
                return write_json(self.boards, self.quotes, self.sweeps)
        raise unknown("text format", format, TEXT_FORMATS)

    def frame(self) -> "pandas.DataFrame":
        """Every figure, one to a row, with the columns of the CSV in docs/leaderboards.md."""
        import pandas

        frame = pandas.DataFrame(self._records(), columns=FIELDS)
        return frame.astype({"value": float, "ci95": float})

    def save(
        self,
        path: str | Path,
        format: str,
        *,
        about: str | Path | Mapping[str, object] | None = None,
        replace: bool = False,
    ) -> Path:
        """Write the boards to a file, or as a site.

        Args:
            path: The file, or the site's folder.
            format: One that `render` takes, or "html" for the site.
            about: The site's title, description and links: a TOML file, or a dict of the same.
                docs/site.md lists the keys.
            replace: Write over files that are not earlier boards.

        Returns:
            The file to open.
        """
        if format == "html":
            from scatterbench.report.site.pages import write_site

            shown = [(board, self.tables(board)) for board in self.shown_boards]
            return write_site(
                Path(path), self.boards, shown, self.sweeps, self._text_of, about, replace
            )
        if about is not None:
            raise InputError("--about goes only with --format html.")
        check_output(Path(path), ["", *SUFFIXES], partial(has_form, OWN_FORMS), replace)
        write_text(Path(path), self.render(format))
        return Path(path)

    def _repr_html_(self) -> str:
        return write_html(self.tables())

    def _text_of(self, board: Board | None, format: str) -> str:
        return (replace(self, boards=[board], sweeps=()) if board else self).render(format)

    def _sweep_tables(self) -> list[Table]:
        return [table for sweep in self.sweeps for table in sweep_tables(sweep, self.kinds)]

    def _quotes(self, board: Board) -> Iterable[QuoteSpec]:
        return quotes_for(board, self.quotes) if "quoted" in self.kinds else ()

    def _records(self) -> Iterator[Record]:
        for board in self.shown_boards:
            quoted = (quoted_group(board, quote) for quote in self._quotes(board))
            for group in (*figure_groups(board, self.kinds), *quoted):
                yield from records(board, group)
        for sweep in self.sweeps:
            for name, (index, board) in product(sweep.sets, enumerate(sweep.boards)):
                yield from records(board, point_group(sweep, index, name))


def leaderboard(
    results: ResultSources = "results",
    *,
    suites: Collection[str] = (),
    method: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    tables: Collection[str] = USUAL_KINDS,
    by: str | None = None,
    quotes: Iterable[QuoteSpec] | None = None,
) -> Leaderboard:
    """Rank results, on a board for each protocol. docs/leaderboards.md gives the rules.

    Args:
        results: Files, folders or `Result`s, one or several.
        suites: Keep only these suites: "fidelity" with any options, or just "fidelity[depth=2]".
        method: Keep only the rows with this name, or these, in which `*` stands for any text.
            They are numbered afresh, and no score or verdict changes.
        rename: New names for rows, by their old ones.
        tables: Keep only these kinds of table: "quality", "shift", "breakdown", "stability",
            "speed", "methods", "statistics", "quoted", "sweep", or "pairs", which is shown only if
            named. Without "sweep", each point of a sweep shows its own board.
        by: Add a table of each set by this label. "optical_depth=1,3" gives the bins' edges.
        quotes: Published tables to show beside ours. By default, the installed plugins'.

    Raises:
        IncomparableError: There are no results.
        InputError: A file is damaged, or a suite, a method or a kind of table is unknown.
    """
    for kind in tables:
        if kind not in KINDS:
            raise unknown("table", kind, KINDS)
    runs = collect(results)
    if not runs:
        raise IncomparableError("There are no results to rank. `scatterbench run` makes some.")
    boards = [ranked_board(rows) for rows in rows_by_protocol(of_suites(runs, suites))]
    boards = sorted(told_apart(boards), key=lambda board: board.context)
    patterns = [method] if isinstance(method, str) else method
    boards = select_rows(boards, patterns, rename or {}, {run.result.method.label for run in runs})
    sweeps = [
        *(find_sweeps(boards) if "sweep" in tables else ()),
        *(slices(boards, by) if by else ()),
    ]
    published = list(load_registry().quotes if quotes is None else quotes)
    if patterns:
        shown = {row.method.label for board in boards for row in board.rows}
        published = [_only(quote, [*patterns, *shown]) for quote in published]
    return Leaderboard(boards, published, tables, sweeps)


def _only(quote: QuoteSpec, patterns: Sequence[str]) -> QuoteSpec:
    rows = {
        name: row for name, row in quote.rows.items() if any(matches(p, name) for p in patterns)
    }
    errata = {cell: text for cell, text in quote.errata.items() if cell[0] in rows}
    return replace(quote, rows=rows, errata=errata)
