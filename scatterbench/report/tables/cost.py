"""The tables of what a method costs: speed, memory and training."""

from scatterbench.ranking.board import Board
from scatterbench.report.figures import Group
from scatterbench.report.tables.cells import METHOD, RANK, tabulate, ties_column
from scatterbench.report.tables.table import Column, Table


def speed_table(board: Board, group: Group) -> Table:
    title = f"Speed on {group.subject}"
    columns = [
        METHOD,
        Column("latency_ms", "Latency (ms)", higher_is_better=False),
        Column("latency_p90_ms", "p90 (ms)"),
        Column("latency_p99_ms", "p99 (ms)"),
        Column("throughput_fps", "Throughput (frames/s)"),
        Column("throughput_batch", "at batch", decimals=0),
    ]
    if not board.ranked:
        return tabulate(board, group, title, columns)
    costs = [
        Column("memory_mb", "Memory (MB)", decimals=0),
        Column("gflop", "GFLOP a frame"),
        Column("network_calls", "Network calls", decimals=0),
    ]
    rule = (
        "Latency is the median at batch 1. A row outranks another if it is at least twice as "
        "fast, since one timing can be out by half. Controls are not ranked."
    )
    if any(entry.figures["in_turns_ms"].value for entry in group.entries):
        columns.insert(1, Column("in_turns_ms", "In turns (ms)", higher_is_better=False))
        rule += " Among rows that were timed in turns, a significant gap of a tenth is enough."
    columns[2:2] = ties_column(group)
    return tabulate(board, group, title, [RANK, *columns, *costs], [rule])


def methods_table(board: Board, group: Group) -> Table:
    columns = [
        METHOD,
        Column("seeds", "Seeds", decimals=0),
        Column("uses", "Uses", numeric=False),
        Column("verified", "Verified", numeric=False),
        Column("train_steps", "Training steps", decimals=0),
        Column("parameters", "Trained parameters", decimals=0),
        Column("inference_parameters", "Inference parameters", decimals=0),
        Column("train_seconds", "Training time (s)"),
        Column("train_memory_mb", "Training memory (MB)", decimals=0),
    ]
    verified = (
        "Verified: 'summaries' agree with the per-image scores; 'reconstructions' and 'weights' "
        "were scored again from those. Training figures are the first seed's."
    )
    return tabulate(board, group, "Training and verification", columns, [verified])
