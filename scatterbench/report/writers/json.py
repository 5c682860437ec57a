"""Boards as one JSON document, with every figure unrounded."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from scatterbench.plugin.quotes import QuoteSpec
from scatterbench.ranking.board import Board, Machine, Rank, Row
from scatterbench.ranking.collect import REPORT_KEY
from scatterbench.ranking.speed import speed_ranks, turns_of
from scatterbench.ranking.sweeps import Sweep
from scatterbench.report.figures import quotes_for

FORMAT = 1
JSON_FORM = rf'{{\n "{REPORT_KEY}": "leaderboard",\n(?s:.*)\n}}\n'


def write_json(
    boards: Iterable[Board], quotes: Iterable[QuoteSpec], sweeps: Iterable[Sweep] = ()
) -> str:
    document = {
        REPORT_KEY: "leaderboard",
        "format": FORMAT,
        "boards": [_board(board, quotes) for board in boards],
        "sweeps": [_sweep(sweep) for sweep in sweeps],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _board(board: Board, quotes: Iterable[QuoteSpec]) -> dict[str, Any]:
    protocol = board.protocol
    speeds = {machine: speed_ranks(board.rows, machine) for machine in board.machines}
    return {
        "suite": protocol.suite,
        "trained_on": protocol.trained_on,
        "preset": protocol.preset,
        "origin": protocol.origin,
        "protocol_id": protocol.id,
        "protocol": protocol.model_dump(mode="json"),
        "metrics": {name: info.model_dump() for name, info in board.metrics.items()},
        "rows": [_row(row, speeds) for row in board.rows],
        "pairs": [vars(pair) for pair in board.pairs],
        "quoted": [_quote(quote) for quote in quotes_for(board, quotes)],
    }


def _sweep(sweep: Sweep) -> dict[str, Any]:
    def rows(name: str) -> list[dict[str, Any]]:
        return [
            {
                "method": curve.name,
                "metric": metric,
                "means": curve.means,
                "ci95": curve.ci95,
            }
            for metric in sweep.overall.metrics_of(name)
            for curve in sweep.curves(name, metric)
        ]

    return {
        "name": sweep.name,
        "preset": sweep.overall.protocol.preset,
        "option": sweep.option,
        "varies": sweep.varies,
        "values": sweep.values,
        "protocol_ids": [] if sweep.varies == "label" else [b.protocol.id for b in sweep.boards],
        "sets": {
            name: {
                "n": [b.protocol.sets[name].n for b in sweep.boards],
                "rows": rows(name),
                "pairs": [[vars(p) for p in b.pairs if p.set == name] for b in sweep.boards],
            }
            for name in sweep.sets
        },
    }


def _quote(quote: QuoteSpec) -> dict[str, Any]:
    errata = [{"method": m, "column": c, "text": text} for (m, c), text in quote.errata.items()]
    return {**vars(quote), "rows": dict(quote.rows), "errata": errata}


def _row(row: Row, speeds: Mapping[Machine, Mapping[str, Rank]]) -> dict[str, Any]:
    training = row.finished[0].result.training if row.finished else None
    return {
        "method": row.name,
        "status": "ok" if row.finished else "failed",
        **row.method.model_dump(exclude={"name", "summary", "citation"}),
        "remarks": row.remarks,
        "seeds": row.seeds,
        "assumed_spread": row.assumed_spread,
        "failures": [{"seed": result.seed, "error": result.error} for result in row.failed],
        "verified": row.verified,
        "inconsistencies": [problem for run in row.runs for problem in run.problems],
        "ranks": {name: asdict(rank) for name, rank in row.ranks.items()},
        "sets": {
            name: {metric: summary.model_dump() for metric, summary in summaries.items()}
            for name, summaries in row.summaries.items()
        },
        "clipped": row.clipped,
        "p_reference": row.p_reference,
        "stability": {name: figures for name, figures in row.stability.items() if figures},
        "drop": row.drop and row.drop.model_dump(),
        "training": training and training.model_dump(exclude={"loss_steps", "losses"}),
        "timings": [
            {
                "hardware": machine.hardware.model_dump(),
                "accelerated": machine.accelerated,
                "rank": asdict(rank) if (rank := speeds[machine].get(row.name)) else None,
                "turns": turns.model_dump() if (turns := turns_of(row, machine)) else None,
                **timing.model_dump(
                    mode="json", exclude={"latency_samples_ms", "batch_samples_ms"}
                ),
            }
            for machine, timing in row.timings.items()
        ],
        "commands": [run.result.command for run in row.runs],
    }
