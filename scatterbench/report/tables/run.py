"""What `scatterbench run` prints. It shows stored summaries, so that a cached run stays quick."""

from collections.abc import Sequence

from rich.console import RenderableType

from scatterbench.protocol.result import Result
from scatterbench.ranking.board import Board, LoadedResult, Row, in_metrics, latest_metrics
from scatterbench.ranking.namesakes import told_apart
from scatterbench.ranking.sweeps import find_sweeps
from scatterbench.report.tables.kinds import board_tables
from scatterbench.report.tables.sweep import sweep_tables
from scatterbench.report.writers.terminal import TerminalTable

KINDS = ("quality", "shift", "breakdown", "stability", "speed")


def run_tables(results: Sequence[Result]) -> list[RenderableType]:
    """The tables of each suite or sweep, with a line for each result. Nothing is ranked."""
    by_protocol: dict[str, list[Result]] = {}
    for result in results:
        by_protocol.setdefault(result.protocol.id, []).append(result)
    boards = []
    several_seeds = len({result.seed for result in results}) > 1
    for group in by_protocol.values():
        rows = [_row(result, several_seeds) for result in group]
        metrics = latest_metrics(rows)
        rows = [in_metrics(row, metrics) for row in rows]
        boards.append(Board(group[0].protocol, metrics, rows, ranked=False))
    boards = told_apart(boards)
    sweeps = find_sweeps(boards)
    points = {board.protocol.id for sweep in sweeps for board in sweep.boards}
    tables = [t for b in boards if b.protocol.id not in points for t in board_tables(b, KINDS)]
    for sweep in sweeps:
        tables += sweep_tables(sweep)
        if sweep.varies == "testing":  # Its points share one timing.
            tables += board_tables(sweep.boards[0], ["speed"])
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
