"""Imports two NPY stacks of 256×256 frames, at two sizes. It needs 14 GB of disk, and Linux.

`python benchmarks/large_import.py 64` uses frames of that side.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from commands import scratch

COUNTS, BLOCK = (5_000, 50_000), 1_000


def write_stack(file: str, count: int, side: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    stack = np.lib.format.open_memmap(file, "w+", np.uint8, (count, side, side))
    for block in np.split(stack, count // BLOCK):
        block[:] = rng.integers(256, size=block.shape, dtype=np.uint8)
    stack.flush()


def measure_import() -> tuple[float, int, int]:
    """Seconds with start-up, bytes written to any file, and the peak memory in bytes."""
    began = time.perf_counter()
    import scatterbench as sb

    sb.import_dataset("lab", "x.npy", "y.npy")
    took, status = time.perf_counter() - began, Path("/proc/self/status").read_text()
    peak = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return took, psutil.Process().io_counters().write_chars, peak


if __name__ == "__main__":
    side, times = int(sys.argv[1]) if sys.argv[1:] else 256, []
    for count in COUNTS:
        with scratch(), ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            for seed, file in enumerate(("x.npy", "y.npy")):
                write_stack(file, count, side, seed)
            took, written, peak = fresh.submit(measure_import).result()
        times.append(took)
        print(
            f"{count:,} pairs: {took:.1f} s, {peak / 1e6:.0f} MB of memory, {written:,} bytes "
            f"written, {written / (2 * count * side**2):.3f} times the frames",
            flush=True,
        )
    print(f"{COUNTS[1] // COUNTS[0]} times the pairs take {times[1] / times[0]:.1f} times as long")
