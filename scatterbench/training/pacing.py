"""How long work reports its progress, saves it, and learns that it must stop."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from scatterbench.errors import Stopped

DEFAULT_CHECKPOINT_SECONDS = 30.0
# Saving a large model is slow, so it is held to a twentieth of the time.
WORK_PER_SAVE = 20


@dataclass(frozen=True)
class Monitor:
    """`progress(stage, done, total)` and `note(text)` reach the user; `stopping` asks to stop."""

    progress: Callable[[str, int, int], None] = field(default=lambda stage, done, total: None)
    note: Callable[[str], None] = field(default=lambda text: None)
    stopping: Callable[[], bool] = field(default=lambda: False)

    def stop_if_asked(self) -> None:
        if self.stopping():
            raise Stopped

    def wait(self) -> None:
        self.progress("waiting for another run", 0, 0)
        self.stop_if_asked()


class Pacer:
    """Call it between steps: it reports, saves now and then, and saves and stops when asked."""

    def __init__(
        self, monitor: Monitor, stage: str, total: int, save: Callable[[int], None]
    ) -> None:
        self._monitor, self._stage, self._total, self._save = monitor, stage, total, save
        self._interval = float(
            os.environ.get("SCATTERBENCH_CHECKPOINT_SECONDS", DEFAULT_CHECKPOINT_SECONDS)
        )
        self._next_save = time.monotonic() + self._interval

    def __call__(self, done: int) -> None:
        self._monitor.progress(self._stage, done, self._total)
        stopping, now = self._monitor.stopping(), time.monotonic()
        if stopping or now >= self._next_save:
            self._save(done)
            cost = time.monotonic() - now
            self._next_save = now + max(self._interval, WORK_PER_SAVE * cost)
        if stopping:
            raise Stopped
