"""One scale for a whole set of frames, never one for each frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scatterbench.data.imported import Range, Recipe
from scatterbench.data.importing.formats.limits import BLOCK_BYTES
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import counted, spell_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError

IMAGE_TYPES = ("uint8", "uint16")
# Values that span at most this share of a range would gain 12 dB of PSNR or more for nothing.
SLIVER = 1 / 4
# How far rounding can take floats that are meant to lie in [0, 1].
ROUNDING = 1e-3
# The range that networks with a tanh, and their loaders, put images on.
SIGNED = (-1, 1)
# Frames this many times brighter than every training frame are on another scale.
MISMATCH = 4


def spell_range(limits: Range) -> str:
    return f"{limits[0]:.9g}:{limits[1]:.9g}"


def check_range(limits: Range | None, flag: str) -> None:
    if limits and not (limits[0] < limits[1] and math.isfinite(limits[1] - limits[0])):
        raise InputError(f"{flag} must run from low to high, not {spell_range(limits)}.")


def unclear_scale(spool: Spool, doubt: str, likely: Range) -> InputError:
    """The refusal of frames whose black and white only their owner knows."""
    (low, high), entry = spool.span(), spool.brightest()
    example = f", such as {entry}," if entry.values is None else ""
    return InputError(
        f"The {spool.noun}s{example} are {spool.recipe.source_type} from {low:g} to {high:g}, "
        f"{doubt}. Add --{spool.noun}-range {spell_range(likely)} if those are black and white, "
        "or give the true range."
    )


def bit_range(high: float) -> Range:
    """The range of the usual bit depth that just holds a value."""
    tops = (2**bits - 1 for bits in (1, 8, 10, 12, 14, 16))
    return 0, next((top for top in tops if high <= top), high)


def type_range(recipe: Recipe) -> Range:
    return (0, 1) if recipe.source_type == "float32" else (0, np.iinfo(recipe.source_type).max)


def in_unit_range(span: Range) -> bool:
    return span[0] >= -ROUNDING and span[1] <= 1 + ROUNDING


def looks_signed(span: Range) -> bool:
    return -1 - ROUNDING <= span[0] < -0.5 and span[1] <= 1 + ROUNDING


def speckle_recipe(spool: Spool, training: Sequence[int], given: Range | None) -> Recipe:
    """A scale that the training frames fill, whatever the exposure and the camera's bit depth."""
    recipe = replace(spool.recipe, range=given)
    if given:
        return recipe
    low, peak = spool.span(training)[0], spool.peak(training)
    limits = None if recipe.source_type in IMAGE_TYPES else _measured_range(spool, training, peak)
    if recipe.source_type != "float32" and low >= 0 and peak > 0:
        bits = int(peak).bit_length()
        # Under 8 bits, 2**bits - 1 would be a visibly different scale for each exposure.
        limits = 0, 2**bits - 1 if bits >= 8 else 255 / 2 ** (8 - bits)
    elif limits is None and 0 < peak <= 1 / 2:
        limits = 0, 2.0 ** math.ceil(math.log2(peak))
    stays = recipe.source_type in IMAGE_TYPES and limits == type_range(recipe)
    return recipe if stays else replace(recipe, range=limits)


def target_recipe(
    spool: Spool, training: Sequence[int] | None, given: Range | None, invert: bool
) -> Recipe:
    recipe = replace(spool.recipe, range=given, invert=invert)
    if given == (0, 1) and looks_signed(spool.span()):
        raise unclear_scale(spool, "so 0:1 would cut off their darker half", SIGNED)
    if given:
        return recipe
    if recipe.source_type == "float32":
        low, high = spool.span(training)
        limits = _measured_range(spool, training, high)
        if limits and 0 < high - low <= SLIVER * (limits[1] - limits[0]):
            limits = low, high
        return replace(recipe, range=limits)
    (low, high), whole = spool.span(), type_range(recipe)
    if low < 0 or high - low <= SLIVER * whole[1]:
        likely = bit_range(high)
        if low < 0 or (likely == whole and low < high):
            likely = low, max(high, low + 1)
        raise unclear_scale(spool, "so narrow a range that it would inflate PSNR", likely)
    return recipe if recipe.source_type in IMAGE_TYPES else replace(recipe, range=whole)


def describe_recipe(side: str, recipe: Recipe) -> str:
    steps = [f"{spell_shape(recipe.source_shape)} {recipe.source_type}{' RGB' * recipe.colour}"]
    if recipe.crop:
        steps.append(f"cropped to the central {spell_shape(recipe.crop)}")
    if recipe.size:
        steps.append(f"resized to {spell_shape(recipe.size)}")
    low, high = recipe.range or type_range(recipe)
    scale = "not rescaled" if (low, high) == (0, 1) else f"{low:g} to {high:g} taken as 0 to 1"
    return f"{side}: {', '.join(steps)}, {scale}{', inverted' * recipe.invert}."


def describe_clipping(spool: Spool, recipe: Recipe) -> list[str]:
    low, high = recipe.range or type_range(recipe)
    slack = ROUNDING * (high - low)
    clipped = sum(a < low - slack or b > high + slack for a, b in spool.extremes)
    least, most = spool.span()
    note = (
        f"Clipped {counted(clipped, spool.noun)} at {low:g} and {high:g}: "
        f"the values run from {least:g} to {most:g}."
    )
    return [note] if clipped else []


def stored_type(recipe: Recipe) -> np.dtype[Any]:
    touched = recipe.range or recipe.size or recipe.luma or recipe.source_type not in IMAGE_TYPES
    return np.dtype(np.float32 if touched else recipe.source_type)


def scaled(frames: Frames, recipe: Recipe, clip: bool = False) -> Frames:
    """Frames in the source's units, as they are stored."""
    if stored_type(recipe).kind == "u":
        return ~frames if recipe.invert else frames
    low, high = recipe.range or type_range(recipe)
    frames = frames.astype(np.float32)
    frames -= np.float32(low)
    frames /= np.float32(high - low)
    if clip:
        frames.clip(0, 1, out=frames)
    return 1 - frames if recipe.invert else frames


def scaled_blocks(spool: Spool, rows: Sequence[int], recipe: Recipe) -> Iterator[Frames]:
    """Spooled frames as they are stored, a block at a time."""
    step = max(1, BLOCK_BYTES // (8 * math.prod(recipe.stored_shape)))
    for start in range(0, len(rows), step):
        yield scaled(np.stack([*map(spool.read, rows[start : start + step])]), recipe)


def _measured_range(spool: Spool, training: Sequence[int] | None, high: float) -> Range | None:
    """None for floats in [0, 1]. Zero stays zero, so that intensities stay in proportion."""
    low = spool.span(training)[0]
    stays = in_unit_range((low, high)) and spool.recipe.source_type == "float32"
    limits = (0.0, 1.0) if stays or low == high == 0 else (min(low, 0.0), max(high, 0.0))
    least, most = spool.span()
    reach = max(-least, spool.peak() if spool.noun == "speckle" else most)
    if reach > MISMATCH * max(map(abs, limits)):
        raise InputError(
            f"{spool.brightest()} is on another scale than the training frames: they run from "
            f"{low:g} to {high:g}, and it reaches {max(spool.span(), key=abs):g}. Save all on "
            f"one scale, or add --{spool.noun}-range {spell_range(limits)} if they are."
        )
    return None if stays else limits
