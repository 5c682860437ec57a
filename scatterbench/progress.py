"""How long work reports its progress, saves it, and learns that it must stop."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from scatterbench.errors import Stopped

DEFAULT_CHECKPOINT_SECONDS = 30.0
# Saving a large model is slow, so it is held to a twentieth of the time.
WORK_PER_SAVE = 20


@dataclass(frozen=True)
class Monitor:
    """`progress(stage, done, total)` and `note(text)` reach the user; `stopping` asks to stop.

    `status(text)` is shown beside the progress, until the stage changes.
    """

    progress: Callable[[str, int, int], None] = field(default=lambda stage, done, total: None)
    note: Callable[[str], None] = field(default=lambda text: None)
    stopping: Callable[[], bool] = field(default=lambda: False)
    status: Callable[[str], None] = field(default=lambda text: None)

    def stop_if_asked(self) -> None:
        if self.stopping():
            raise Stopped

    def wait(self) -> None:
        self.progress("waiting for another run", 0, 0)
        self.stop_if_asked()


class Pacer:
    """Reports progress between steps, and says when to save: now and then, and before stopping."""

    def __init__(self, monitor: Monitor, stage: str, total: int) -> None:
        self._monitor, self._stage, self._total = monitor, stage, total
        self._interval = float(
            os.environ.get("SCATTERBENCH_CHECKPOINT_SECONDS", DEFAULT_CHECKPOINT_SECONDS)
        )
        self._next_save = time.monotonic() + self._interval
        self._stopping = False

    def is_save_due(self, done: int) -> bool:
        self._monitor.progress(self._stage, done, self._total)
        self._stopping = self._monitor.stopping()
        return self._stopping or time.monotonic() >= self._next_save

    @contextmanager
    def saving(self) -> Iterator[None]:
        """After the block, the work stops if that was why the save was due."""
        started = time.monotonic()
        yield
        if self._stopping:
            raise Stopped
        cost = time.monotonic() - started
        self._next_save = started + max(self._interval, WORK_PER_SAVE * cost)
