"""What the loops of one call of `fit` share."""

import time
from dataclasses import dataclass, field

from scatterbench.progress import Monitor
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.aids.settings import Aids
from scatterbench.training.aids.validating import Validator
from scatterbench.training.method import BaseMethod
from scatterbench.training.optimiser import Optimiser
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.samples import Batch
from scatterbench.training.seeding import seed_everything
from scatterbench.training.stepping.batches import Batches
from scatterbench.training.stepping.history import History


@dataclass
class FitState:
    """`loops` counts those that have begun, so it is also the number of the present one."""

    method: BaseMethod
    seed: int
    acceleration: Acceleration
    checkpoints: Checkpoints
    monitor: Monitor
    aids: Aids
    validator: Validator | None
    loops: int = 0
    optimisers: list[Optimiser] = field(default_factory=list)
    # The Python names that earlier loops have changed, which are therefore no settings.
    varied: set[str] = field(default_factory=set)
    why_not_validated: str = "no `training.loop` validates"
    history: History = field(default_factory=History)
    _clock: float = field(default_factory=time.perf_counter)

    def begin_step(self, batches: Batches, steps: int, index: int) -> Batch:
        # Seeded by its number, a step is the same whether or not the run was interrupted.
        seed_everything(self.acceleration.device, self.seed, self.loops, index)
        for optimiser in self.optimisers:
            optimiser.set_progress(index / steps)
        return batches[index]

    def count_time(self) -> History:
        """The history, with the seconds since the clock was last read or restarted."""
        self.acceleration.synchronize()
        now, compiling = time.perf_counter(), self.acceleration.compile_seconds
        self.history.seconds += max(now - self._clock - compiling, 0)
        self.history.compile_seconds += compiling
        self._clock, self.acceleration.compile_seconds = now, 0.0
        return self.history

    def restart_clock(self) -> None:
        """Leave out the time since `count_time`, such as that of saving a checkpoint."""
        self._clock = time.perf_counter()
