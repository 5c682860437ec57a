"""Files of named arrays: NPZ, HDF5 and MAT."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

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


@contextmanager
def open_container(path: Path, scratch: Path | None = None) -> Iterator[Container]:
    """Open a file of named arrays. An NPZ member is unpacked in the folder `scratch`."""
    with ExitStack() as opened:
        if path.suffix.lower() == ".npz":
            yield _npz(path, scratch, opened)
            return
        import h5py

        if path.suffix.lower() == ".mat" and not h5py.is_hdf5(path):
            yield matlab.open_v5(path)
            return
        # Locking fails on read-only and network folders, and nothing is written.
        file = opened.enter_context(h5py.File(path, "r", locking=False))
        if path.suffix.lower() == ".mat":
            yield matlab.open_v73(file)
            return
        names: list[str] = []
        file.visit_links(names.append)
        keys = [n for n in names if n[0] != "#" and isinstance(file.get(n), h5py.Dataset)]
        yield Container.of(dict(zip(keys, keys, strict=True)), lambda key: _hdf5_array(file[key]))


def _npz(path: Path, scratch: Path | None, opened: ExitStack) -> Container:
    archive = opened.enter_context(zipfile.ZipFile(path))
    unpacked = opened.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115

    def array(member: zipfile.ZipInfo) -> Array:
        check_bytes(member.file_size, MAX_ARRAY_BYTES)
        unpacked.truncate(unpacked.seek(0))
        with archive.open(member) as packed:
            shutil.copyfileobj(packed, unpacked, 1 << 20)
        unpacked.seek(0)
        return read_npy(unpacked)

    return Container.of({m.filename.removesuffix(".npy"): m for m in archive.infolist()}, array)


def _hdf5_array(data: Any) -> Array:
    if "MATLAB_class" in data.attrs:
        return matlab.v73_array(data)
    stored = Array(data.shape or (), data.dtype, data.__getitem__, chunks=data.chunks)
    if "PLANE" in str(data.attrs.get("INTERLACE_MODE")) and data.ndim == 3:
        return replace(stored, axes="CHW")
    labels = np.ravel(data.attrs.get("DIMENSION_LABELS", [])).astype(str)
    axes = "".join(_AXIS_LABELS.get(label.lower(), "?") for label in labels)
    known = len(set(axes)) == len(stored.shape) and {"H", "W"} <= set(axes) <= set("NHWC")
    return replace(stored, axes=axes) if known else stored
