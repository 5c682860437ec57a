"""Whether the light that a model predicts is the light that the camera saw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scatterbench.data.calibration import Calibration
from scatterbench.data.pairs import Pairs, as_float
from scatterbench.errors import InputError

Real = NDArray[np.float64]

# Another medium gives about 0, and a good calibration of a steady one over 0.9.
LEAST_AGREEMENT = 0.3
MOST_PAIRS, MOST_PIXELS = 32, 2**20


@dataclass(frozen=True)
class Fit:
    """`agreement` is 1 if the calibration predicts the frames exactly, and 0 if not at all."""

    calibration: Calibration | None
    agreement: float


def sample(pairs: Pairs, fewest: int = 8) -> tuple[Real, Real]:
    """The frames and targets of some pairs from all over the split, with any channels averaged."""
    count = max(fewest, min(MOST_PAIRS, MOST_PIXELS // pairs.speckle[0].size))
    chosen = np.random.default_rng(0).permutation(len(pairs))[:count]
    frames, targets = (as_float(side[chosen]) for side in (pairs.speckle, pairs.target))
    if frames.ndim == 4:
        frames, targets = frames.mean(3), targets.mean(3)
    return frames.astype(float), targets.astype(float)


def regress(frames: Real, terms: list[Real]) -> Real:
    """The weights of the terms, and then a constant, that best give the unsaturated pixels."""
    kept = frames < frames.max()
    design = np.stack([*(term[kept] for term in terms), np.ones(kept.sum())], axis=1)
    scales = np.abs(design).max(0, initial=1e-300)
    return np.linalg.lstsq(design / scales, frames[kept], rcond=1e-9)[0] / scales


def correlation(frames: Real, predicted: Real) -> float:
    """Of what is left of each without its level and its mean frame, which any model gets right."""
    first, second = (_particular(images.reshape(len(images), -1)) for images in (frames, predicted))
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))


def accepted(
    fit: Fit, what: str, mistakes: Mapping[str, Callable[[], Fit]], hint: str
) -> Calibration:
    """The calibration, unless it explains too little, or more with a mistake undone."""
    # Halving what is unexplained shows a mistake even where the objects are nearly symmetric.
    clearly = min(fit.agreement + 0.1, (1 + fit.agreement) / 2 + 0.005)
    scores = [(refit().agreement, cause) for cause, refit in mistakes.items() if clearly < 0.99]
    best, cause = max(scores, default=(0, ""))
    if best > max(clearly, LEAST_AGREEMENT):
        hint = f"It would explain them ({best:.2f}) {cause}"
    elif fit.calibration and fit.agreement >= LEAST_AGREEMENT:
        return fit.calibration
    raise refusal(what, fit, hint)


def refusal(what: str, fit: Fit, hint: str) -> InputError:
    return InputError(
        f"{what} does not explain the training pairs: the frames that it predicts agree with the "
        f"real ones by {max(fit.agreement, 0):.2f}, where 1 is perfect. {hint}."
    )


def _particular(rows: Real) -> Real:
    common = np.stack([np.ones(rows.shape[1]), rows.mean(0)], axis=1)
    return rows - (common @ np.linalg.lstsq(common, rows.T)[0]).T
