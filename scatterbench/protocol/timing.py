"""The timing protocol: host memory to host memory, after warm-up, on rotating real inputs."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from statistics import fmean

import numpy as np
import psutil

from scatterbench.plugin.options import Preset
from scatterbench.protocol.result import Latency, significant

THROUGHPUT_BATCH = 64
FEWEST_SAMPLES, MOST_SAMPLES = 5, 1000
# A stream is timed over whole sequences, or over this many frames of a longer one.
LONGEST_SEQUENCE = 10_000
SAMPLE_DIGITS = 4
# Seconds of latency samples; throughput gets half, and each warm-up a tenth.
SECONDS: dict[Preset, float] = {"smoke": 0.1, "quick": 2.0, "paper": 4.0}
# Other processes may use this many cores, or this share of a large machine, without marking it.
IDLE_CORES, IDLE_SHARE = 0.3, 0.1


def sample_calls(
    call: Callable[[int], object], seconds: float, fewest: int = FEWEST_SAMPLES
) -> list[float]:
    """Milliseconds for each of `call(0)`, `call(1)` …, which must return only when finished."""
    samples: list[float] = []
    collecting = gc.isenabled()
    gc.disable()
    try:
        deadline = time.perf_counter() + seconds
        for turn in count():
            start = time.perf_counter()
            if turn >= MOST_SAMPLES or (turn >= fewest and start > deadline):
                break
            call(turn)
            samples.append(significant((time.perf_counter() - start) * 1e3, SAMPLE_DIGITS))
    finally:
        if collecting:
            gc.enable()
    return samples


def sample_sequences(
    sequence: Callable[[], Iterator[Callable[[int], object]]], seconds: float
) -> list[float]:
    """Milliseconds for each call that `sequence()` yields. It is repeated, and never cut short."""
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < (MOST_SAMPLES if time.perf_counter() < deadline else FEWEST_SAMPLES):
        for call in sequence():
            samples += sample_calls(call, -1, fewest=1)
    return samples


def summarise_latency(samples_ms: Sequence[float]) -> Latency:
    median, p90, p99 = map(significant, np.percentile(samples_ms, [50, 90, 99]))
    return Latency(median=median, mean=significant(fmean(samples_ms)), p90=p90, p99=p99)


def throughput(batch: int, calls: Latency) -> float:
    """Frames a second, from the times of calls that took `batch` frames each."""
    return significant(batch * 1e3 / calls.sustained)


@dataclass
class MachineLoad:
    busy: bool = False


@contextmanager
def watching_load(on_gpu: bool = False) -> Iterator[MachineLoad]:
    """After the block, says whether other work competed for this process's cores.

    Feeding a GPU takes one core, so others may then use nearly half: the rest may be hyperthreads.
    """
    load, cores = MachineLoad(), own_cores()
    started, others = time.perf_counter(), _others_seconds(cores)
    yield load
    elapsed = time.perf_counter() - started
    spare = max(IDLE_CORES, (len(cores) - 1) / 2 if on_gpu else IDLE_SHARE * len(cores))
    # The kernel counts in ticks of 10 ms, so a short block can be out by a few of them.
    allowed = spare * elapsed + 0.02 * len(cores)
    load.busy = _others_seconds(cores) - others > allowed


def own_cores() -> list[int]:
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        return list(process.cpu_affinity())
    return list(range(psutil.cpu_count()))


def _others_seconds(cores: Sequence[int]) -> float:
    times = psutil.cpu_times(percpu=True)
    working = ("user", "nice", "system", "irq", "softirq", "steal")
    used = sum(getattr(times[c], kind, 0.0) for c in cores if c < len(times) for kind in working)
    return used - time.process_time()
