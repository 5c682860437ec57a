"""The training aids that a selector has turned on. `AID_OPTIONS` describes each."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Aids:
    keep_best: bool = False
    patience: int = 0
    ema: float = 0.0
    cosine: bool = False
    warmup: float = 0.0
    beta2: float = 0.0

    @property
    def follow_validation(self) -> bool:
        """Whether the validation score decides which weights a loop ends with."""
        return self.keep_best or self.patience > 0

    def cosine_schedule(self, done: float) -> float:
        """Half a cosine from 1 to 0, over what the warm-up leaves."""
        falling = max(done - self.warmup, 0) / (1 - self.warmup) if self.warmup < 1 else 0
        return (1 + math.cos(math.pi * falling)) / 2

    def warmth(self, done: float) -> float:
        """A factor on any schedule, which rises in a straight line from 0 to 1."""
        return done / self.warmup if done < self.warmup else 1.0
