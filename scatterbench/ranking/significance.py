"""The tests behind ranks and the gate. docs/leaderboards.md states them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, stdtr

from scatterbench.protocol.result import Summary
from scatterbench.ranking.board import ALPHA, Rank
from scatterbench.scoring.scores import SCORE_DECIMALS
from scatterbench.scoring.statistics import numbered

Floats = NDArray[np.float64]

# No difference is known more finely than scores are computed.
LEAST_VARIANCE = 10.0 ** (-2 * SCORE_DECIMALS)
TRIMMED_SHARE = 0.2
CONFIDENCE = 0.8


@dataclass(frozen=True)
class SeedScores:
    """One method's seeds × images. Methods with equal `draws` are also paired seed by seed."""

    values: Floats
    draws: Hashable = None


def paired_tests(
    methods: Sequence[SeedScores], objects: Sequence[object], pool_seeds: bool = False
) -> tuple[Floats, Floats]:
    """For each two methods, mean i − mean j and the two-sided p-value of that difference.

    Its variance is the sum of two parts: that of the per-image differences, with the frames of
    one object as one draw, and that of the seeds' means. `pool_seeds` takes the methods to have
    one spread over seeds, so that a method with a single seed borrows the others'.
    """
    per_image = np.stack([method.values.mean(axis=0) for method in methods])
    means = per_image.mean(axis=1)
    difference = means[:, None] - means
    clusters = numbered(objects)
    freedom = clusters.max()
    if not freedom:
        return difference, np.ones_like(difference)
    residuals = np.stack([np.bincount(clusters, row - row.mean()) for row in per_image])
    of_images = _squared_distances(residuals) * (freedom + 1) / freedom / len(objects) ** 2
    parts = [(np.maximum(of_images, LEAST_VARIANCE), np.asarray(freedom))]
    parts += _pooled_seed_parts(methods) if pool_seeds else _seed_parts(methods)
    t = difference / np.sqrt(sum(variance for variance, _ in parts))
    return difference, 2 * stdtr(_satterthwaite(parts), -abs(t))


def holm(p_values: ArrayLike) -> Floats:
    """Holm's step-down adjustment: below α, the chance of any false finding is at most α."""
    p = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def rank(methods: Sequence[SeedScores], objects: Sequence[object]) -> list[Rank]:
    """Ranks, the highest mean first: below all that beat a method, above all that it beats."""
    difference, p = paired_tests(methods, objects)
    upper = np.triu_indices(len(methods), 1)
    p[upper] = p[upper[::-1]] = holm(p[upper])
    beats = (p < ALPHA) & (difference > 0)
    order = np.argsort(-difference[:, 0], kind="stable").tolist()
    p_next = {above: float(p[above, below]) for above, below in pairwise(order)}
    return [
        Rank(1 + int(beats[:, i].sum()), len(methods) - int(beats[i].sum()), p_next.get(i))
        for i in range(len(methods))
    ]


def two_sample_test(first: Summary, second: Summary, n: int) -> float | None:
    """The two-sided p-value of Student's t-test between two samples of `n` scores."""
    if first.std is None or second.std is None or n < 2:
        return None
    variance = max((first.std**2 + second.std**2) / n, LEAST_VARIANCE)
    return float(2 * stdtr(2 * n - 2, -abs(first.mean - second.mean) / np.sqrt(variance)))


def slowdown_test(rounds: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The ratio of second times to first, and the one-sided p-value of its being above 1.

    This is Tukey and McLaughlin's trimmed t-test on log ratios, so that a burst of other work
    in a round or two neither raises an alarm nor hides one.
    """
    logs = np.sort([np.log(second / first) for first, second in rounds])
    cut = int(TRIMMED_SHARE * len(logs))
    kept = logs[cut : len(logs) - cut]
    if len(kept) < 2:
        return float(np.exp(kept.mean())), 1.0
    variance = logs.clip(kept[0], kept[-1]).var() * len(logs) / (len(kept) * (len(kept) - 1))
    t = kept.mean() / np.sqrt(max(variance, LEAST_VARIANCE))
    return float(np.exp(kept.mean())), float(stdtr(len(kept) - 1, -t))


def _squared_distances(vectors: NDArray[Any]) -> Floats:
    products = vectors @ vectors.T
    lengths = np.diag(products)
    return np.maximum(lengths[:, None] + lengths - 2 * products, 0)


def _seed_spreads(methods: Sequence[SeedScores]) -> tuple[list[Floats], Floats]:
    """Each method's deviations of its seeds' means, and how many seeds it has."""
    means = [method.values.mean(axis=1) for method in methods]
    return [m - m.mean() for m in means], np.array([len(m) for m in means], dtype=np.float64)


def _seed_parts(methods: Sequence[SeedScores]) -> list[tuple[Floats, Floats]]:
    deviations, seeds = _seed_spreads(methods)
    freedom = np.maximum(seeds - 1, 1)
    own = np.array([d @ d for d in deviations]) / (seeds * freedom)
    of_first, of_second = (np.array(grid) for grid in np.meshgrid(own, own, indexing="ij"))
    for draws in {method.draws for method in methods} - {None}:
        members = [i for i, method in enumerate(methods) if method.draws == draws]
        block = np.ix_(members, members)
        distances = _squared_distances(np.stack([deviations[i] for i in members]))
        of_first[block], of_second[block] = distances / (seeds * freedom)[members[0]], 0
    return [(of_first, freedom[:, None]), (of_second, freedom)]


def _pooled_seed_parts(methods: Sequence[SeedScores]) -> list[tuple[Floats, Floats]]:
    deviations, seeds = _seed_spreads(methods)
    freedom = np.maximum((seeds - 1).sum(), 1)
    spread = sum(d @ d for d in deviations) / freedom
    return [(spread * (1 / seeds[:, None] + 1 / seeds), freedom)]


def _satterthwaite(parts: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The degrees of freedom of a sum of variances, each given with its own.

    A spread from two or three seeds is often far too small, which would hide how little is known
    of it. Each part is therefore weighed by an upper confidence bound of its variance.
    """
    bounds = [
        (variance * freedom / chdtri(freedom, CONFIDENCE), freedom) for variance, freedom in parts
    ]
    return np.asarray(sum(v for v, _ in bounds) ** 2 / sum(v**2 / freedom for v, freedom in bounds))
