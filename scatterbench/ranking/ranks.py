"""From the rows of one protocol to a ranked board. Every figure follows from per-image scores."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scatterbench.protocol.result import Drop, SetScores, Summary
from scatterbench.ranking.board import (
    PAIR_ALPHA,
    Board,
    LoadedResult,
    Pairing,
    Rank,
    Row,
    in_metrics,
    latest_metrics,
)
from scatterbench.ranking.collect import object_labels
from scatterbench.ranking.seeds import depends_on_seed, seed_scores
from scatterbench.ranking.significance import (
    Floats,
    difference,
    half_width,
    over_seeds,
    two_sample_test,
)
from scatterbench.scoring.scores import build_set, psnr_drop
from scatterbench.scoring.statistics import numbered, summarise

OPPOSITES = {"better": "worse", "worse": "better", "tie": "tie"}


def ranked_board(rows: Sequence[Row]) -> Board:
    protocol, metrics = rows[0].protocol, latest_metrics(rows)
    runs = [run for row in rows for run in row.finished]
    objects = {name: object_labels(runs, name) for name in protocol.sets if runs}
    board = Board(
        protocol, metrics, [in_metrics(_summarised(r), metrics) for r in rows], ranked=True
    )
    board = replace(
        board, pairs=[p for name in objects for p in _pairs(board, name, objects[name])]
    )
    ranks = {name: ranks_on(board, name) for name in objects}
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


def _summarised(row: Row) -> Row:
    """The row with its figures, in those metrics that every seed has."""
    if not row.finished:
        return row
    seeds = [_sound_sets(run) for run in row.finished]
    summaries, stability = {}, {}
    for name in (name for name in seeds[0] if all(name in sets for sets in seeds)):
        scored = [sets[name] for sets in seeds]
        shared = [k for k in scored[0].summary if all(k in s.summary for s in scored)]
        summaries[name] = {
            k: _pooled(row, name, scored, k) for k in shared if k in scored[0].scores
        }
        stability[name] = {
            key: fmean(s.summary[key].mean for s in scored)
            for key in shared
            if key in scored[0].stability
        }
    assumed = len(seeds) == 1 and depends_on_seed([row.finished[0].result])
    row = replace(row, summaries=summaries, stability=stability, assumed_spread=assumed)
    return replace(row, drop=_drop(row, seeds, summaries))


def _sound_sets(run: LoadedResult) -> Mapping[str, SetScores]:
    """A run's sets. If anything in it was edited, only what its per-image scores imply."""
    if not run.problems:
        return run.result.sets
    whole = {name: run.result.sets[name] for name in run.result.protocol.sets}
    return {name: build_set(_grouping(scored), scored.scores) for name, scored in whole.items()}


def _grouping(scored: SetScores) -> dict[str, Floats]:
    return {key: np.asarray(v) for key, v in scored.labels.items() if key in ("object", "sequence")}


def _pooled(row: Row, name: str, seeds: Sequence[SetScores], metric: str) -> Summary:
    summary = seeds[0].summary[metric]
    if len(seeds) > 1:
        objects: Any = np.tile(seeds[0].labels["object"], len(seeds))
        summary = summarise(np.concatenate([scored.scores[metric] for scored in seeds]), objects)
    if summary.ci95 is None:
        return summary
    scores = seed_scores(row.finished, name, metric)
    widened = _widened(summary.ci95, scores.values.mean(axis=1), scores.usual_spread)
    return summary.model_copy(update={"ci95": widened})


def _drop(
    row: Row,
    seeds: Sequence[Mapping[str, SetScores]],
    summaries: Mapping[str, Mapping[str, Summary]],
) -> Drop | None:
    shift = row.protocol.shift
    if not shift or not all("psnr" in summaries.get(name, {}) for name in shift):
        return None
    before, after = scores = [seed_scores(row.finished, name, "psnr") for name in shift]
    averaged = {
        name: seeds[0][name].model_copy(update={"scores": {"psnr": of.values.mean(axis=0)}})
        for name, of in zip(shift, scores, strict=True)
    }
    drop = psnr_drop(row.protocol, averaged)
    by_seed = before.values.mean(axis=1) - after.values.mean(axis=1)
    return drop and Drop(psnr=drop.psnr, ci95=_widened(drop.ci95, by_seed, before.usual_spread))


def _widened(ci95: float, seed_means: ArrayLike, usual_spread: float) -> float:
    """An interval over objects, joined with the one over seeds."""
    return math.hypot(ci95, half_width(over_seeds(seed_means, usual_spread)))


def _pairs(board: Board, name: str, objects: Sequence[object]) -> Iterator[Pairing]:
    """Each verdict follows from its two rows alone."""
    metric, clusters = board.protocol.rank_by, numbered(objects)
    scores = {row.name: seed_scores(row.finished, name, metric) for row in board.scored(name)}
    for first, second in combinations(scores, 2):
        found = difference(scores[first], scores[second], clusters)
        ahead = (found.value > 0) == board.higher_is_better(metric)
        verdict: Any = "tie" if found.p >= PAIR_ALPHA else "better" if ahead else "worse"
        yield Pairing(name, first, second, found.value, found.ci95, found.p, verdict)


def ranks_on(board: Board, name: str) -> dict[str, Rank]:
    """Each row's rank on a set, by name, as the board's pairs imply it."""
    places = {row.name: place for place, row in enumerate(board.scored(name), 1)}
    verdicts: dict[str, dict[int, str]] = {row: {} for row in places}
    p_next = {}
    for pair in (pair for pair in board.pairs if pair.set == name):
        verdicts[pair.first][places[pair.second]] = pair.verdict
        verdicts[pair.second][places[pair.first]] = OPPOSITES[pair.verdict]
        if places[pair.second] == places[pair.first] + 1:
            p_next[pair.first] = pair.p
    return {row: Rank.of(place, verdicts[row], p_next.get(row)) for row, place in places.items()}


def _against(row: Row, reference: Row) -> dict[str, dict[str, float]]:
    p_values: dict[str, dict[str, float]] = {}
    for name, data in row.protocol.sets.items():
        for metric, summary in row.summaries.get(name, {}).items():
            other = reference.summary(name, metric)
            if other and (p := two_sample_test(summary, other, data.n)) is not None:
                p_values.setdefault(name, {})[metric] = p
    return p_values
