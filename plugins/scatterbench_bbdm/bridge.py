"""The Brownian bridge between an image (t = 0) and its speckle (t = 999)."""

import math
from typing import TypeVar

from torch import Tensor

LAST = 999

Time = TypeVar("Time", float, Tensor)


def mix(time: Time) -> Time:
    """m_t: the speckle's share of the mean."""
    return 0.001 + 0.998 * time / LAST


def variance(time: Time) -> Time:
    """δ_t."""
    return 2 * mix(time) * (1 - mix(time))


def offset(image: Tensor, speckle: Tensor, time: Tensor, noise: Tensor) -> Tensor:
    """x_t − x, which the network learns to predict."""
    return mix(time) * (speckle - image) + variance(time).sqrt() * noise


def sampling_times(steps: int) -> list[int]:
    return [LAST * (steps - 2 - k) // (steps - 2) for k in range(steps - 2)] + [1, 0]


def step_variance(time: float, following: float) -> float:
    """σ² of the step between two times."""
    carried = variance(following) * ((1 - mix(time)) / (1 - mix(following))) ** 2
    return (variance(time) - carried) * variance(following) / variance(time)


def estimate(state: Tensor, predicted_offset: Tensor) -> Tensor:
    return (state - predicted_offset).clamp(-1, 1)


def step_back(
    state: Tensor, image: Tensor, speckle: Tensor, time: float, following: float, noise: Tensor
) -> Tensor:
    """The state at `following`, given the state at `time` and the estimate of the image."""
    fresh = step_variance(time, following)
    kept = math.sqrt(max(variance(following) - fresh, 0) / variance(time))
    residual = state - image.lerp(speckle, mix(time))
    return image.lerp(speckle, mix(following)) + kept * residual + math.sqrt(fresh) * noise
