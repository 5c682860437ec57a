"""Frames that stay in their file, and take little memory however many of them are read."""

import mmap
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

LARGEST_RESIDENT_BYTES, BLOCK_BYTES = 256 << 20, 1 << 20


class _Passing(np.memmap):
    """Mapped pages count as a process's own memory, so each access gives the earlier ones back."""

    _mmap: mmap.mmap | None

    def __getitem__(self, index: Any) -> Any:
        taken = super().__getitem__(index) if isinstance(index, slice) else np.asarray(self)[index]
        self._give_back()
        return taken

    def __setitem__(self, index: Any, frames: Any) -> None:
        super().__setitem__(index, frames)
        self._give_back()

    def _give_back(self) -> None:
        if self._mmap is not None:
            self._mmap.madvise(mmap.MADV_DONTNEED)


def bounded(frames: NDArray[Any]) -> NDArray[Any]:
    """A memory map that never holds much more than the frames last asked for."""
    return frames.view(_Passing) if frames.nbytes > LARGEST_RESIDENT_BYTES else frames


def open_frames(path: Path) -> NDArray[Any]:
    return bounded(np.load(path, mmap_mode="r"))


def scratch_frames(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Room for frames in a temporary file, which lasts as long as the array."""
    with tempfile.TemporaryFile() as file:
        return bounded(np.memmap(file, np.float32, "w+", shape=shape))


def spooled_frames(npy: IO[bytes], size: int) -> NDArray[Any]:
    """The array of `size` bytes in a stream, by way of a temporary file. What follows is left."""
    with tempfile.NamedTemporaryFile() as file:
        # One more block covers the header.
        while file.tell() < size + BLOCK_BYTES and (block := npy.read(BLOCK_BYTES)):
            file.write(block)
        file.flush()
        return open_frames(Path(file.name))
