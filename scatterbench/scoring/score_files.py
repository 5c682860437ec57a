"""Scores reconstructions that any tool made, by the benchmark's own metrics."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from scatterbench.data.catalog import load_registry
from scatterbench.data.imported import Range, Recipe
from scatterbench.data.importing import scaling
from scatterbench.data.importing.copies import Sketches
from scatterbench.data.importing.formats.layout import Layout, Size, as_shape
from scatterbench.data.importing.loading import Side, load_pairs
from scatterbench.data.importing.matching.pairing import match_entries
from scatterbench.data.importing.matching.patterns import FileSource, find_entries
from scatterbench.data.importing.reader import FileEntry, Reader, naming
from scatterbench.data.importing.splitting import find_objects
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import spell_shape
from scatterbench.data.pairs import Frames, as_float
from scatterbench.errors import InputError
from scatterbench.protocol.result import SetScores
from scatterbench.scoring.scores import build_set, score_frames

# A reconstruction meant for [0, 1] can stray this far. One that goes farther is on another scale.
STRAY = 8

Images = FileSource | ArrayLike


def score_pairs(
    reconstructions: Images,
    targets: Images,
    layouts: tuple[Layout, Layout],
    reconstruction_range: Range | None,
    target_range: Range | None,
    target_size: Size | None,
    invert_target: bool,
    colour: bool,
    skip_unpaired: bool,
    notes: list[str],
) -> SetScores:
    entries = (
        entries_of(reconstructions, "reconstructions", notes),
        entries_of(targets, "targets", notes),
    )
    matches = match_entries(*entries, "reconstruction", notes, skip_unpaired)
    with ExitStack() as opened:
        sides = [
            Side(
                opened.enter_context(Reader(layout, colour=colour)),
                opened.enter_context(Spool(noun, size=as_shape(size), colour=colour)),
            )
            for layout, noun, size in zip(
                layouts, ("reconstruction", "target"), (None, target_size), strict=True
            )
        ]
        pairs = load_pairs(matches, sides[0], sides[1])
        made, wanted = (side.spool for side in sides)
        if made.recipe.shape != wanted.recipe.shape:
            raise InputError(
                f"Mixed sizes: {made.entries[0]} is {spell_shape(made.recipe.shape)}, "
                f"but its target {wanted.entries[0]} is {spell_shape(wanted.recipe.shape)}."
            )
        wanted_recipe = scaling.target_recipe(wanted, None, target_range, invert_target)
        limits = reconstruction_range or range_of(made, wanted_recipe)
        if not target_range and limits != wanted_recipe.range:
            _check_target_scale(wanted, wanted_recipe)
        made_recipe = replace(made.recipe, range=limits)
        notes += [note for side in sides for note in side.reader.notes.values()]
        notes += [scaling.describe_recipe("Reconstructions", made_recipe)]
        notes += [scaling.describe_recipe("Targets", wanted_recipe)]
        notes += scaling.describe_clipping(made, made_recipe)
        notes += scaling.describe_clipping(wanted, wanted_recipe)

        def blocks() -> Iterable[tuple[Frames, Frames]]:
            return zip(
                scaling.scaled_blocks(made, [pair.input for pair in pairs], made_recipe),
                scaling.scaled_blocks(wanted, [pair.target for pair in pairs], wanted_recipe),
                strict=True,
            )

        if not reconstruction_range and not limits and made.span()[0] < -0.5:
            check_not_signed(made, blocks())
        scores = _score_blocks(blocks(), notes)
        sketches = Sketches()
        for row in range(len(wanted)):
            sketches.add(wanted.read(row))
        objects = find_objects(pairs, wanted, sketches)
    labels = {
        "object": np.array([objects[pair.name] for pair in pairs]),
        "name": np.array([pair.name for pair in pairs]),
    }
    return build_set(labels, scores)


def entries_of(source: Images, name: str, notes: list[str]) -> list[FileEntry]:
    if isinstance(source, str | os.PathLike):
        return find_entries(source, notes)
    with naming(name):
        return [FileEntry(Path(name), values=np.asarray(source))]


def _score_blocks(
    blocks: Iterable[tuple[Frames, Frames]], notes: list[str]
) -> dict[str, list[float]]:
    metrics = {m.name: m for m in load_registry().metrics if m.everywhere and m.per == "image"}
    scores: dict[str, list[float]] = {name: [] for name in metrics}
    for made, wanted in blocks:
        for name in list(scores):
            try:
                scores[name] += score_frames(metrics[name], made, wanted)
            except ValueError as error:  # Such as a window that is larger than the frames.
                del scores[name]
                size = spell_shape(made.shape[1:])
                notes.append(f"Left out {name}, which failed on these {size} frames: {error}")
    return scores


def range_of(made: Spool, targets: Recipe) -> Range | None:
    """The scale that reconstructions are on. It is never fitted to their own values."""
    kind, (low, high) = made.recipe.source_type, made.span()
    unit = kind == "float32" and max(-low, high) <= STRAY
    if targets.range and kind == targets.source_type:
        black, white = targets.range
        if unit and white > STRAY**2:
            return None
        margin = (white - black) * (STRAY if kind == "float32" else 0.5)
        either = targets.range != (0, 1) and high > 0 and scaling.in_unit_range((low, high))
        if black - margin <= low and high <= white + margin and not either:
            return targets.range
    elif unit:
        return None
    elif kind in scaling.IMAGE_TYPES:
        # An 8-bit image may well be dim. Otherwise, so few levels point to a mask or to 12 bits.
        suspect = 1 if kind == "uint8" else scaling.SLIVER * scaling.type_range(made.recipe)[1]
        if high == 0 or high > suspect:
            return None
    likely = targets.range or scaling.type_range(targets)
    if not likely[1] / STRAY <= high <= likely[1] * 2:
        likely = scaling.bit_range(high)
    raise scaling.unclear_scale(made, "so their scale is unclear", likely)


def check_not_signed(made: Spool, blocks: Iterable[tuple[Frames, Frames]]) -> None:
    """Values far below zero may be errors, unless reading -1 as black clearly fits the targets."""
    errors = np.zeros(4)
    for block, wanted in blocks:
        truth = as_float(wanted)
        readings = (block + 1) / 2, block, block.clip(0, 1), truth.mean()
        errors += [np.square(reading - truth).sum() for reading in readings]
    signed, plain, clipped, flat = errors
    if signed < min(plain / 4, clipped, flat):
        raise scaling.unclear_scale(made, "and fit the targets with -1 as black", scaling.SIGNED)


def _check_target_scale(wanted: Spool, recipe: Recipe) -> None:
    """The brightest target is a fair white only for reconstructions in the targets' own units."""
    if recipe.source_type != "float32" or recipe.range is None:
        return
    if recipe.range != (usual := scaling.bit_range(recipe.range[1])):
        usual = scaling.SIGNED if scaling.looks_signed(wanted.span()) else usual
        raise scaling.unclear_scale(wanted, "in other units than the reconstructions", usual)
