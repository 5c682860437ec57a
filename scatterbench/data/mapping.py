"""Frames that stay in their file, and take little memory however many of them are read."""

import math
import mmap
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.format import write_array_header_1_0
from numpy.typing import DTypeLike, NDArray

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
        # Windows has no such call, and takes the pages back when it needs them.
        if sys.platform != "win32" and self._mmap is not None:
            self._mmap.madvise(mmap.MADV_DONTNEED)


def bounded(frames: NDArray[Any]) -> NDArray[Any]:
    """A memory map that never holds much more than the frames last asked for."""
    return frames.view(_Passing) if frames.nbytes > LARGEST_RESIDENT_BYTES else frames


def open_frames(path: Path) -> NDArray[Any]:
    return bounded(np.load(path, mmap_mode="r"))


def write_npy(
    file: IO[bytes], blocks: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike
) -> None:
    """Write an array a block at a time. The written pages of a memory map would stay resident."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    write_array_header_1_0(file, header)
    for block in blocks:
        file.write(np.ascontiguousarray(block, dtype).data)


def save_frames(path: Path, frames: NDArray[Any], rows: Sequence[int]) -> None:
    """What `np.save` writes for `frames[rows]`, a frame at a time."""
    with path.open("wb") as file:
        write_npy(file, (frames[row] for row in rows), (len(rows), *frames.shape[1:]), frames.dtype)


def gathered(frames: NDArray[Any], index: Any) -> NDArray[Any]:
    """`frames[index]`. If that would be a large copy of a file's frames, it is made on disk."""
    if isinstance(frames, _Passing) and not isinstance(index, slice):
        rows = np.arange(len(frames))[index].tolist()
        if len(rows) * frames[0].nbytes > LARGEST_RESIDENT_BYTES:
            shape = (len(rows), *frames.shape[1:])
            return scratch_copy((frames[row] for row in rows), shape, frames.dtype)
    taken: NDArray[Any] = frames[index]
    return taken


def scratch_frames(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Room for frames in a temporary file, which lasts as long as the array."""
    with tempfile.TemporaryFile() as file:
        return bounded(np.memmap(file, np.float32, "w+", shape=shape))


def scratch_copy(
    blocks: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike
) -> NDArray[Any]:
    """Frames, or blocks of them, joined in a temporary file that lasts as long as the array."""
    with tempfile.TemporaryFile() as file:
        file.writelines(np.ascontiguousarray(block, dtype).data for block in blocks)
        file.flush()
        return bounded(np.memmap(file, np.dtype(dtype), "r", shape=shape))


def spooled_frames(
    stream: IO[bytes], shape: tuple[int, ...], column_major: bool, dtype: np.dtype[Any]
) -> NDArray[Any]:
    """The numbers that come next in a stream, by way of a temporary file. What follows is left."""
    size = math.prod(shape) * dtype.itemsize
    with tempfile.TemporaryFile() as file:
        while file.tell() < size and (block := stream.read(BLOCK_BYTES)):
            file.write(block)
        file.flush()
        return bounded(np.memmap(file, dtype, "r", 0, shape, "F" if column_major else "C"))
