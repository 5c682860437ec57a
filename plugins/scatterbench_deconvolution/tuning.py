"""Chooses a method's positive settings on validation frames."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

import scatterbench as sb

# Settings move by these powers of two, and at most REACH of them from where they start.
STRIDES = (3, 1)
REACH = 24
# In dB. Smaller gains are not worth the trials, and rounding could decide them.
LEAST_GAIN = 0.01
BATCH = 8


@torch.no_grad()
def tune(
    settings: Tensor, reconstruct: Callable[[Tensor], Tensor], val: sb.Samples, frames: int
) -> None:
    """Scale each of `settings`, along its last axis and in place, for the best mean PSNR."""
    count = min(len(val), frames)
    speckle, target = val.take(np.arange(count) * len(val) // count)
    start = settings.clone()

    def scale(powers: tuple[int, ...]) -> None:
        settings.copy_(start * start.new_tensor(powers).exp2())

    def psnr(powers: tuple[int, ...]) -> float:
        scale(powers)
        images = torch.cat([reconstruct(batch) for batch in speckle.split(BATCH)]).clamp(0, 1)
        errors = (images - target).square().mean((1, 2, 3)).clamp(min=1e-10)
        return float(-10 * errors.log10().mean())

    scale(climb(psnr, settings.shape[-1]))


def climb(score: Callable[[tuple[int, ...]], float], count: int) -> tuple[int, ...]:
    """A compass search over `count` whole numbers, from zeros to a peak of `score`."""
    score, best = cache(score), (0,) * count
    # All together comes first, since more noise asks for more of each.
    directions = np.vstack([np.ones(count, int), np.eye(count, dtype=int)])
    for stride in STRIDES:
        before = None
        while best != before:
            before = best
            for direction, move in product(directions, (stride, -stride)):
                while max(map(abs, trial := tuple((best + move * direction).tolist()))) <= REACH:
                    if not score(trial) > score(best) + LEAST_GAIN:
                        break
                    best = trial
    return best
