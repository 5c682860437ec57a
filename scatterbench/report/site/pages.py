"""Writes the site: an index, and a page for each board."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from scatterbench.data.outputs import check_output
from scatterbench.errors import InputError
from scatterbench.files import write_text
from scatterbench.ranking.board import Board
from scatterbench.report.site.charts import COLOURS, SetCharts, loss_charts
from scatterbench.report.site.pictures import galleries
from scatterbench.report.site.svg import Series
from scatterbench.report.tables.cells import heading
from scatterbench.report.tables.table import Table, one_line

# In the head of every page, so that only our own pages are ever replaced or removed.
SIGNATURE = '<meta name="generator" content="scatterbench">'


@dataclass(frozen=True)
class Page:
    board: Board
    tables: Sequence[Table]

    @property
    def file(self) -> str:
        protocol = self.board.protocol
        suffix = f"-{protocol.id[:8]}" if self.board.has_namesake else ""
        return re.sub(r"[^\w.-]", "_", f"{protocol.title}-{protocol.preset}{suffix}.html")

    def of(self, *kinds: str, subject: str | None = None) -> list[Table]:
        return [t for t in self.tables if t.kind in kinds and subject in (None, t.subject)]


def write_site(
    folder: Path,
    boards: Sequence[tuple[Board, Sequence[Table]]],
    replace: bool,
    sweeps: Sequence[Table] = (),
) -> Path:
    """Returns the index. Pages of boards that no longer exist are removed."""
    if folder.is_file() or (folder.suffix.lower() == ".html" and not folder.is_dir()):
        raise InputError(f"The site is a folder of pages, so {folder} cannot hold it.")
    pages = [Page(*board) for board in boards]
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: one_line(value) if type(value) is str else value,
    )
    templates.globals |= {"signature": SIGNATURE, "pages": pages, "series": _series(pages, sweeps)}
    templates.globals |= {f.__name__: f for f in (SetCharts, galleries, heading, loss_charts)}
    written = {page.file: templates.get_template("board.jinja").render(page=page) for page in pages}
    written["index.html"] = templates.get_template("index.jinja").render(page=None, sweeps=sweeps)
    for name in written:
        check_output(folder / name, [".html"], _is_our_page, replace)
    for name, html in written.items():
        write_text(folder / name, html)
    for path in folder.glob("*.html"):
        if path.name not in written and path.is_file() and _is_our_page(path):
            path.unlink()
    return folder / "index.html"


def _is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(200)


def _series(pages: Sequence[Page], sweeps: Sequence[Table]) -> Mapping[str, Series]:
    """A row looks the same on every page: grey for a control, else a colour of its own."""
    roles: dict[str, str] = {line.name: line.kind for table in sweeps for line in table.lines}
    roles |= {row.name: row.method.role for page in pages for row in page.board.rows}
    methods = sorted(name for name, role in roles.items() if role == "method")
    controls = sorted(roles.keys() - set(methods))
    return {
        **{name: Series(name, f"control k{index % 3}") for index, name in enumerate(controls)},
        **{
            name: Series(name, f"c{index % COLOURS}{' again' * (index // COLOURS % 2)}")
            for index, name in enumerate(methods)
        },
    }
