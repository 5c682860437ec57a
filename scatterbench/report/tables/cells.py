"""The headings, cells and lines that a board's tables share."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from scatterbench.plugin.quotes import STATISTICS
from scatterbench.protocol.result import Summary
from scatterbench.ranking.board import Board, Rank, Row
from scatterbench.report.tables.table import (
    Cell,
    Column,
    Footnotes,
    Line,
    LineKind,
    Table,
    number,
)

METHOD = Column("method", "Method", numeric=False, pinned=True)
RANK = Column("rank", "Rank", pinned=True)
STATISTIC_HEADINGS = dict(
    zip(STATISTICS, ("Mean", "Std", "Median", "Min", "Max", "95% CI", "CV (%)"), strict=True)
)


def short_name(metric: str) -> str:
    """'ssim-gaussian' as 'SSIM gaussian': short first words are taken for initials."""
    first, *rest = metric.replace("_", "-").split("-")
    return " ".join([first.upper() if len(first) <= 5 else first.capitalize(), *rest])


def heading(board: Board, metric: str) -> str:
    unit = board.metrics[metric].unit if metric in board.metrics else ""
    return f"{short_name(metric)} ({unit})" if unit else short_name(metric)


def decimals(board: Board, metric: str) -> int:
    return min(max(board.metrics[metric].decimals, 0), 9) if metric in board.metrics else 4


def statistic_cell(summary: Summary | None, statistic: str, places: int) -> Cell:
    return number(getattr(summary, statistic, None), 1 if statistic == "cv" else places)


def line_kind(row: Row) -> LineKind:
    if not row.finished:
        return "failed"
    return "method" if row.method.role == "method" else "control"


def name_cell(row: Row, footnotes: Footnotes) -> Cell:
    """A row's name, with its footnotes, which every table repeats."""
    remarks = [
        f"{run.path.name if run.path else row.name} is inconsistent ({run.problems[0]}). "
        "Its figures are recomputed from its per-image scores, and its timing is left out."
        for run in row.runs
        if run.problems
    ]
    return Cell(row.name, mark=footnotes.mark(*remarks, *row.remarks))


def row_lines(
    rows: Sequence[Row], cells: Callable[[Row], list[Cell]], footnotes: Footnotes | None = None
) -> tuple[list[Line], list[str]]:
    footnotes = footnotes or Footnotes()
    lines = [Line(r.name, line_kind(r), [name_cell(r, footnotes), *cells(r)]) for r in rows]
    return lines, footnotes.notes()


def with_ranks(table: Table, ranks: Sequence[Rank | None]) -> Table:
    cells = [Cell(str(rank), rank.best) if rank else Cell() for rank in ranks]
    lines = [replace(x, cells=[c, *x.cells]) for x, c in zip(table.lines, cells, strict=True)]
    return replace(table, columns=[RANK, *table.columns], lines=lines)
