"""Decoded frames wait on disk until their split and their scale are known."""

import hashlib
import math
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from scatterbench.data.imported import Range, Recipe, Shape
from scatterbench.data.importing.limits import MAX_FRAME_PIXELS
from scatterbench.data.importing.reader import Entry
from scatterbench.data.importing.wording import spell_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError


class Spool(ExitStack):
    """One side's frames, cropped and resized but still in the source's units."""

    def __init__(
        self,
        noun: str,
        crop: Shape | None = None,
        size: Shape | None = None,
        scratch: Path | None = None,
    ) -> None:
        super().__init__()
        for shape in filter(None, (crop, size)):
            if min(shape) < 1 or math.prod(shape) > MAX_FRAME_PIXELS:
                raise InputError(f"A {noun} frame cannot be {spell_shape(shape)} pixels.")
        self.noun, self.crop, self.size = noun, crop, size
        self.entries: list[Entry] = []
        self.fingerprints: list[bytes] = []
        self.extremes: list[Range] = []
        self.recipe: Recipe
        self._file = self.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115

    def __len__(self) -> int:
        return len(self.entries)

    def append(self, frame: Frames, entry: Entry, position: int) -> None:
        """Add the frame that is at `position` in `entry`."""
        where = f"{entry} (frame {position + 1})" if position else str(entry)
        if not self.entries:
            height, width = frame.shape
            self.recipe = Recipe((height, width), frame.dtype.name, self.crop, size=self.size)
            self._source_type = frame.dtype
        self._check_like_the_first(frame, where)
        frame = np.ascontiguousarray(self._cropped(frame, where))
        low, high = float(frame.min()), float(frame.max())
        if not math.isfinite(high - low):
            cause = "NaN" if math.isnan(high) else "infinite values"
            raise InputError(f"Cannot use {where}: it holds {cause}.")
        self.entries.append(entry)
        self.extremes.append((low, high))
        self.fingerprints.append(hashlib.sha256(frame.data).digest()[:16])
        self._file.write((_resized(frame, self.size) if self.size else frame).data)

    def read(self, rows: Sequence[int]) -> Frames:
        dtype = np.float32 if self.size else self._source_type
        frames = np.empty((len(rows), *self.recipe.shape), dtype)
        for frame, row in zip(frames, rows, strict=True):
            self._file.seek(row * frame.nbytes)
            self._file.readinto(frame.data)
        return frames

    def span(self, rows: Sequence[int] | None = None) -> Range:
        """The least and the greatest value in some frames, or in all."""
        extremes = self.extremes if rows is None else [self.extremes[row] for row in rows]
        return min(low for low, _ in extremes), max(high for _, high in extremes)

    def brightest(self) -> Entry:
        """Where the value farthest from zero is."""
        return self.entries[int(np.abs(self.extremes).max(axis=1).argmax())]

    def _check_like_the_first(self, frame: Frames, where: str) -> None:
        if frame.shape != self.recipe.source_shape and not (self.crop or self.size):
            raise InputError(
                f"Mixed sizes: {where} is {spell_shape(frame.shape)}, but {self.entries[0]} is "
                f"{spell_shape(self.recipe.source_shape)}. Every {self.noun} must have one size."
            )
        if frame.dtype != self._source_type:
            raise InputError(
                f"Mixed types: {where} is {frame.dtype}, but {self.entries[0]} is "
                f"{self._source_type}, so they have no scale in common."
            )

    def _cropped(self, frame: Frames, where: str) -> Frames:
        if self.crop is None:
            return frame
        top, left = ((have - want) // 2 for have, want in zip(frame.shape, self.crop, strict=True))
        if min(top, left) < 0:
            raise InputError(
                f"Cannot crop {where} to {spell_shape(self.crop)}: "
                f"it is only {spell_shape(frame.shape)}."
            )
        return frame[top : top + self.crop[0], left : left + self.crop[1]]


def _resized(frame: Frames, size: Shape) -> Frames:
    # Shrinking averages, as a camera's binning does.
    shrinks = size[0] <= frame.shape[0] and size[1] <= frame.shape[1]
    resampling = Image.Resampling.BOX if shrinks else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(frame.astype(np.float32)).resize(size[::-1], resampling))
