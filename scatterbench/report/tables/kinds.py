"""The kinds of table that a board has."""

from collections.abc import Callable, Collection, Iterator

from scatterbench.ranking.board import Board
from scatterbench.report.tables.cost import method_tables, speed_tables
from scatterbench.report.tables.quality import (
    breakdown_tables,
    quality_tables,
    shift_tables,
    stability_tables,
    statistics_tables,
)
from scatterbench.report.tables.table import Table

BUILDERS: dict[str, Callable[[Board], Iterator[Table]]] = {
    "quality": quality_tables,
    "shift": shift_tables,
    "breakdown": breakdown_tables,
    "stability": stability_tables,
    "speed": speed_tables,
    "methods": method_tables,
    "statistics": statistics_tables,
}


def board_tables(board: Board, kinds: Collection[str]) -> list[Table]:
    tables = (table for kind, build in BUILDERS.items() if kind in kinds for table in build(board))
    return [table for table in tables if table.lines]
