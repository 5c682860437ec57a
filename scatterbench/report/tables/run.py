"""What `scatterbench run` prints. It shows stored summaries, so that a cached run stays quick."""

from collections.abc import Sequence

from rich.console import RenderableType

from scatterbench.protocol.result import Result
from scatterbench.ranking.board import Board, LoadedResult, Row, in_metrics, latest_metrics
from scatterbench.report.tables.kinds import board_tables
from scatterbench.report.writers.terminal import TerminalTable

KINDS = ("quality", "shift", "breakdown", "stability", "speed")


def run_tables(results: Sequence[Result]) -> list[RenderableType]:
    """The tables of each suite, with a line for each result. Nothing is ranked."""
    by_protocol: dict[str, list[Result]] = {}
    for result in results:
        by_protocol.setdefault(result.protocol.id, []).append(result)
    tables = []
    for group in by_protocol.values():
        several_seeds = len({result.seed for result in group}) > 1
        rows = [_row(result, several_seeds) for result in group]
        metrics = latest_metrics(rows)
        rows = [in_metrics(row, metrics) for row in rows]
        board = Board(group[0].protocol, metrics, rows, ranked=False)
        tables += board_tables(board, KINDS)
    return [TerminalTable(table) for table in tables]


def _row(result: Result, name_seed: bool) -> Row:
    sets = result.sets.items()
    return Row(
        f"{result.method.label} seed {result.seed}" if name_seed else result.method.label,
        [LoadedResult(result)],
        summaries={name: {m: s.summary[m] for m in s.scores} for name, s in sets},
        stability={
            name: {key: s.summary[key].mean for key in s.stability if key in s.summary}
            for name, s in sets
        },
        drop=result.drop,
    )
