"""Turns a deadline, Ctrl-C or SIGTERM into a request to save the work and stop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from scatterbench.errors import InputError


@dataclass
class Stop:
    """Call it to learn whether to stop. `deadline` is in seconds since the epoch."""

    deadline: float = math.inf
    requested: bool = False

    @classmethod
    def after(cls, minutes: float | None) -> "Stop":
        if minutes is not None and not minutes > 0:
            raise InputError(f"The time limit must be above zero minutes, not {minutes}.")
        return cls(math.inf if minutes is None else time.time() + 60 * minutes)

    def __call__(self) -> bool:
        return self.requested or time.time() > self.deadline


@contextmanager
def deferring_signals(stop: Stop, say_stopped: Callable[[], None]) -> Iterator[None]:
    """Hold SIGINT and SIGTERM back until the block has saved its work; then they act as usual."""
    received: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()

    def hold(number: int, frame: object) -> None:
        received.append(number)
        stop.requested = True

    usual = {number: signal.signal(number, hold) for number in numbers}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if received:
            say_stopped()
            signal.raise_signal(received[0])
