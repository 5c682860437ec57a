"""NPY, NPZ, HDF5 and MAT files, opened so that a part of an array can be read without the rest."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from scatterbench.data.importing.limits import (
    BLOCK_BYTES,
    MAX_ARRAY_BYTES,
    MAX_WHOLE_BYTES,
    UnusableError,
    check_bytes,
)
from scatterbench.data.pairs import Frames

KEYED_SUFFIXES = (".npz", ".mat", ".h5", ".hdf5", ".hdf")
PICKLE_REFUSAL = (
    "it holds a pickle, which is never loaded because that can run code. "
    "Save plain numeric arrays, for example with numpy.save"
)
_PICKLE_START = b"\x80"
_MATLAB_TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Array:
    """An array as the program that wrote it sees it. `read` takes a slice for each axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], Frames]
    matlab: bool = False
    chunks: tuple[int, ...] | None = None

    def reversed(self, matlab: bool = False) -> "Array":
        """The same array, if it was stored with its first axis running fastest."""
        chunks = self.chunks and self.chunks[::-1]
        return Array(self.shape[::-1], self.dtype, lambda i: self.read(i[::-1]).T, matlab, chunks)


@dataclass(frozen=True)
class Container:
    """An open file of named arrays."""

    keys: Collection[str]
    array: Callable[[str], Array]


def in_memory(values: Frames) -> Array:
    return Array(values.shape, values.dtype, values.__getitem__)


def on_disk(file: IO[bytes], offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """The row-major array that starts at `offset`."""
    if file.seek(0, 2) < offset + math.prod(shape) * dtype.itemsize:
        raise UnusableError("it is truncated")

    def read(index: Index) -> Frames:
        # A new map for each slab, since a map keeps every page that it has touched in memory.
        start, stop, _ = index[0].indices(shape[0])
        step = max(1, BLOCK_BYTES // (math.prod(shape[1:]) * dtype.itemsize))
        slabs = [slice(row, min(row + step, stop)) for row in range(start, stop, step)]
        return np.concatenate(
            [
                np.array(np.memmap(file, dtype, "r", offset, tuple(shape))[slab, *index[1:]])
                for slab in slabs
            ]
        )

    return Array(tuple(shape), dtype, read)


def read_npy(file: IO[bytes]) -> Array:
    if file.read(1) == _PICKLE_START:
        raise UnusableError(PICKLE_REFUSAL)
    file.seek(0)
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, column_major, dtype = read_header(file)
    if dtype.hasobject:
        raise UnusableError(PICKLE_REFUSAL)
    check_bytes(math.prod(shape) * dtype.itemsize, MAX_ARRAY_BYTES)
    if column_major:
        return on_disk(file, file.tell(), shape[::-1], dtype).reversed()
    return on_disk(file, file.tell(), shape, dtype)


def write_npy(
    file: IO[bytes], blocks: Iterable[Frames], shape: tuple[int, ...], dtype: DTypeLike
) -> None:
    """Write an array a block at a time. The written pages of a memory map would stay resident."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)
    for block in blocks:
        file.write(np.ascontiguousarray(block, dtype).data)


@contextmanager
def open_container(path: Path, scratch: Path | None = None) -> Iterator[Container]:
    """Open a file of named arrays. An NPZ member is unpacked in the folder `scratch`."""
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(_PICKLE_START):
        raise UnusableError(PICKLE_REFUSAL)
    with ExitStack() as opened:
        if path.suffix.lower() == ".npz":
            yield _npz(path, scratch, opened)
        elif path.suffix.lower() == ".mat" and not start.startswith((b"MATLAB 7.3", b"\x89HDF")):
            yield _mat_v5(path)
        else:
            yield _hdf5(path, opened)


def _npz(path: Path, scratch: Path | None, opened: ExitStack) -> Container:
    archive = opened.enter_context(zipfile.ZipFile(path))
    unpacked = opened.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

    def array(key: str) -> Array:
        check_bytes(members[key].file_size, MAX_ARRAY_BYTES)
        unpacked.truncate(unpacked.seek(0))
        with archive.open(members[key]) as member:
            shutil.copyfileobj(member, unpacked, 1 << 20)
        unpacked.seek(0)
        return read_npy(unpacked)

    return Container(members, array)


def _mat_v5(path: Path) -> Container:
    from scipy.io import loadmat, whosmat

    variables = {name: (shape, kind) for name, shape, kind in whosmat(path)}

    def array(key: str) -> Array:
        shape, kind = variables[key]
        dtype = _matlab_type(kind)
        check_bytes(
            math.prod(shape) * dtype.itemsize, MAX_WHOLE_BYTES, " for MAT v5. Save it with -v7.3"
        )
        values = loadmat(path, variable_names=[key])[key]
        # MATLAB stores whole-numbered doubles in a smaller integer type.
        if values.dtype.kind != "c":
            values = values.astype(dtype, copy=False)
        return Array(values.shape, values.dtype, values.__getitem__, matlab=True)

    return Container(variables, array)


def _hdf5(path: Path, opened: ExitStack) -> Container:
    import h5py

    # Locking fails on read-only and network folders, and nothing is written.
    file = opened.enter_context(h5py.File(path, "r", locking=False))
    names: list[str] = []
    file.visit_links(names.append)
    keys = [n for n in names if not n.startswith("#") and isinstance(file.get(n), h5py.Dataset)]

    def array(key: str) -> Array:
        data = file[key]
        stored = Array(data.shape or (), data.dtype, data.__getitem__, chunks=data.chunks)
        if (kind := data.attrs.get("MATLAB_class")) is not None:
            if _matlab_type(np.asarray(kind).astype(str).item()) == np.bool_:
                stored = Array(stored.shape, np.dtype(bool), lambda index: data[index] > 0)
            return stored.reversed(matlab=True)
        return stored.reversed(matlab=True) if path.suffix.lower() == ".mat" else stored

    return Container(dict.fromkeys(keys), array)


def _matlab_type(kind: str) -> np.dtype[Any]:
    if kind not in _MATLAB_TYPES:
        raise UnusableError(f"it is a MATLAB {kind}. Save the frames as one numeric array")
    return np.dtype(_MATLAB_TYPES[kind])
