"""The straight path from source to image, the weights over time, and the Euler solver."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

EPSILON = 1e-3

Velocity = Callable[[Tensor, Tensor], Tensor]


def weight(time: Tensor, weighting: str) -> Tensor:
    if weighting == "ends":
        return 1 / (time * (1 - time) + EPSILON)
    if weighting == "late":
        return 1 / (1 - time + EPSILON)
    return torch.ones_like(time)


def quantile(share: Tensor, weighting: str) -> Tensor:
    """The time below which `share` of the weight lies: uniform draws become weighted ones."""
    if weighting == "ends":
        root = math.sqrt(1 + 4 * EPSILON)
        reach = math.log((root + 1) / (root - 1))
        return (1 - root) / 2 + root * torch.sigmoid((2 * share - 1) * reach)
    if weighting == "late":
        return (1 + EPSILON) * (1 - torch.exp(share * math.log(EPSILON / (1 + EPSILON))))
    return share


def matching_errors(velocity: Velocity, source: Tensor, image: Tensor, time: Tensor) -> Tensor:
    """Algorithm 1: each image's mean squared error of the velocity at its time (N×1)."""
    state = torch.lerp(source, image, time[..., None, None])
    return (velocity(state, time) - (image - source)).square().mean((2, 3))


def integrate(velocity: Velocity, source: Tensor, steps: int) -> Tensor:
    """Algorithm 2: Euler's method from t = 0 to t = 1."""
    state = source
    for step in range(steps):
        state = state + velocity(state, source.new_full((1, 1), step / steps)) / steps
    return state
