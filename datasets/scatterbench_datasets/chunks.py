"""Builds a split a few frames at a time, on several threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Few enough to stay in the processor's cache.
CHUNK_FRAMES = 2
MOST_THREADS = 8

Columns = tuple[NDArray[Any], ...]


def in_chunks(make: Callable[[slice], Columns], sequences: int, frames: int = 1) -> Columns:
    """Join the N×T×… arrays that `make` returns for slices of the sequences, frame after frame."""
    step = max(CHUNK_FRAMES // frames, 1)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        chunks = pool.map(make, (slice(i, i + step) for i in range(0, sequences, step)))
        columns = [np.concatenate(column) for column in zip(*chunks, strict=True)]
    return tuple(column.reshape(-1, *column.shape[2:]) for column in columns)
