"""Prepares new frames by the importer's own steps, and refuses those on another scale."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import model_validator

from scatterbench.data.imported import Half, Range, Recipe
from scatterbench.data.importing import scaling, spool
from scatterbench.data.importing.formats.limits import MAX_FRAME_PIXELS, UnusableError
from scatterbench.data.importing.loading import halves
from scatterbench.data.importing.reader import plain_frame
from scatterbench.data.importing.wording import spell_shape
from scatterbench.data.pairs import RGB, Frames, as_float
from scatterbench.errors import InputError
from scatterbench.protocol.result import Record

if TYPE_CHECKING:
    from scatterbench.data.importing.recipes.public_set import PublicSet

# Frames of another type that are this much dimmer than the scale may have fewer bits.
DIMMEST = 16
# A slip of four bits is a factor of 16, less what new frames differ from the training frames by.
SLIP = 12
# A frame may have this much less light than the dimmest in training, whatever the others had.
DIMMER = 2
SOURCE_TYPES = ("float32", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)))
_REMEDY = "Give the values of black and white with --speckle-range LOW:HIGH (speckle_range)."
_IF_CENTRED = " If it has the same centre and pixel size, `reconstruct --centred` crops it alike."


class Preprocessing(Record):
    """How the training speckle was read and prepared.

    `levels` are the least and the greatest `level_of` a training frame. If the steps are not
    `known`, `recipe` describes a prepared frame, and a camera's counts cannot be scaled.
    """

    recipe: Recipe
    half: Half | None = None
    axes: str | None = None
    tables_applied: bool = False
    levels: Range | None = None
    known: bool = True

    @model_validator(mode="after")
    def _possible(self) -> "Preprocessing":
        recipe = self.recipe
        for shape in filter(None, (recipe.source_shape, recipe.crop, recipe.size)):
            if min(shape) < 1 or math.prod(shape) > MAX_FRAME_PIXELS:
                raise ValueError(f"a frame cannot be {spell_shape(shape)} pixels")
        low, high = recipe.range or (0, 1)
        if recipe.source_type not in SOURCE_TYPES or not low < high:
            raise ValueError("its frames have no type or no scale")
        return self

    def __str__(self) -> str:
        steps = scaling.describe_recipe("Speckle", self.recipe)
        if name := self.recipe.public_set:
            return f"Prepared as {name}: {_public_set(name).steps}. {steps}"
        return steps if self.known else f"{steps} How it was prepared is not known."

    def frames_in(self, given: object) -> tuple[Frames, bool]:
        """A camera's frame or frames as a stack, and whether it was one already."""
        height, width = self.recipe.source_shape
        sizes = ((height, width), (height, 2 * width) if self.half else None, self.recipe.crop)
        if isinstance(given, np.ndarray) and given.dtype.kind in "buif":
            for stacked in (False, True):
                shape = given.shape[stacked:]
                # A public set's own steps know which sizes they take.
                fits = len(shape) == 3 if self.recipe.public_set else shape[:2] in sizes
                if fits and shape[2:] in ((), (1,), (3,), (4,)):
                    return given if stacked else given[None], stacked
        found = type(given).__name__
        if isinstance(given, np.ndarray):
            found = f"{spell_shape(given.shape)} {given.dtype}"
        size = spell_shape((height, width, *[RGB] * self.recipe.colour))
        raise InputError(
            f"Expected a NumPy frame of {size} {self.recipe.source_type}, or a stack N×{size}, "
            f"but got {found}."
        )

    def prepare(self, frame: Frames, given: Range | None, where: str) -> Frames:
        """One of `frames_in` as the method takes it. Its scale is checked unless it is `given`."""
        recipe = self.recipe
        try:
            if recipe.public_set:
                frame = _public_set(recipe.public_set).prepare(self._plain(frame)[None])
            frame = self.speckle_in(frame, where)
            frame = self._plain(spool.cropped(frame, recipe.crop, where) if recipe.crop else frame)
        except UnusableError as error:
            raise InputError(f"Cannot use {where}: {error}.") from None
        kind, luma = frame.dtype.name, frame.ndim == 3 and not recipe.colour
        frame = spool.greyed(frame) if luma else frame
        low, high = spool.finite_span(frame, where)
        try:
            scale = given or self.scale(kind, low, high, where)
        except InputError:  # Hot pixels are looked for only now, which spares most frames the time.
            scale = self.scale(kind, low, spool.peak_of(frame), where)
        frame = spool.resized(frame, recipe.size) if recipe.size else frame
        recipe = replace(recipe, source_type=kind, range=scale, luma=luma)
        frame = as_float(scaling.scaled(frame, recipe))
        if not given and high:
            self.check_level(level_of(frame), where)
        return frame

    def _plain(self, frame: Frames) -> Frames:
        frame = plain_frame(frame)
        return np.dstack([frame] * RGB) if self.recipe.colour and frame.ndim == 2 else frame

    def speckle_in(self, frame: Frames, where: object, centred: bool = False) -> Frames:
        """A frame's speckle. Another size may mean binning or another part of the sensor."""
        (height, width), crop, shape = self.recipe.source_shape, self.recipe.crop, frame.shape[:2]
        if self.half and shape == (height, 2 * width):
            return halves(frame, where, self.half)[0]
        croppable = crop and not self.half
        if shape in ((height, width), crop) or (centred and croppable):
            return frame
        raise InputError(
            f"{where} is {spell_shape(shape)}, but the weights were trained on speckle of "
            f"{spell_shape((height, width))}.{_IF_CENTRED if croppable else ''}"
        )

    def scale(self, kind: str, low: float, high: float, where: object) -> Range | None:
        """The training frames' scale, if frames of this type and span can be on it."""
        trained_on = self.recipe
        kinds = {kind, trained_on.source_type}
        fractions = kind == "float32" and max(-low, high) <= scaling.MISMATCH
        if not (self.known or fractions):
            raise InputError(
                f"{where} is {kind} and reaches {high:g}, but this model does not say how its "
                f"frames were scaled, so it takes floats from 0 to 1. {_REMEDY} Or export it again."
            )
        # Floats in [0, 1] and whole-range images share a scale, but 8 and 16 bits may not.
        images = kind in scaling.IMAGE_TYPES and "float32" in kinds
        if not trained_on.range and (fractions or images):
            return None
        black, white = limits = trained_on.range or scaling.type_range(trained_on)
        reach = max(black - low, high - black) / (white - black)
        same_units = len(kinds) == 1 or ("float32" in kinds and reach > 1 / DIMMEST)
        scaled_already = fractions and high > 0 and white > 2 * scaling.MISMATCH
        if not same_units or scaled_already or reach > scaling.MISMATCH:
            raise InputError(
                f"{where} is {kind} and reaches {high:g}, but the training speckle was "
                f"{trained_on.source_type} on a scale of {black:g} to {white:g}. {_REMEDY}"
            )
        return trained_on.range if len(kinds) == 1 else limits

    def check_level(self, level: float, where: object) -> None:
        """Refuse light that is unlike any in training, and that four bits would explain."""
        if not self.levels or not level:
            return
        black, white = self.recipe.range or scaling.type_range(self.recipe)
        # In the camera's units, where a slip of bits is a factor.
        found, least, most = (black + share * (white - black) for share in (level, *self.levels))
        dim = found < min(least / DIMMER, most / SLIP)
        if least > 0 and (dim or found > max(most * scaling.MISMATCH, least * SLIP)):
            raise InputError(
                f"{where} is too {'dim' if dim else 'bright'}: on the training speckle's scale of "
                f"{black:g} to {white:g} its mean is {found:.3g}, and theirs ran from {least:.3g} "
                f"to {most:.3g}. Check the camera's bit depth and exposure. {_REMEDY}"
            )


def _public_set(name: str) -> "PublicSet":
    from scatterbench.data.importing.recipes.reading import public_set

    return public_set(name)


def level_of(frame: Frames) -> float:
    """The mean of a stored frame, on the scale that methods see."""
    return float(as_float(frame).sum()) / frame.size
