"""The files of `--psf` or `--matrix`, read first so that a fault in them shows at once."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

import numpy as np

from scatterbench.data.calibration import Calibration
from scatterbench.data.imported import Recipe
from scatterbench.data.importing.formats import suffixes
from scatterbench.data.importing.formats.arrays import Array, read_npy
from scatterbench.data.importing.formats.display import LUMA
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.formats.limits import MAX_WHOLE_BYTES, UnusableError, check_bytes
from scatterbench.data.importing.matching.patterns import FileSource, find_entries
from scatterbench.data.importing.reader import FileEntry, Reader, naming
from scatterbench.data.pairs import Frames, Pairs
from scatterbench.errors import InputError

MOST_PLANES = 16


def read_medium(
    psf: FileSource | None, matrix: FileSource | None, notes: list[str]
) -> Callable[[Pairs, Recipe], Calibration] | None:
    """A function that fits them to the training pairs, whose speckle has that recipe."""
    if psf is not None and matrix is not None:
        raise InputError("Give --psf or --matrix, not both.")
    if psf is not None:
        from scatterbench.data.importing.calibrating.psf import fit_psfs

        if np.iscomplexobj(psfs := _stack(psf, "--psf", notes)):
            raise InputError("The PSF is complex. Give its intensity.")
        return partial(fit_psfs, psfs.astype(float), notes=notes)
    if matrix is not None:
        from scatterbench.data.importing.calibrating.matrix import fit_matrices

        return partial(fit_matrices, _stack(matrix, "--matrix", notes).astype("c8"), notes=notes)
    return None


def _stack(source: FileSource, flag: str, notes: list[str]) -> Frames:
    """Every two-dimensional plane of the source."""
    planes: list[Frames] = []
    for entry in find_entries(source, notes):
        with naming(entry), Reader(Layout(flag)) as reader:
            planes += islice(_planes(entry, reader), MOST_PLANES + 1)
        if len(planes) > MOST_PLANES:
            raise InputError(f"{flag} takes up to {MOST_PLANES} images or arrays. Average repeats.")
    if len({plane.shape for plane in planes}) > 1:
        raise InputError(f"The images or arrays of {flag} differ in size.")
    if not all(np.isfinite(plane).all() for plane in planes):
        raise InputError(f"Cannot use {source}: it holds NaN or infinity.")
    return np.stack(planes)


def _planes(entry: FileEntry, reader: Reader) -> Iterable[Frames]:
    suffix = entry.path.suffix.lower()
    if suffix not in (".npy", *suffixes.KEYED):
        return (frame @ LUMA if frame.ndim == 3 else frame for frame in reader.frames(entry))
    with entry.path.open("rb") as file:
        values = _whole(read_npy(file) if suffix == ".npy" else reader.keyed(entry))
    if values.shape[2:] == (3,) and not np.iscomplexobj(values):
        return [values @ LUMA]
    # MATLAB stacks along the last axis, and Python along the first.
    return (
        np.moveaxis(values, 2 * (values.shape[2] < len(values)), 0)
        if values.ndim == 3
        else [values]
    )


def _whole(array: Array) -> Frames:
    if len(array.shape) not in (2, 3):
        raise UnusableError(f"it has {len(array.shape)} axes, and should have 2, or 3 for a stack")
    check_bytes(8 * math.prod(array.shape), MAX_WHOLE_BYTES, " for a calibration")
    values = array.read((slice(None),) * len(array.shape))
    parts = values.dtype.names  # MATLAB keeps a complex number in HDF5 as two fields.
    return values[parts[0]] + 1j * values[parts[1]] if parts else values
