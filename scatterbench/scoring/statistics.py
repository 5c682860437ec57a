"""The summary statistics of per-image scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from scatterbench.protocol.limits import LARGEST_NUMBER
from scatterbench.protocol.result import Summary, significant

Objects = Sequence[object] | NDArray[Any]


def summarise(scores: ArrayLike, objects: Objects | None = None) -> Summary:
    """Mean, sample std, median, range, the 95% interval's half-width, and CV in percent."""
    values = np.asarray(scores, dtype=np.float64)
    error, freedom = standard_error(values, objects)
    ordered, count = np.sort(values), len(values)
    return Summary(
        mean=significant(values.mean()),
        std=significant(values.std(ddof=1)) if count > 1 else None,
        median=significant((ordered[count // 2] + ordered[(count - 1) // 2]) / 2),
        min=ordered[0],
        max=ordered[-1],
        ci95=significant(stdtrit(freedom, 0.975) * error) if freedom else None,
        cv=coefficients_of_variation(values, [0])[0],
    )


def numbered(objects: Objects) -> NDArray[Any]:
    """Each frame's object as a number from 0, without gaps."""
    return np.unique(np.asarray(objects), return_inverse=True)[1]


def standard_error(values: NDArray[Any], objects: Objects | None) -> tuple[float, int]:
    """The standard error of the mean and its degrees of freedom.

    Frames of one object count as one draw (the cluster-robust estimate). With an object for each
    frame this is the usual std / √n.
    """
    residuals = values - values.mean()
    if objects is not None:
        residuals = np.bincount(numbered(objects), residuals)
    freedom = len(residuals) - 1
    if not freedom:
        return 0.0, 0
    return float(np.sqrt((residuals**2).sum() * len(residuals) / freedom) / len(values)), freedom


def coefficients_of_variation(values: NDArray[Any], starts: Sequence[int]) -> list[float | None]:
    """100 · std / |mean| of each stretch of values; None where the mean is zero or there is one."""
    counts = np.diff([*starts, len(values)])
    means = np.add.reduceat(values, starts) / counts
    squares = np.add.reduceat((values - np.repeat(means, counts)) ** 2, starts)
    with np.errstate(all="ignore"):
        percents = 100 * np.sqrt(squares / (counts - 1)) / abs(means)
    return [significant(cv) if cv <= LARGEST_NUMBER else None for cv in percents.tolist()]


def mean_drop(first: ArrayLike, second: ArrayLike, objects: Sequence[Any]) -> tuple[float, float]:
    """mean(first) − mean(second), and the half-width of its 95% interval.

    `objects` covers `first` and then `second`. An object in both sets is one draw, so the
    interval is that of a paired difference where the sets share objects.
    """
    a, b = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    influence = np.concatenate([(a - a.mean()) / len(a), (b.mean() - b) / len(b)])
    error, freedom = standard_error(influence * len(influence), objects)
    return float(a.mean() - b.mean()), float(stdtrit(max(freedom, 1), 0.975) * error)
