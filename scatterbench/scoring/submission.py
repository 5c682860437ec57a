"""Finds, in what another tool saved, the reconstructions of each of a suite's sets."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from scatterbench.data.imported import Range, Recipe
from scatterbench.data.importing import scaling
from scatterbench.data.importing.formats import suffixes
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.formats.matlab import variable_name
from scatterbench.data.importing.loading import Side
from scatterbench.data.importing.matching.numbering import in_order
from scatterbench.data.importing.matching.patterns import natural_order
from scatterbench.data.importing.reader import FileEntry, Reader, naming
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import counted, some, spell_shape
from scatterbench.data.library import StoredSplit
from scatterbench.data.pairs import Frames, as_float
from scatterbench.errors import InputError
from scatterbench.scoring.score_files import Images, check_not_signed, entries_of, range_of

Submission = Images | Mapping[str, Images]


def find_sets(
    source: Submission, sets: Mapping[str, StoredSplit], notes: list[str]
) -> dict[str, list[FileEntry]]:
    """A set goes by its name, by that name as MATLAB spells it, or by its split's."""
    held, found = _named_parts(source), {}
    splits = [split.split for split in sets.values()]
    for name, split in sets.items():
        spellings = [name, *[split.split] * (splits.count(split.split) == 1)]
        wanted = [variable_name(spelling).lower() for spelling in spellings]
        keys = [
            key for spelling in wanted for key in held if variable_name(key).lower() == spelling
        ]
        if not keys and (len(sets) > 1 or isinstance(source, Mapping)):
            arrays = [key for key in held if "(" not in key]  # Not each cell of a label.
            raise InputError(
                f"There are no reconstructions of the set {name}. Give an array or a folder named "
                f"after each of: {', '.join(sets)}. Found: {some(arrays, 20) or 'none'}."
            )
        entries = entries_of(held[keys[0]] if keys else source, name, notes)  # type: ignore[arg-type]
        found[name] = _in_order(entries, split)
    return found


def _in_order(entries: list[FileEntry], split: StoredSplit) -> list[FileEntry]:
    """Files are named as an import's were, or else are numbered without gaps."""
    named = {entry.fields.get("id"): entry for entry in entries}
    objects = list(map(str, split.pairs().labels["object"]))
    names = [name.rpartition("/")[2] for name in objects]
    # Frames are stored by name. Objects out of that order are named after their copies elsewhere.
    own_names = any(listed == sorted(listed, key=natural_order) for listed in (names, objects))
    if split.spec.folder and own_names and len(names) == len(entries) == len(named.keys() & names):
        return [named[name] for name in names]
    return in_order(entries)


def read_set(
    name: str,
    entries: list[FileEntry],
    targets: Frames,
    layout: Layout,
    limits: Range | None,
    notes: list[str],
) -> Iterator[Frames]:
    """Blocks of float32 images on the targets' scale, in the order of the set's frames."""
    colour, shape = targets.ndim == 4, targets.shape[1:3]
    with (
        Reader(replace(layout, shape=layout.shape or shape), colour=colour) as reader,
        Spool("reconstruction", colour=colour) as made,
    ):
        rows = Side(reader, made).rows(entries)
        if (len(rows), made.recipe.shape) != (len(targets), shape):
            raise InputError(
                f"The set {name} has {counted(len(targets), 'target')} of {spell_shape(shape)} in "
                f"this preset, but {some(entries)} gave {counted(len(rows), 'image')} of "
                f"{spell_shape(made.recipe.shape)}."
            )
        recipe = replace(made.recipe, range=limits or range_of(made, Recipe(shape, "float32")))
        notes += [*reader.notes.values(), scaling.describe_recipe(f"Set {name}", recipe)]

        def blocks() -> Iterator[tuple[Frames, Frames]]:
            start = 0
            for block in scaling.scaled_blocks(made, rows, recipe):
                yield as_float(block), as_float(targets[start : (start := start + len(block))])

        if not recipe.range and made.span()[0] < -0.5:
            check_not_signed(made, blocks())
        _check_not_transposed(name, *next(blocks()))
        yield from (block for block, _ in blocks())


def _named_parts(source: Submission) -> Mapping[str, Images]:
    if isinstance(source, Mapping):
        return source
    if not isinstance(source, str | os.PathLike):
        return {}
    if (path := Path(source)).is_dir():
        parts = sorted(part for part in path.iterdir() if not part.name.startswith("."))
        return {part.name if part.is_dir() else part.stem: part for part in parts}
    if path.suffix.lower() not in suffixes.KEYED:
        return {}
    with naming(FileEntry(path)), Reader(Layout("")) as reader:
        return {key: f"{path}:{key}" for key in reader.container(path).keys()}  # noqa: SIM118


def _check_not_transposed(name: str, images: Frames, targets: Frames) -> None:
    """Square images keep their shape on the way through a tool that stores columns first."""
    if images.shape[1] == images.shape[2]:
        versions = (images, images.swapaxes(1, 2))
        plain, turned = (np.square(version.clip(0, 1) - targets).mean() for version in versions)
        if turned < min(plain / 2, targets.var()):
            raise InputError(
                f"The reconstructions of {name} fit the targets far better with rows and columns "
                "swapped. Transpose them, or name their axes, as in --reconstruction-axes NWH."
            )
