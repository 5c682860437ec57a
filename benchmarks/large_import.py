"""Imports two NPY stacks of 256×256 frames, at two sizes. It needs 20 GB of disk."""

import numpy as np
from commands import scratch
from stopwatch import seconds_and_gigabytes

COUNTS, SIDE, BLOCK = (5_000, 50_000), 256, 1_000


def write_stack(file: str, count: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    stack = np.lib.format.open_memmap(file, "w+", np.uint8, (count, SIDE, SIDE))
    for block in np.split(stack, count // BLOCK):
        block[:] = rng.integers(256, size=block.shape, dtype=np.uint8)
    stack.flush()


if __name__ == "__main__":
    for count in COUNTS:
        with scratch():
            for seed, file in enumerate(("x.npy", "y.npy")):
                write_stack(file, count, seed)
            line = "data import lab --speckle x.npy --target y.npy"
            took, gigabytes = seconds_and_gigabytes(*line.split())
            print(f"{count:,} pairs: {took:.1f} s, {1000 * gigabytes:.0f} MB", flush=True)
