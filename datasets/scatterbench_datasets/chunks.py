"""Builds a split a few frames at a time, on several threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Few enough to stay in the processor's cache.
CHUNK_FRAMES = 8
MOST_THREADS = 8
HEAP_BYTES = 30_000_000

Columns = tuple[NDArray[Any], ...]


def in_chunks(make: Callable[[slice], Columns], sequences: int, frames: int = 1) -> Columns:
    """Join the N×T×… arrays that `make` returns for slices of the sequences, frame after frame."""
    # Once glibc has freed a block this large, it reuses memory for smaller ones and stops taking
    # fresh pages for every temporary array. That saves a quarter of the time.
    np.empty(HEAP_BYTES, dtype=np.uint8)
    step = max(CHUNK_FRAMES // frames, 1)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        chunks = pool.map(make, (slice(i, i + step) for i in range(0, sequences, step)))
        columns = [np.concatenate(column) for column in zip(*chunks, strict=True)]
    return tuple(column.reshape(-1, *column.shape[2:]) for column in columns)
