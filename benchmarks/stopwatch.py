"""Wall time and memory, for the benchmark scripts."""

import statistics
import subprocess
import time
import timeit
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import psutil
from commands import start


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    return statistics.median(timeit.repeat(work, setup="gc.enable()", number=1, repeat=repeats))


def shell_seconds(words: Sequence[str], repeats: int = 1) -> float:
    return seconds(partial(subprocess.run, words, check=True, capture_output=True), repeats)


def seconds_and_gigabytes(*arguments: str) -> tuple[float, float]:
    """Memory is the resident size of all its processes, so shared pages count more than once."""
    began, process, peak = time.perf_counter(), start(*arguments), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    assert process.returncode == 0
    return time.perf_counter() - began, peak / 1e9
