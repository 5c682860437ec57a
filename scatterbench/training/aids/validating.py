"""When a loop validates, and on how many frames. Both follow from counts, never from a clock."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from scatterbench.training.replay.checkpoints import OPENING_STEPS

# Of the training's cost: for a curve alone, and for a score that decides on the weights.
CURVE_SHARE, DECIDING_SHARE = 0.015, 0.1
# A training frame goes forwards and backwards, which is about three predictions' work.
PASSES = 3
MOST_POINTS, FEW_FRAMES, MOST_FRAMES = 20, 16, 512


class Validator(Protocol):
    """Predicts with a second instance of the method, so that the first is left alone."""

    def cost(self, weights: Mapping[str, Tensor]) -> int:
        """The passes through its network that a frame takes. Raises if it cannot predict."""

    def score(
        self, weights: Mapping[str, Tensor], frames: int, batch_size: int, clips: bool
    ) -> tuple[float | None, int]:
        """The mean PSNR of up to so many frames, unless it is not finite, and their number."""


@dataclass(frozen=True)
class ValidationPlan:
    """`frames` are scored after each of the `steps`."""

    steps: frozenset[int] = frozenset()
    frames: int = 0

    @classmethod
    def of(cls, steps: int, frames_a_step: int, cost: int, deciding: bool) -> "ValidationPlan":
        share = DECIDING_SHARE if deciding else CURVE_SHARE
        affordable = int(share * PASSES * steps * frames_a_step / cost)
        if deciding:
            # As many for every method, so that a patience means the same for all.
            points, fewest = MOST_POINTS, FEW_FRAMES
        else:
            points = min(max(affordable // FEW_FRAMES, 2), MOST_POINTS)
            fewest = max(FEW_FRAMES // cost, 1)
        evenly = (steps * point // points for point in range(1, points))
        # The opening steps are replayed by every check of the cache, and must stay cheap.
        after = {steps, *(step for step in evenly if step > OPENING_STEPS)}
        return cls(frozenset(after), min(max(affordable // points, fewest), MOST_FRAMES))
