"""The tests behind ranks and the gate. docs/leaderboards.md states them."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, stdtr, stdtrit

from scatterbench.protocol.result import Summary
from scatterbench.scoring.scores import SCORE_DECIMALS

Floats = NDArray[np.float64]
# A variance, and its degrees of freedom.
Estimate = tuple[float, float]

# No difference is known more finely than scores are computed.
LEAST_VARIANCE = 10.0 ** (-2 * SCORE_DECIMALS)
TRIMMED_SHARE = 0.2
# The usual spread over seeds weighs as much as this many more seeds would.
PRIOR_FREEDOM = 6
# Seeds whose spread would arise this seldom from the usual one are taken at their word.
UNUSUAL = 1e-4


@dataclass(frozen=True)
class SeedScores:
    """One method's seeds × images.

    `usual_spread` is the standard deviation that its seeds' means would usually have, or 0 if it
    draws no random numbers. Methods with equal `draws` are paired seed by seed.
    """

    values: Floats
    usual_spread: float = 0.0
    draws: Hashable = None

    # Kept, since each row meets every other.
    @cached_property
    def image_means(self) -> Floats:
        return self.values.mean(axis=0)

    @cached_property
    def seed_variance(self) -> Estimate:
        return over_seeds(self.values.mean(axis=1), self.usual_spread)


@dataclass(frozen=True)
class Difference:
    """Between two means, with the half-width of its 95% interval and its two-sided p-value."""

    value: float
    ci95: float | None
    p: float


def difference(first: SeedScores, second: SeedScores, clusters: NDArray[np.intp]) -> Difference:
    """Welch's test. `clusters` numbers each image's object from 0, and an object is one draw.

    The variance is that of the per-image differences, plus that of each side's mean over seeds.
    """
    per_image = first.image_means - second.image_means
    value, freedom = float(per_image.mean()), int(clusters.max())
    if not freedom:
        return Difference(value, None, 1.0)
    residuals = np.bincount(clusters, per_image - value)
    of_objects = residuals @ residuals * (freedom + 1) / freedom / len(clusters) ** 2
    sides = [first.seed_variance, second.seed_variance]
    if first.draws is not None and first.draws == second.draws:
        by_seed = first.values.mean(axis=1) - second.values.mean(axis=1)
        sides = [over_seeds(by_seed, max(first.usual_spread, second.usual_spread))]
    parts = [(max(float(of_objects), LEAST_VARIANCE), freedom), *sides]
    variance = sum(part for part, _ in parts)
    # Satterthwaite's degrees of freedom.
    combined = (variance, variance**2 / sum(part**2 / degrees for part, degrees in parts))
    p = 2 * stdtr(combined[1], -abs(value) / math.sqrt(variance))
    return Difference(value, half_width(combined), float(p))


def over_seeds(means: ArrayLike, usual_spread: float) -> Estimate:
    """The variance of the mean of some seeds' means.

    A spread from two or three seeds is often far too small, and one seed has none. So it is shrunk
    towards the usual one, unless these seeds are far too unlike for that to be theirs.
    """
    count = np.size(means)
    squares = count * float(np.var(np.asarray(means)))
    if count > 1 and squares > usual_spread**2 * chdtri(count - 1, UNUSUAL):
        return squares / (count - 1) / count, count - 1
    freedom = PRIOR_FREEDOM + count - 1
    return (PRIOR_FREEDOM * usual_spread**2 + squares) / freedom / count, freedom


def half_width(estimate: Estimate) -> float:
    """Of the 95% interval."""
    return float(stdtrit(estimate[1], 0.975) * math.sqrt(estimate[0]))


def holm(p_values: ArrayLike) -> Floats:
    """Holm's step-down adjustment: below α, the chance of any false finding is at most α."""
    p = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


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
