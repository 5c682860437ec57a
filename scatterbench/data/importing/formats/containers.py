"""Files of named arrays: NPZ, HDF5 and MAT."""

import shutil
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from scatterbench.data.importing.formats import matlab
from scatterbench.data.importing.formats.arrays import Array, Container, read_npy
from scatterbench.data.importing.formats.limits import MAX_ARRAY_BYTES, check_bytes

_AXIS_LABELS = {
    label: letter
    for letter, labels in {
        "N": "n t z time frame frames batch sample",
        "H": "h y height row rows",
        "W": "w x width col column columns",
        "C": "c channel channels color colour rgb band",
    }.items()
    for label in labels.split()
}


class Unpacked:
    """NPZ arrays, one after another in a scratch file, so that each is unpacked only once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._arrays: dict[object, Array] = {}

    def array(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
        if (key := (archive.filename, member.filename, member.CRC)) not in self._arrays:
            check_bytes(member.file_size, MAX_ARRAY_BYTES)
            start = self._file.seek(0, 2)
            with archive.open(member) as packed:
                shutil.copyfileobj(packed, self._file, 1 << 20)
            self._file.seek(start)
            self._arrays[key] = read_npy(self._file)
        return self._arrays[key]


def open_container(path: Path, unpacked: Unpacked, closing: ExitStack) -> Container:
    """Open a file of named arrays, until `closing` closes."""
    if path.suffix.lower() == ".npz":
        archive = closing.enter_context(zipfile.ZipFile(path))
        members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
        return Container.of(members, partial(unpacked.array, archive))
    import h5py

    if path.suffix.lower() == ".mat" and not h5py.is_hdf5(path):
        return matlab.open_v5(path)
    # Locking fails on read-only and network folders, and nothing is written.
    file = closing.enter_context(h5py.File(path, "r", locking=False))
    if path.suffix.lower() == ".mat":
        return matlab.open_v73(file)
    names: list[str] = []
    file.visit_links(names.append)
    keys = {n: n for n in names if n[0] != "#" and isinstance(file.get(n), h5py.Dataset)}
    return Container.of(keys, lambda key: _hdf5_array(file[key]))


def _hdf5_array(data: Any) -> Array:
    if "MATLAB_class" in data.attrs:
        return matlab.v73_array(data)
    stored = Array.of(data)
    if "PLANE" in str(data.attrs.get("INTERLACE_MODE")) and data.ndim == 3:
        return replace(stored, axes="CHW")
    labels = np.ravel(data.attrs.get("DIMENSION_LABELS", [])).astype(str)
    axes = "".join(_AXIS_LABELS.get(label.lower(), "?") for label in labels)
    known = len(set(axes)) == len(stored.shape) and {"H", "W"} <= set(axes) <= set("NHWC")
    return replace(stored, axes=axes) if known else stored
