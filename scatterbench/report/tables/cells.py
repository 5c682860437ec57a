"""How a board's figures become the headings, cells and lines of a table."""

from collections.abc import Sequence
from dataclasses import replace

from scatterbench.plugin.quotes import STATISTICS
from scatterbench.ranking.board import Board
from scatterbench.report.figures import Entry, Figure, Group
from scatterbench.report.tables.table import Cell, Column, Footnotes, Line, Table, number, rounded

METHOD = Column("method", "Method", numeric=False, pinned=True)
SOURCE = Column("source", "Source", numeric=False, pinned=True)
RANK = Column("place", "Rank", pinned=True, decimals=0)
TIES = Column("ties", "Ties with", numeric=False)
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


def ties_column(group: Group) -> list[Column]:
    """If there are any."""
    return [TIES] * any(entry.figures.get("ties", Figure()).text for entry in group.entries)


def tabulate(
    board: Board, group: Group, title: str, columns: Sequence[Column], notes: Sequence[str] = ()
) -> Table:
    """The table, with the footnotes of its cells after the `notes`."""
    footnotes, entries = Footnotes(), group.entries
    grid = [[_cell(entry, column, footnotes) for column in columns] for entry in entries]
    rows = list(zip(entries, grid, strict=True))
    # Controls and timings from a busy machine do not compete in speed.
    rivals = [cells for e, cells in rows if group.kind != "speed" or "rank" in e.figures]
    for index, column in enumerate(columns):
        if column.higher_is_better is not None:
            _mark_best(rivals, index, column.higher_is_better)
    lines = [Line(entry.name, entry.kind, cells) for entry, cells in rows]
    notes = [*notes, *footnotes.notes()]
    return Table(group.kind, group.subject, title, board.context, columns, lines, notes)


def _cell(entry: Entry, column: Column, footnotes: Footnotes) -> Cell:
    if column is METHOD:
        return Cell(entry.name, mark=footnotes.mark(*entry.remarks))
    if column is SOURCE:
        source = entry.kind if entry.kind in ("quoted", "failed") else "ours"
        return Cell(source, mark=footnotes.mark(*entry.conditions))
    value, ci95, text, remark, beats_reference = entry.figures.get(column.key, Figure())
    if text:
        cell = Cell(text, value)
    elif column.decimals is None:
        cell = rounded(value)
    else:
        cell = number(value, column.decimals, ci95 if column.interval else None, column.sign)
    return replace(cell, mark="†" if beats_reference else footnotes.mark(remark))


def _mark_best(grid: Sequence[list[Cell]], index: int, higher_is_better: bool) -> None:
    """Mark the best figure of one column, and any that reads the same."""
    filled = [cells for cells in grid if cells[index].value is not None]
    if len(filled) > 1:
        best = (max if higher_is_better else min)(filled, key=lambda c: c[index].value or 0)[index]
        for cells in filled:
            is_best = cells[index].text.split(" ")[0] == best.text.split(" ")[0]
            cells[index] = replace(cells[index], best=is_best)
