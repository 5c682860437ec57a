"""A few numbers that stand for some tensors, so that two runs can be compared within rounding."""

import math
from collections.abc import Mapping
from functools import cache
from statistics import median

import torch
from torch import Tensor
from torch.nn import functional

# By tensor's name: its norm, then its projections on fixed random directions.
Sketch = dict[str, list[float]]

# One CPU with one thread count repeats itself. Any other pair of runs rounds differently.
SAME_CPU, OTHERWISE = 1e-6, 1e-3
COLUMNS, PROJECTIONS = 1024, 3


def sketch(tensors: Mapping[str, Tensor]) -> Sketch:
    return {name: _project(tensor) for name, tensor in tensors.items()}


def rounding(first_cpu: str | None, second_cpu: str | None) -> float:
    """The relative difference that rounding explains. None stands for a GPU."""
    return SAME_CPU if first_cpu is not None and first_cpu == second_cpu else OTHERWISE


def difference(first: Sketch, second: Sketch, floor: float = 0.0) -> float:
    """The largest difference between two tensors of one name, relative to their norm + `floor`."""
    if first.keys() != second.keys():
        return math.inf
    return max(
        (
            math.dist(ours, second[name]) / (max(ours[0], second[name][0]) + floor + 1e-30)
            for name, ours in first.items()
        ),
        default=0.0,
    )


def trained_alike(first: Sketch, second: Sketch, tolerance: float) -> bool:
    """For weights after an update.

    Adam turns a gradient that is pure rounding, as of a bias before a normalisation, into a full
    step. Across machines, small tensors are therefore judged on the scale of the large ones.
    """
    norms = sorted(values[0] for values in first.values())
    floor = 10 * median(norms[len(norms) // 2 :]) if norms and tolerance > SAME_CPU else 0.0
    return difference(first, second, floor) <= tolerance


def _project(tensor: Tensor) -> list[float]:
    values = tensor.detach().cpu()
    values = torch.view_as_real(values) if values.is_complex() else values
    flat = values.flatten().double().nan_to_num(0.0, 1e30, -1e30)
    rows = functional.pad(flat, (0, -len(flat) % COLUMNS)).view(-1, COLUMNS)
    across, down = _directions()
    projections = (rows @ across * down[torch.arange(len(rows)) % COLUMNS]).sum(0)
    return [float(flat.norm()), *projections.tolist()]


@cache
def _directions() -> tuple[Tensor, ...]:
    generator = torch.Generator().manual_seed(0)
    signs = torch.randint(2, (2, COLUMNS, PROJECTIONS), generator=generator) * 2.0 - 1
    return (signs * (0.5 + torch.rand(signs.shape, generator=generator))).double().unbind()
