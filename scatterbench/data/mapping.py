"""Frames that stay in their file, and take little memory however many of them are read."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST_RESIDENT_BYTES = 256 << 20


class _Passing(np.memmap):
    """Mapped pages count as a process's own memory, so each access gives the earlier ones back."""

    _mmap: mmap.mmap | None

    def __getitem__(self, index: Any) -> Any:
        taken = super().__getitem__(index)
        if self._mmap is not None:
            self._mmap.madvise(mmap.MADV_DONTNEED)
        return taken


def bounded(frames: NDArray[Any]) -> NDArray[Any]:
    """A memory map that never holds much more than the frames last asked for."""
    return frames.view(_Passing) if frames.nbytes > LARGEST_RESIDENT_BYTES else frames


def open_frames(path: Path) -> NDArray[Any]:
    return bounded(np.load(path, mmap_mode="r"))
