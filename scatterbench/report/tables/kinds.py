"""The kinds of table that a board has."""

from collections.abc import Collection

from scatterbench.ranking.board import Board
from scatterbench.report.figures import figure_groups
from scatterbench.report.tables import cost, quality
from scatterbench.report.tables.table import Table

BUILDERS = {
    "quality": quality.quality_table,
    "pairs": quality.pairs_table,
    "shift": quality.shift_table,
    "breakdown": quality.breakdown_table,
    "stability": quality.stability_table,
    "speed": cost.speed_table,
    "methods": cost.methods_table,
    "statistics": quality.statistics_table,
}


def board_tables(board: Board, kinds: Collection[str]) -> list[Table]:
    return [BUILDERS[group.kind](board, group) for group in figure_groups(board, kinds)]
