"""The tables of what a method costs: speed, memory and training."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scatterbench.ranking.board import Board, Machine, Rank, Row
from scatterbench.report.tables.cells import METHOD, row_lines, with_ranks
from scatterbench.report.tables.table import (
    Cell,
    Column,
    Footnotes,
    Table,
    number,
    rounded,
    with_best,
)

# On a virtual machine that looks idle, the same call takes up to 1.8 times as long minutes later.
CLEARLY_FASTER = 2
BUSY = "Timed while the machine was busy, so it may be too slow and is not ranked."


def speed_tables(board: Board) -> Iterator[Table]:
    for machine in board.machines:
        yield _speed_table(board, machine)


def method_tables(board: Board) -> Iterator[Table]:
    footnotes = Footnotes()

    def cells(row: Row) -> list[Cell]:
        result = row.finished[0].result
        training, timing = result.training, result.timing
        where = footnotes.mark(f"Trained on {training.hardware}.") if training else ""
        return [
            number(len(row.seeds), 0),
            Cell(", ".join(row.method.uses)),
            Cell(row.verified or ""),
            number(training.steps or None if training else None, 0),
            number(training.parameters if training else None, 0),
            number(timing.inference_parameters if timing else None, 0),
            replace(rounded(training.seconds if training else None), mark=where),
            number(training.peak_memory_mb if training else None, 0),
        ]

    columns = [
        METHOD,
        Column("seeds", "Seeds"),
        Column("uses", "Uses", numeric=False),
        Column("verified", "Verified", numeric=False),
        Column("train_steps", "Training steps"),
        Column("parameters", "Trained parameters"),
        Column("inference_parameters", "Inference parameters"),
        Column("train_seconds", "Training time (s)"),
        Column("train_memory_mb", "Training memory (MB)"),
    ]
    lines, notes = row_lines([row for row in board.in_order() if row.finished], cells, footnotes)
    verified = (
        "Verified: 'summaries' agree with the per-image scores; 'reconstructions' and 'weights' "
        "were scored again from those. Training figures are the first seed's."
    )
    title = "Training and verification"
    yield Table("methods", "", title, board.context, columns, lines, [verified, *notes])


def _speed_table(board: Board, machine: Machine) -> Table:
    footnotes = Footnotes()
    rows = sorted(
        (row for row in board.rows if machine in row.timings),
        key=lambda r: (r.method.role != "method", r.timings[machine].latency_ms.median, r.name),
    )

    def cells(row: Row) -> list[Cell]:
        timing = row.timings[machine]
        latency = timing.latency_ms
        figures = [
            replace(rounded(latency.median), mark=footnotes.mark(BUSY) if timing.busy else ""),
            *map(rounded, (latency.p90, latency.p99, timing.throughput_fps)),
            number(timing.throughput_batch, 0),
        ]
        costs = [
            number(timing.peak_memory_mb, 0),
            rounded(timing.flops / 1e9 or None),
            number(timing.network_calls or None, 0),
        ]
        return figures + costs if board.ranked else figures

    columns = [
        METHOD,
        Column("latency_ms", "Latency (ms)"),
        Column("latency_p90_ms", "p90 (ms)"),
        Column("latency_p99_ms", "p99 (ms)"),
        Column("throughput_fps", "Throughput (frames/s)"),
        Column("throughput_batch", "at batch"),
    ]
    lines, notes = row_lines(rows, cells, footnotes)
    table = Table(
        "speed", str(machine), f"Speed on {machine}", board.context, columns, lines, notes
    )
    if not board.ranked:
        return table
    ranks = speed_ranks(rows, machine)
    contenders = with_best([line for line in lines if line.name in ranks], 1, False)
    marked = {line.name: line for line in contenders}
    rule = (
        "Latency is the median at batch 1. A row outranks another if it is at least twice as "
        "fast, since one timing can be out by half. Controls are not ranked."
    )
    costs = [
        Column("memory_mb", "Memory (MB)"),
        Column("gflop", "GFLOP a frame"),
        Column("network_calls", "Network calls"),
    ]
    lines = [marked.get(line.name, line) for line in lines]
    table = replace(table, columns=columns + costs, lines=lines, notes=[rule, *notes])
    return with_ranks(table, [ranks.get(row.name) for row in rows])


def speed_ranks(rows: Sequence[Row], machine: Machine) -> dict[str, Rank]:
    """The rank by latency of each method that was timed on `machine` while it was idle."""
    latencies = {
        row.name: row.timings[machine].latency_ms.median
        for row in rows
        if row.method.role == "method" and machine in row.timings and not row.timings[machine].busy
    }
    ordered = sorted(latencies.values())
    return {
        name: Rank(
            1 + bisect_right(ordered, ms / CLEARLY_FASTER),
            bisect_left(ordered, ms * CLEARLY_FASTER),
        )
        for name, ms in latencies.items()
    }
