"""Crops, resizes and measures decoded frames, whose split and scale are not yet known."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import reduce

import numpy as np
from PIL import Image

from scatterbench.data.imported import Range, Recipe, Shape
from scatterbench.data.importing.formats.display import LUMA
from scatterbench.data.importing.formats.limits import MAX_FRAME_PIXELS
from scatterbench.data.importing.reader import FileEntry
from scatterbench.data.importing.wording import spell_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError

# Hot pixels are at most this many and this share of a frame, and this much brighter than the rest.
HOT_COUNT, HOT_SHARE, HOT_CONTRAST = 8, 1 / 2000, 2
# Stuck or glitched lines are bright along over this share of them, and at most this share of all.
LINE_SHARE = 1 / 8
_FOR_ONE_SIZE = {
    "speckle": " If all are centred alike, --speckle-crop HxW keeps their centres.",
    "target": " If each was stretched to fill the same area, --target-size HxW does that too.",
}


class Spool(ExitStack):
    """One side's frames, cropped and resized but still in the source's units.

    They are turned grey, unless `colour` is set. Each is passed to `keep`. Without that, they
    wait on disk for `read`. Without `peaks`, the work that `peak` needs is saved.
    """

    def __init__(
        self,
        noun: str,
        crop: Shape | None = None,
        size: Shape | None = None,
        keep: Callable[[Frames], object] | None = None,
        colour: bool = False,
        peaks: bool = True,
    ) -> None:
        super().__init__()
        for shape in filter(None, (crop, size)):
            if min(shape) < 1 or math.prod(shape) > MAX_FRAME_PIXELS:
                raise InputError(f"A {noun} frame cannot be {spell_shape(shape)} pixels.")
        self.noun, self.crop, self.size, self._colour = noun, crop, size, colour
        self.entries: list[FileEntry] = []
        self.fingerprints: list[bytes] = []
        self.extremes: list[Range] = []
        self._brightest: list[Frames] = []
        self._peaks = peaks and noun == "speckle"
        self.recipe: Recipe
        if keep is None:
            self._file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._places: list[tuple[int, tuple[int, ...], np.dtype[np.generic]]] = []
        self._keep = keep or self._write

    def __len__(self) -> int:
        return len(self.entries)

    def append(self, frame: Frames, entry: FileEntry, position: int) -> None:
        """Add the frame that is at `position` in `entry`."""
        where = f"{entry} (frame {position + 1})" if position else str(entry)
        if not self.entries:
            height, width = frame.shape[:2]
            self.recipe = Recipe(
                (height, width), frame.dtype.name, self.crop, size=self.size, colour=self._colour
            )
        if frame.dtype.name != self.recipe.source_type:
            raise InputError(
                f"Mixed types: {where} is {frame.dtype}, but {self.entries[0]} is "
                f"{self.recipe.source_type}, so they have no scale in common."
            )
        frame = self._cropped(frame, where)
        if frame.ndim == 3 and not self._colour:
            frame, self.recipe = greyed(frame), replace(self.recipe, luma=True)
        frame = np.ascontiguousarray(frame)
        self.extremes.append(finite_span(frame, where))
        self.entries.append(entry)
        self.fingerprints.append(hashlib.sha256(frame.data).digest()[:16])
        if self._peaks:
            self._brightest.append(_brightest_values(frame))
        self._keep(resized(frame, self.size) if self.size else frame)

    def _write(self, frame: Frames) -> None:
        self._places.append((self._file.seek(0, 2), frame.shape, frame.dtype))
        self._file.write(frame.tobytes())

    def read(self, row: int) -> Frames:
        offset, shape, dtype = self._places[row]
        frame = np.empty(shape, dtype)
        self._file.seek(offset)
        self._file.readinto(frame.data)
        return frame

    def span(self, rows: Sequence[int] | None = None) -> Range:
        """The least and the greatest value in some frames, or in all."""
        extremes = self.extremes if rows is None else [self.extremes[row] for row in rows]
        return min(low for low, _ in extremes), max(high for _, high in extremes)

    def peak(self, rows: Sequence[int] | None = None) -> float:
        """The greatest value in some speckle frames, or in all, a few hot pixels aside."""
        return _peak(np.array(self._brightest)[slice(None) if rows is None else list(rows)])

    def brightest(self) -> FileEntry:
        """Where the value farthest from zero is."""
        return self.entries[int(np.abs(self.extremes).max(axis=1).argmax())]

    def _cropped(self, frame: Frames, where: str) -> Frames:
        shape = frame.shape[:2]
        if shape != self.recipe.source_shape and not (self.crop or self.size):
            raise InputError(
                f"Mixed sizes: {where} is {spell_shape(shape)}, but {self.entries[0]} is "
                f"{spell_shape(self.recipe.source_shape)}. Every {self.noun} must have one size."
                f"{_FOR_ONE_SIZE.get(self.noun, '')}"
            )
        return cropped(frame, self.crop, where) if self.crop else frame


def cropped(frame: Frames, crop: Shape, where: str) -> Frames:
    shape = frame.shape[:2]
    top, left = ((have - want) // 2 for have, want in zip(shape, crop, strict=True))
    if min(top, left) < 0:
        raise InputError(
            f"Cannot crop {where} to {spell_shape(crop)}: it is only {spell_shape(shape)}."
        )
    return frame[top : top + crop[0], left : left + crop[1]]


def greyed(frame: Frames) -> Frames:
    # Rounding would merge levels: nine of blue into one of grey.
    return (frame @ LUMA).astype(np.float32)


def finite_span(frame: Frames, where: str) -> Range:
    low, high = float(frame.min()), float(frame.max())
    if not math.isfinite(high - low):
        cause = "NaN" if math.isnan(high) else "infinite values"
        raise InputError(f"Cannot use {where}: it holds {cause}.")
    return low, high


def peak_of(frame: Frames) -> float:
    """The greatest value in one frame, a few hot pixels aside."""
    return _peak(_brightest_values(frame)[None])


def _peak(values: Frames) -> float:
    ordinary = values[:, 0].max()
    return float(values[(values <= HOT_CONTRAST * ordinary) | (ordinary <= 0)].max())


def _brightest_values(frame: Frames) -> Frames:
    """The brightest value that is too common to be a fault's, then the brightest few."""
    if frame.ndim == 3:
        frame = reduce(np.maximum, np.moveaxis(frame, 2, 0))
    count = min(HOT_COUNT + int(HOT_SHARE * frame.size), frame.size // 16) + 1
    bright = frame > 0.75 * (highest := float(frame.max()))
    if np.count_nonzero(bright) >= count:
        columns, rows = (bright.mean(axis) > LINE_SHARE for axis in (0, 1))
        if max(columns.mean(), rows.mean()) <= LINE_SHARE:
            frame = frame[~rows][:, ~columns]
    values = frame.ravel()
    if len(frame) > count:  # Far quicker than a partition of the whole frame.
        values = values[values >= np.sort(frame.max(axis=1))[-count]]
    top = np.sort(values.astype(np.float32))[-count:]
    return np.append(top[np.r_[0, count - HOT_COUNT : count].clip(0)], np.float32(highest))


def resized(frame: Frames, size: Shape) -> Frames:
    if frame.ndim == 3:
        return np.dstack([resized(plane, size) for plane in np.moveaxis(frame, 2, 0)])
    # Shrinking averages, as a camera's binning does.
    shrinks = size[0] <= frame.shape[0] and size[1] <= frame.shape[1]
    resampling = Image.Resampling.BOX if shrinks else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(frame.astype(np.float32)).resize(size[::-1], resampling))
