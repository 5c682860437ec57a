"""The summary statistics of per-image scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from scatterbench.protocol.result import Summary


def summarise(scores: ArrayLike, objects: Sequence[object] | None = None) -> Summary:
    """Mean, sample std, median, range, the 95% interval's half-width, and CV in percent."""
    values = np.asarray(scores, dtype=np.float64)
    error, freedom = standard_error(values, objects)
    return Summary(
        mean=values.mean(),
        std=values.std(ddof=1) if len(values) > 1 else None,
        median=float(np.median(values)),
        min=values.min(),
        max=values.max(),
        ci95=stdtrit(freedom, 0.975) * error if freedom else None,
        cv=coefficient_of_variation(values),
    )


def standard_error(values: NDArray[Any], objects: Sequence[object] | None) -> tuple[float, int]:
    """The standard error of the mean and its degrees of freedom.

    Frames of one object count as one draw (the cluster-robust estimate). With an object for each
    frame this is the usual std / √n.
    """
    residuals = values - values.mean()
    if objects is not None:
        residuals = np.bincount(np.unique(np.asarray(objects), return_inverse=True)[1], residuals)
    freedom = len(residuals) - 1
    if not freedom:
        return 0.0, 0
    return float(np.sqrt((residuals**2).sum() * len(residuals) / freedom) / len(values)), freedom


def coefficient_of_variation(values: NDArray[Any]) -> float | None:
    """100 · std / |mean|; None where the mean is zero or there is one value."""
    mean = values.mean()
    return float(100 * values.std(ddof=1) / abs(mean)) if mean and len(values) > 1 else None


def mean_drop(first: ArrayLike, second: ArrayLike, objects: Sequence[Any]) -> tuple[float, float]:
    """mean(first) − mean(second), and the half-width of its 95% interval.

    `objects` covers `first` and then `second`. An object in both sets is one draw, so the
    interval is that of a paired difference where the sets share objects.
    """
    a, b = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    influence = np.concatenate([(a - a.mean()) / len(a), (b.mean() - b) / len(b)])
    error, freedom = standard_error(influence * len(influence), objects)
    return float(a.mean() - b.mean()), float(stdtrit(max(freedom, 1), 0.975) * error)
