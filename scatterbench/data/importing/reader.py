"""Any supported file as frames, with errors that name the file."""

import logging
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from errno import EDQUOT, ENOSPC
from functools import partial
from io import BufferedReader
from operator import setitem
from pathlib import Path

import numpy as np

from scatterbench.data.importing.formats import layout as layouts
from scatterbench.data.importing.formats import suffixes
from scatterbench.data.importing.formats.arrays import PICKLE_REFUSAL, Array, Container, read_npy
from scatterbench.data.importing.formats.containers import Unpacked, open_container
from scatterbench.data.importing.formats.display import Display
from scatterbench.data.importing.formats.layout import Layout, Reading, find_axes
from scatterbench.data.importing.formats.limits import UnusableError
from scatterbench.data.importing.wording import some, spell_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError, describe

# What a file that no library could read often turns out to be, by how it starts.
_IMPOSTORS = {
    rb"\x80[\x02-\x05]": PICKLE_REFUSAL,
    rb"version https://git-lfs": "it is a Git LFS pointer. Fetch the data with git lfs pull",
    rb"# Created by Octave": "it is a text file from Octave. Save it there with -v7",
    rb"[\t\n\r -~]{16,}\Z": "it is a text file, not what its name says",
}

# What these libraries would log is either harmless or raised here as an error.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class FileEntry:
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
        raise InputError(f"Cannot read {source}: {_cause(source, error)}.") from error


def _cause(source: object, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "it does not fit in memory"
    if isinstance(source, FileEntry) and source.values is None:
        with suppress(OSError), source.path.open("rb") as file:
            start = file.read(512)
            for pattern, cause in _IMPOSTORS.items():
                if re.match(pattern, start):
                    return cause
    return f"it is truncated, damaged, or not what its name says ({describe(error)})"


def absent_key(wanted: str, container: Container) -> UnusableError:
    message = f"it has no array {wanted!r}. Its keys are: {_keys(container)}"
    # MATLAB's name for a field of every element of a struct array, or for every cell.
    if each := next((k for k in container.keys() if k.replace("(1)", "", 1) == wanted), None):  # noqa: SIM118
        message += f". To read each element, write :{each.replace('(1)', '({id})', 1)}"
    return UnusableError(message)


class Reader(ExitStack):
    """Reads one side's entries. The last file of named arrays stays open for its next key.

    `gaps` has each video that dropped a frame, with the number of frames before it.
    NPZ arrays are unpacked in the folder `scratch`. With `colour`, every frame is H×W×3, and
    `saw_colour` says whether any had channels that differ.
    """

    def __init__(
        self,
        layout: Layout,
        scratch: Path | None = None,
        tables_applied: bool = False,
        colour: bool = False,
    ) -> None:
        super().__init__()
        self.layout, self.colour, self.saw_colour = layout, colour, False
        self.notes: dict[str, str] = {}
        self.gaps: dict[FileEntry, int] = {}
        self._unpacked = Unpacked(self.enter_context(tempfile.TemporaryFile(dir=scratch)))  # noqa: SIM115
        self._closing = self.enter_context(ExitStack())
        self._display = Display(self._remark, tables_applied)
        self._entry: FileEntry | None = None
        self._open: tuple[Path, Container] | None = None
        self._reading: Reading | None = None
        self._first: FileEntry | None = None

    def frames(self, entry: FileEntry) -> Iterator[Frames]:
        """H×W frames, or H×W×3 where colours differ: float32, or the file's own integer type."""
        self._entry, self._first = entry, self._first or entry
        if entry is self._first:  # A second reading of the source starts as the first did.
            self._reading = None
        with naming(entry):
            for frame in self._decode(entry):
                yield self._as_asked(plain_frame(frame))

    def container(self, path: Path) -> Container:
        if self._open is None or self._open[0] != path:
            self._closing.close()
            self._open = path, open_container(path, self._unpacked, self._closing)
        return self._open[1]

    def _remark(self, done: str) -> None:
        self.notes.setdefault(done, f"{done}, as in {self._entry}.")

    def _decode(self, entry: FileEntry) -> Iterator[Frames]:
        suffix = entry.path.suffix.lower()
        if entry.values is not None:
            yield from self._unstack(Array.of(entry.values), entry)
        elif suffix in suffixes.KEYED:
            yield from self._unstack(self.keyed(entry), entry)
        elif suffix in suffixes.PICKLE:
            raise UnusableError(PICKLE_REFUSAL)
        elif suffix not in suffixes.DATA:
            raise UnusableError(f"it is not a {suffixes.NAMES} file")
        else:
            with entry.path.open("rb") as file:
                if suffix == ".npy":
                    yield from self._unstack(read_npy(file), entry)
                elif suffix in suffixes.VIDEO:
                    from scatterbench.data.importing.formats.video import video_frames

                    yield from video_frames(file, self._display, partial(setitem, self.gaps, entry))
                else:
                    yield from self._images(file, entry)

    def _images(self, file: BufferedReader, entry: FileEntry) -> Iterator[Frames]:
        import imagecodecs

        from scatterbench.data.importing.formats.pictures import read_picture

        if imagecodecs.tiff_check(file.peek()):
            from scatterbench.data.importing.formats.tiff import tiff_frames

            yield from tiff_frames(file, self._display, self.layout, _is_named(entry))
        else:
            yield read_picture(file, self._display)

    def keyed(self, entry: FileEntry) -> Array:
        container = self.container(entry.path)
        if (key := entry.key) is None:
            if len(keys := container.keys()) != 1:
                raise UnusableError(
                    f"add :KEY to say which array. Its keys are: {_keys(container)}"
                )
            (key,) = keys
        if (array := container.find(key.replace("/", container.separator))) is None:
            raise absent_key(key, container)
        return array

    def _unstack(self, array: Array, entry: FileEntry) -> Iterator[Frames]:
        axes = find_axes(array, self.layout, _is_named(entry), self._reading)
        self._reading = axes, layouts.frame_shape(array, axes, self.layout)
        if axes != "HW" and "axes" not in self.notes:
            held = layouts.describe_axes(array, axes, self.layout)
            self.notes["axes"] = f"Read {entry} ({spell_shape(array.shape)}) as {axes}: {held}."
        return layouts.array_frames(array, axes, self.layout)

    def _as_asked(self, frame: Frames) -> Frames:
        self.saw_colour |= frame.ndim == 3
        if self.colour and frame.ndim == 2:
            self._remark("Repeated grey frames in all three channels")
            return np.dstack([frame] * 3)
        if frame.ndim == 3 and not self.colour:
            self._remark("Turned colour channels into grey (BT.601 luma)")
        return frame


def _is_named(entry: FileEntry) -> bool:
    return "id" in entry.fields or "frame" in entry.fields


def _keys(container: Container) -> str:
    return some(container.keys(), 30) or "none"


def plain_frame(frame: Frames) -> Frames:
    """H×W, or H×W×3 where colours differ: float32, or the frame's own integer type."""
    return _plain_type(_colours(frame))


def _colours(frame: Frames) -> Frames:
    """The frame without an opaque alpha channel, and without channels that are all alike."""
    if frame.ndim == 2:
        return frame
    if frame.shape[2] > 4:
        raise UnusableError(f"it has {frame.shape[2]} channels. Save the one that you need")
    if frame.shape[2] in (2, 4):
        if not frame[..., -1].all() or np.ptp(frame[..., -1]):
            raise UnusableError(
                f"the last of its {frame.shape[2]} channels varies, so it has transparent "
                "pixels, whose brightness is unknown, or channels that are not colours"
            )
        frame = frame[..., :-1]
    return frame[..., 0] if (frame == frame[..., :1]).all() else frame


def _plain_type(frame: Frames) -> Frames:
    if frame.dtype.kind == "b":
        return np.where(frame, np.uint8(255), np.uint8(0))
    if frame.dtype.kind == "f":
        with np.errstate(over="ignore"):  # What overflows is refused as infinite.
            return frame.astype(np.float32, copy=False)
    return frame.astype(frame.dtype.newbyteorder("="), copy=False)
