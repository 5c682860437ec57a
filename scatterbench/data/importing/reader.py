"""Any supported file as grey frames, with errors that name the file."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from errno import EDQUOT, ENOSPC
from pathlib import Path

import numpy as np

from scatterbench.data.imported import Shape
from scatterbench.data.importing import arrays
from scatterbench.data.importing.arrays import KEYED_SUFFIXES, PICKLE_REFUSAL, Array, Container
from scatterbench.data.importing.images import (
    PICTURE_SUFFIXES,
    TIFF_SUFFIXES,
    read_picture,
    tiff_frames,
)
from scatterbench.data.importing.layout import (
    Layout,
    array_frames,
    describe_axes,
    find_axes,
    frame_shape,
)
from scatterbench.data.importing.limits import UnusableError
from scatterbench.data.importing.wording import some, spell_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError, describe

PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
DATA_SUFFIXES = (*PICTURE_SUFFIXES, *TIFF_SUFFIXES, ".npy", *KEYED_SUFFIXES, *PICKLE_SUFFIXES)
LUMA = np.array([0.299, 0.587, 0.114])

# What these libraries would log is either harmless or raised here as an error.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class Entry:
    """A file, an array inside one, or an array in memory, with the fields that name it."""

    path: Path
    key: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)
    values: Frames | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into an error that names it."""
    try:
        yield
    except UnusableError as error:
        raise InputError(f"Cannot use {source}: {error}.") from None
    except Exception as error:  # Each decoder has its own exceptions for a damaged file.
        if isinstance(error, OSError) and error.errno in (ENOSPC, EDQUOT):
            raise
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise InputError(f"Cannot read {source}: {error.strerror}.") from error
        raise InputError(
            f"Cannot read {source}: it is truncated or damaged ({describe(error)})."
        ) from error


def absent_key(wanted: str, container: Container) -> UnusableError:
    return UnusableError(f"it has no array {wanted!r}. Its keys are: {_keys(container)}")


class Reader(ExitStack):
    """Reads one side's entries. The last file of named arrays stays open for its next key."""

    def __init__(self, layout: Layout, scratch: Path | None = None) -> None:
        super().__init__()
        self.layout = layout
        self.scratch = scratch
        self.notes: dict[str, str] = {}
        self._open: tuple[Path, Container] | None = None
        self._frame_shape: Shape | None = None

    def frames(self, entry: Entry) -> Iterator[Frames]:
        """H×W frames: float32, or the file's own integer type."""
        with naming(entry):
            for frame in self._decode(entry):
                yield _plain_type(self._grey(frame, entry))

    def _decode(self, entry: Entry) -> Iterator[Frames]:
        suffix = entry.path.suffix.lower()
        if entry.values is not None:
            yield from self._unstack(arrays.in_memory(entry.values), entry)
        elif suffix in KEYED_SUFFIXES:
            yield from self._unstack(self._keyed(entry), entry)
        elif suffix in PICKLE_SUFFIXES:
            raise UnusableError(PICKLE_REFUSAL)
        elif suffix == ".npy":
            with entry.path.open("rb") as file:
                yield from self._unstack(arrays.read_npy(file), entry)
        elif suffix in TIFF_SUFFIXES:
            yield from tiff_frames(entry.path, _is_named(entry))
        elif suffix in PICTURE_SUFFIXES:
            yield read_picture(entry.path)
        else:
            raise UnusableError("it is not a PNG, TIFF, BMP, JPEG, NPY, NPZ, HDF5 or MAT file")

    def _keyed(self, entry: Entry) -> Array:
        if self._open is None or self._open[0] != entry.path:
            self.close()
            opened = self.enter_context(arrays.open_container(entry.path, self.scratch))
            self._open = entry.path, opened
        container = self._open[1]
        if entry.key is None and len(container.keys) != 1:
            raise UnusableError(f"add :KEY to say which array. Its keys are: {_keys(container)}")
        key = entry.key or next(iter(container.keys))
        if key not in container.keys:
            raise absent_key(key, container)
        return container.array(key)

    def _unstack(self, array: Array, entry: Entry) -> Iterator[Frames]:
        axes = find_axes(array, self.layout, _is_named(entry), self._frame_shape)
        self._frame_shape = frame_shape(array, axes, self.layout)
        if axes != "HW" and "axes" not in self.notes:
            held = describe_axes(array, axes, self.layout)
            self.notes["axes"] = f"Read {entry} ({spell_shape(array.shape)}) as {axes}: {held}."
        return array_frames(array, axes, self.layout)

    def _grey(self, frame: Frames, entry: Entry) -> Frames:
        if frame.ndim == 2:
            return frame
        if frame.shape[2] > 4:
            raise UnusableError(f"it has {frame.shape[2]} colour channels")
        if frame.shape[2] in (2, 4):
            if not frame[..., -1].all() or np.ptp(frame[..., -1]):
                raise UnusableError("it has transparent pixels, whose brightness is unknown")
            frame = frame[..., :-1]
        first = frame[..., 0]
        if all(np.array_equal(first, frame[..., c]) for c in range(1, frame.shape[2])):
            return first
        self.notes.setdefault("colour", f"Turned colour into grey (BT.601 luma), as in {entry}.")
        grey = frame @ LUMA
        return grey if frame.dtype.kind in "bf" else np.rint(grey).astype(frame.dtype)


def _is_named(entry: Entry) -> bool:
    return "id" in entry.fields or "frame" in entry.fields


def _keys(container: Container) -> str:
    return some(container.keys, 30) or "none"


def _plain_type(frame: Frames) -> Frames:
    if frame.dtype.kind == "b":
        return np.where(frame, np.uint8(255), np.uint8(0))
    if frame.dtype.kind == "f":
        with np.errstate(over="ignore"):  # What overflows is refused as infinite.
            return frame.astype(np.float32, copy=False)
    return frame.astype(frame.dtype.newbyteorder("="), copy=False)
