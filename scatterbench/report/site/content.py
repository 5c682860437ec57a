"""The site's pages, and what each holds."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from scatterbench.files import digest
from scatterbench.ranking.board import Board, Machine, Row
from scatterbench.ranking.speed import is_busy, latency_ms
from scatterbench.ranking.sweeps import Sweep
from scatterbench.report.figures import BUSY
from scatterbench.report.site.pictures import Gallery, galleries
from scatterbench.report.site.words import Specs
from scatterbench.report.tables.cells import decimals
from scatterbench.report.tables.table import Cell, Column, Table, number, rounded

BUSY_MARK = "*"
# Of the pictures that a board's page loads at once.
PICTURE_BYTES = 800_000


@dataclass(frozen=True)
class BoardPage:
    """`stem` names its files."""

    board: Board
    tables: Sequence[Table]
    stem: str

    @property
    def file(self) -> str:
        return f"{self.stem}.html"

    @property
    def compare_file(self) -> str:
        return f"{self.stem}.compare.html"

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {row.name: row for row in self.board.rows}

    @cached_property
    def galleries(self) -> dict[str, Gallery]:
        return galleries(self.board)

    @property
    def machine(self) -> Machine | None:
        """The one that timed the most methods."""
        return next(iter(self.board.machines), None)

    @property
    def timed_elsewhere(self) -> list[str]:
        """The methods that only other machines have timed."""
        rows = (row for row in self.board.rows if row.method.role == "method" and row.timings)
        return [row.name for row in rows if self.machine not in row.timings]

    def machine_of(self, row: Row) -> Machine | None:
        """The first of the board's machines that timed a row."""
        return next((machine for machine in self.board.machines if machine in row.timings), None)

    def of(self, *kinds: str, subject: str | None = None) -> list[Table]:
        return [t for t in self.tables if t.kind in kinds and subject in (None, t.subject)]

    def pictured(self, set_name: str) -> list[str]:
        """The best rows with pictures: as many as keep the page light, and at least one."""
        strips = self.galleries[set_name].strips
        totals = accumulate(len(strip.first.data) for strip in strips.values())
        room = PICTURE_BYTES / len(self.galleries)
        return list(strips)[: max(1, sum(total <= room for total in totals))]

    def score(self, row: Row, set_name: str) -> str:
        metric = self.board.protocol.rank_by
        return number(row.mean(set_name, metric), decimals(self.board, metric)).text

    def latency(self, row: Row, machine: Machine | None = None) -> Cell:
        machine = machine or self.machine
        if not machine or machine not in row.timings:
            return Cell()
        return replace(rounded(latency_ms(row, machine)), mark=BUSY_MARK * is_busy(row, machine))

    def with_latency(self, quality: Table) -> Table:
        """A table of quality with a column for each machine, after the metric that ranks it."""
        machines, keys = self.board.machines, [column.key for column in quality.columns]
        at = keys.index(self.board.protocol.rank_by) + 1
        where = [f" on {machine}" * (len(machines) > 1) for machine in machines]
        columns = [Column("latency_ms", f"Latency{text} (ms)") for text in where]
        added = [[self.latency(self.rows[n.name], m) for m in machines] for n in quality.lines]
        notes = [f"Latency is for one frame, on {machines[0]}."] if len(machines) == 1 else []
        notes += [f"{BUSY_MARK} {BUSY}"] * any(cell.mark for cells in added for cell in cells)
        return replace(
            quality,
            columns=[*quality.columns[:at], *columns, *quality.columns[at:]],
            lines=[
                replace(line, cells=[*line.cells[:at], *cells, *line.cells[at:]])
                for line, cells in zip(quality.lines, added, strict=True)
            ],
            notes=[*quality.notes, *notes],
        )


@dataclass(frozen=True)
class SweepPage:
    sweep: Sweep
    file: str


@dataclass(frozen=True)
class MethodPage:
    """The rows of one name: on the boards that have pages, and at the other points of sweeps."""

    name: str
    file: str
    entries: Sequence[tuple[BoardPage, Row]]
    points: Sequence[tuple[Board, Row]]
    sweeps: Sequence[SweepPage]

    @property
    def runs(self) -> list[tuple[Board, Row]]:
        return [*((page.board, row) for page, row in self.entries), *self.points]

    @property
    def pictured(self) -> list[tuple[BoardPage, str]]:
        """The sets on which it has pictures."""
        found = ((page, *item) for page, _ in self.entries for item in page.galleries.items())
        return [(page, name) for page, name, gallery in found if self.name in gallery.strips]

    @cached_property
    def row(self) -> Row:
        """The one that describes the method."""
        return max((row for _, row in self.runs), key=lambda row: (bool(row.finished), row.created))


@dataclass(frozen=True)
class Site:
    boards: Sequence[BoardPage]
    sweeps: Sequence[SweepPage]
    methods: Mapping[str, MethodPage]
    every_board: Sequence[Board]

    @classmethod
    def of(
        cls,
        boards: Sequence[Board],
        shown: Sequence[tuple[Board, Sequence[Table]]],
        sweeps: Sequence[Sweep],
        specs: Specs,
    ) -> "Site":
        stem = _namer()
        in_order = sorted(shown, key=lambda pair: specs.place(pair[0].protocol))
        pages = [BoardPage(board, tables, stem(_board_name(board))) for board, tables in in_order]
        swept = [SweepPage(s, f"{stem(f'sweep-{s.name}-{s.option}')}.html") for s in sweeps]
        points = [board for board in boards if all(board is not page.board for page in pages)]
        curves = [(page, {curve.name for curve in page.sweep.curves()}) for page in swept]
        methods = {
            name: MethodPage(
                name,
                f"{stem(f'method-{name}')}.html",
                [(page, page.rows[name]) for page in pages if name in page.rows],
                [(board, row) for board in points for row in board.rows if row.name == name],
                [page for page, names in curves if name in names],
            )
            for name in sorted({row.name for board in boards for row in board.rows})
        }
        return cls(pages, swept, methods, boards)


def _board_name(board: Board) -> str:
    protocol = board.protocol
    return f"{protocol.title}-{protocol.preset}{f'-{protocol.id[:8]}' * bool(board.distinction)}"


def _namer() -> Callable[[str], str]:
    """Gives stems for files, which differ even on a disk that ignores case."""
    taken: set[str] = set()

    def stem(name: str) -> str:
        plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:120]
        while plain.lower() in taken or plain.endswith(".compare"):
            plain += f"-{digest(name)[:6]}"
        taken.add(plain.lower())
        return plain

    return stem
