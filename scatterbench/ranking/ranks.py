"""From the rows of one protocol to a ranked board. Every figure follows from per-image scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from scatterbench.protocol.result import Drop, SetScores, Summary
from scatterbench.ranking.board import Board, LoadedResult, Rank, Row, in_metrics, latest_metrics
from scatterbench.ranking.collect import object_labels
from scatterbench.ranking.significance import Floats, SeedScores, rank, two_sample_test
from scatterbench.scoring.scores import build_set, psnr_drop
from scatterbench.scoring.statistics import summarise


def ranked_board(rows: Sequence[Row]) -> Board:
    protocol, metrics = rows[0].protocol, latest_metrics(rows)
    runs = [run for row in rows for run in row.finished]
    objects = {name: object_labels(runs, name) for name in protocol.sets if runs}
    board = Board(
        protocol, metrics, [in_metrics(_summarised(r), metrics) for r in rows], ranked=True
    )
    ranks = {name: _ranks(board, name, objects[name]) for name in objects}
    reference = board.reference
    return replace(
        board,
        rows=[
            replace(
                row,
                ranks={name: held[row.name] for name, held in ranks.items() if row.name in held},
                p_reference=_against(row, reference) if reference and row is not reference else {},
            )
            for row in board.in_order()
        ],
    )


def seed_scores(runs: Sequence[LoadedResult], set_name: str, metric: str) -> Floats:
    """Seeds × images."""
    return np.array([run.result.sets[set_name].scores[metric] for run in runs])


def _summarised(row: Row) -> Row:
    """The row with its figures, in those metrics that every seed has."""
    if not row.finished:
        return row
    seeds = [_sound_sets(run) for run in row.finished]
    summaries, stability = {}, {}
    for name in (name for name in seeds[0] if all(name in sets for sets in seeds)):
        scored = [sets[name] for sets in seeds]
        shared = [k for k in scored[0].summary if all(k in s.summary for s in scored)]
        summaries[name] = {k: _pooled(scored, k) for k in shared if k in scored[0].scores}
        stability[name] = {
            key: fmean(s.summary[key].mean for s in scored)
            for key in shared
            if key in scored[0].stability
        }
    return replace(row, summaries=summaries, stability=stability, drop=_drop(row, seeds, summaries))


def _sound_sets(run: LoadedResult) -> Mapping[str, SetScores]:
    """A run's sets. If anything in it was edited, only what its per-image scores imply."""
    if not run.problems:
        return run.result.sets
    whole = {name: run.result.sets[name] for name in run.result.protocol.sets}
    return {name: build_set(_grouping(scored), scored.scores) for name, scored in whole.items()}


def _grouping(scored: SetScores) -> dict[str, Floats]:
    return {key: np.asarray(v) for key, v in scored.labels.items() if key in ("object", "sequence")}


def _pooled(seeds: Sequence[SetScores], metric: str) -> Summary:
    if len(seeds) == 1:
        return seeds[0].summary[metric]
    objects: Any = np.tile(seeds[0].labels["object"], len(seeds))
    summary = summarise(np.concatenate([scored.scores[metric] for scored in seeds]), objects)
    if summary.ci95 is None:
        return summary
    means = [scored.summary[metric].mean for scored in seeds]
    return summary.model_copy(update={"ci95": _widened(summary.ci95, means)})


def _drop(
    row: Row,
    seeds: Sequence[Mapping[str, SetScores]],
    summaries: Mapping[str, Mapping[str, Summary]],
) -> Drop | None:
    shift = row.protocol.shift
    if not shift or not all("psnr" in summaries.get(name, {}) for name in shift):
        return None
    averaged = {
        name: seeds[0][name].model_copy(
            update={"scores": {"psnr": seed_scores(row.finished, name, "psnr").mean(axis=0)}}
        )
        for name in shift
    }
    drop = psnr_drop(row.protocol, averaged)
    before, after = ([sets[name].summary["psnr"].mean for sets in seeds] for name in shift)
    by_seed = np.subtract(before, after).tolist()
    return drop and Drop(psnr=drop.psnr, ci95=_widened(drop.ci95, by_seed))


def _widened(ci95: float, seed_means: Sequence[float]) -> float:
    """An interval over objects, joined with the one over seeds."""
    return math.hypot(ci95, summarise(seed_means).ci95 or 0)


def _ranks(board: Board, name: str, objects: Sequence[object]) -> dict[str, Rank]:
    metric = board.protocol.rank_by
    rows = [row for row in board.in_order(name) if row.summary(name, metric)]
    sign = 1 if board.higher_is_better(metric) else -1
    scores = [
        SeedScores(sign * seed_scores(row.finished, name, metric), _draws(row)) for row in rows
    ]
    ranks = rank(scores, objects) if rows else []
    return {row.name: held for row, held in zip(rows, ranks, strict=True)}


def _draws(row: Row) -> tuple[str, ...] | None:
    """Rows that differ only in how they sample share their weights, seed by seed."""
    weights = tuple(run.result.weights.sha256 for run in row.finished if run.result.weights)
    return weights if len(weights) == len(row.finished) > 1 else None


def _against(row: Row, reference: Row) -> dict[str, dict[str, float]]:
    p_values: dict[str, dict[str, float]] = {}
    for name, data in row.protocol.sets.items():
        for metric, summary in row.summaries.get(name, {}).items():
            other = reference.summary(name, metric)
            if other and (p := two_sample_test(summary, other, data.n)) is not None:
                p_values.setdefault(name, {})[metric] = p
    return p_values
