"""Arrays of which a part can be read without the rest, and NPY files."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from scatterbench.data.importing.formats.limits import (
    BLOCK_BYTES,
    MAX_ARRAY_BYTES,
    UnusableError,
    check_bytes,
)
from scatterbench.data.pairs import Frames

PICKLE_REFUSAL = (
    "it holds a pickle, which is never loaded because that can run code. "
    "Save plain numeric arrays, for example with numpy.save"
)

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Array:
    """An array as the program that wrote it sees it.

    `read` takes a slice for each axis. `axes` has a letter for each, if the file names them.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], Frames]
    matlab: bool = False
    chunks: tuple[int, ...] | None = None
    axes: str | None = None

    @classmethod
    def of(cls, data: Any, matlab: bool = False) -> "Array":
        """A NumPy array or an HDF5 dataset."""
        chunks = getattr(data, "chunks", None)
        return cls(data.shape or (), data.dtype, data.__getitem__, matlab, chunks)

    def reversed(self, matlab: bool = False) -> "Array":
        """The same array, if it was stored with its first axis running fastest."""
        chunks = self.chunks and self.chunks[::-1]
        return Array(self.shape[::-1], self.dtype, lambda i: self.read(i[::-1]).T, matlab, chunks)


@dataclass(frozen=True)
class Container:
    """An open file of named arrays. `separator` joins the parts of a nested key."""

    keys: Callable[[], Collection[str]]
    find: Callable[[str], Array | None]
    separator: str = "/"

    @classmethod
    def of(
        cls, members: Mapping[str, Any], read: Callable[[Any], Array], separator: str = "/"
    ) -> "Container":
        return cls(members.keys, lambda k: read(members[k]) if k in members else None, separator)


def on_disk(file: IO[bytes], offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """The row-major array that starts at `offset`."""
    if file.seek(0, 2) < offset + math.prod(shape) * dtype.itemsize:
        raise UnusableError("it is truncated")

    def read(index: Index) -> Frames:
        # A new map for each slab, since a map keeps every page that it has touched in memory.
        start, stop, _ = index[0].indices(shape[0])
        step = max(1, BLOCK_BYTES // (math.prod(shape[1:]) * dtype.itemsize))
        slabs = (slice(row, min(row + step, stop)) for row in range(start, stop, step))
        mapped = partial(np.memmap, file, dtype, "r", offset, tuple(shape))
        return np.concatenate([np.array(mapped()[slab, *index[1:]]) for slab in slabs])

    return Array(tuple(shape), dtype, read)


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is column-major, and the type."""
    first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)


def read_npy(file: IO[bytes]) -> Array:
    shape, column_major, dtype = npy_header(file)
    if dtype.hasobject:
        raise UnusableError(PICKLE_REFUSAL)
    check_bytes(math.prod(shape) * dtype.itemsize, MAX_ARRAY_BYTES)
    if column_major:
        return on_disk(file, file.tell(), shape[::-1], dtype).reversed()
    return on_disk(file, file.tell(), shape, dtype)
