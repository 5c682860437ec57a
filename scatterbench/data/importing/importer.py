"""Imports files as a dataset, which is then a suite for every method."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Protocol

from scatterbench.data.calibration import Calibration, write_calibration
from scatterbench.data.imported import SHEET_FILE, Half, Imported, Range, Recipe
from scatterbench.data.importing import scaling, splitting
from scatterbench.data.importing.bundles import unpack_bundle
from scatterbench.data.importing.calibrating.source import read_medium
from scatterbench.data.importing.copies import Sketches
from scatterbench.data.importing.formats.layout import Layout, Size, as_shape
from scatterbench.data.importing.loading import Pair, Progress
from scatterbench.data.importing.matching.pairing import Match
from scatterbench.data.importing.matching.patterns import FileSource, plain_name
from scatterbench.data.importing.own_files import OwnFiles, find_matches
from scatterbench.data.importing.passes import Passes
from scatterbench.data.importing.reader import Reader
from scatterbench.data.importing.recipes.reading import PublicImport
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.store import StackWriter, staging
from scatterbench.data.importing.wording import counted, some
from scatterbench.data.pairs import Labels, Pairs, finish_split, read_pairs
from scatterbench.data.viewing import draw_splits
from scatterbench.errors import InputError, unknown
from scatterbench.plugin.registry import Registry


class Importable(Protocol):
    """All in which a lab's own files and a public set differ."""

    @property
    def matches(self) -> Sequence[Match]:
        """The files, paired."""

    @property
    def colour(self) -> bool:
        """Whether frames are stored as RGB."""

    @property
    def if_grey(self) -> str:
        """The end of the refusal of grey frames, where colour was expected."""

    def reader(self, layout: Layout, scratch: Path) -> Reader:
        """For the files of one side."""

    def recipes(self, train: Sequence[Pair], speckles: Spool, targets: Spool) -> list[Recipe]:
        """How the speckle is stored, and how the targets are."""

    def advice(self, speckle: Recipe, target: Recipe) -> list[str]:
        """Notes on flags that would suit these frames."""

    def labels(self, pairs: Sequence[Pair], speckles: Spool, objects: Mapping[str, str]) -> Labels:
        """Of one split. `objects` is what `find_objects` returns."""

    def calibrate(self, train: Pairs, recipe: Recipe) -> Calibration | None:
        """The medium, fitted to the training pairs, whose speckle has that recipe."""

    def credited(self, imported: Imported) -> Imported:
        """The description, with any licence, citation and public name."""


def import_dataset(
    name: str,
    speckle: FileSource | None = None,
    target: FileSource | None = None,
    *,
    side_by_side: FileSource | None = None,
    speckle_half: Half = "left",
    manifest: FileSource | None = None,
    bundle: str | Path | None = None,
    recipe: str | None = None,
    from_: str | Path | None = None,
    colour: bool = False,
    psf: FileSource | None = None,
    matrix: FileSource | None = None,
    unseen: str | Collection[str | int | float] = (),
    sequences: bool = False,
    split_names: Mapping[str, str] | None = None,
    seed: int = 0,
    speckle_crop: Size | None = None,
    speckle_size: Size | None = None,
    target_size: Size | None = None,
    speckle_range: Range | None = None,
    target_range: Range | None = None,
    invert_target: bool = False,
    speckle_axes: str | None = None,
    target_axes: str | None = None,
    speckle_shape: Size | None = None,
    target_shape: Size | None = None,
    skip_unpaired: bool = False,
    keep_seen_objects: bool = False,
    simulated: bool = False,
    rank_by: str = "psnr",
    replace: bool = False,
    progress: Progress = lambda done, total: None,
) -> Imported:
    """Make a dataset, and a suite of the same name, from your own files.

    Give `speckle` with `target`, or `side_by_side`, or `manifest`, or `bundle`, or `recipe` with
    `from_`. The files are only read, and on any error nothing is stored. docs/files.md says how
    they are paired and read, and docs/own-data.md how they are split and scaled. A size is one
    number or (height, width).

    Args:
        name: The name of the dataset and its suite.
        speckle: The camera's frames: a folder, a file, or a pattern whose fields `{id}`,
            `{split}`, `{condition}` and `{frame}` pair the files. Add `:KEY` for one array.
        target: What should be reconstructed, named in the same way.
        side_by_side: Images that hold the speckle and the target as two halves.
        speckle_half: Where the speckle is in those: "left" or "right".
        manifest: A CSV file with the columns `speckle` and `target`.
        bundle: A .zip file from `export_dataset`. It is taken as it is, with no other option.
        recipe: A public set: "fog-chamber", "turbid-water" or "diffusercam". It is split and
            prepared as its authors did, with no other option (docs/public-sets.md).
        from_: The folder that holds your download of that set.
        colour: Keep red, green and blue, and repeat any grey frame in all three. By default every
            frame is turned grey.
        psf: The medium's point spread function, as an image at the frames' pixel pitch, or several.
        matrix: Its transmission matrix, camera pixels × target pixels (docs/calibration.md).
        unseen: Conditions to keep out of training. They are scored as the set "unseen".
        sequences: Whether the frames of each stack run in time.
        split_names: Maps your names for splits to "train", "val", "test", "unseen" or "skip".
        seed: Chooses the objects of the splits that the files do not give.
        speckle_crop: Keep a centre of this size, which keeps the speckle's grain.
        speckle_size: Resize the speckle, after any crop. This blurs its grain.
        target_size: Resize the targets.
        speckle_range: The values of black and white, such as (0, 4095) for 12 bits.
        target_range: The same, for the targets.
        invert_target: True for dark objects on white.
        speckle_axes: A letter for each axis of an array, such as "HWN": N frames, H rows,
            W columns, C colours, P flattened pixels.
        target_axes: The same, for the targets.
        speckle_shape: The size of a frame in an array, flattened or not.
        target_shape: The same, for the targets.
        skip_unpaired: Leave out files that have no partner, which are otherwise an error.
        keep_seen_objects: Train on objects that are also tested, if only the medium changes.
        simulated: True if the data were not measured. Boards say which.
        rank_by: The metric that ranks the suite's rows.
        replace: Whether to replace an earlier import of this name.
        progress: Called as `progress(done, total)` while the files are read.

    Returns:
        A description of the import. Read its `notes`, which say what was found and done.

    Example:
        ```python
        rng = np.random.default_rng(0)
        np.savez("lab.npz", camera=rng.random((40, 32, 32)), shown=rng.random((40, 16, 16)))
        imported = sb.import_dataset("lab", speckle="lab.npz:camera", target="lab.npz:shown")
        print(imported.notes)
        ```
    """
    given = locals().copy()
    installed = Registry()
    installed.add_installed()
    if bundle is not None:
        _require_only(given, "bundle")
        with staging(name, replace, installed) as folder:
            return _finish(unpack_bundle(Path(bundle), folder, name), folder)
    rankable = [m.name for m in installed.metrics if m.everywhere and m.per == "image"]
    if rank_by not in rankable:
        raise unknown("metric to rank by", rank_by, rankable)
    scaling.check_range(speckle_range, "--speckle-range")
    scaling.check_range(target_range, "--target-range")
    held_out = {plain_name(str(c)) for c in ([unseen] if isinstance(unseen, str) else unseen)}
    notes: list[str] = []
    if colour and matrix is not None:
        raise InputError("A transmission matrix holds for one wavelength: leave out --colour.")
    source: Importable
    with staging(name, replace, installed) as folder, ExitStack() as opened:
        if recipe is None and from_ is None:
            named = speckle, target, side_by_side, manifest
            medium = read_medium(psf, matrix, notes)
            matches = find_matches(named, split_names or {}, skip_unpaired, notes)
            source = OwnFiles(medium, matches, colour, speckle_range, target_range, invert_target)
        else:
            _require_only(given, "recipe", "from_")
            source = PublicImport.of(recipe, from_, notes)
        splitting.check_unseen(source.matches, held_out)

        layouts = (
            Layout("--speckle-", speckle_axes, as_shape(speckle_shape), stacked=True),
            Layout("--target-", target_axes, as_shape(target_shape), stacked=True),
        )
        readers = [opened.enter_context(source.reader(layout, folder)) for layout in layouts]
        spool = partial(Spool, colour=source.colour)
        new_spools = (
            partial(spool, "speckle", as_shape(speckle_crop), as_shape(speckle_size)),
            partial(spool, "target", None, as_shape(target_size)),
        )
        half = None if side_by_side is None else speckle_half
        passes = Passes(source.matches, readers, new_spools, half, sequences, progress)

        speckle_sketches, target_sketches = Sketches(thumbnails=False), Sketches()
        # Otherwise a copied frame goes with its object, and need not be recognised.
        sketch_speckle = speckle_sketches.add if keep_seen_objects else lambda frame: None
        pairs, (speckles, targets) = passes.survey(sketch_speckle, target_sketches.add)
        notes += dict.fromkeys(note for reader in readers for note in reader.notes.values())
        if source.colour and not any(reader.saw_colour for reader in readers):
            raise InputError(f"Every frame is grey, {source.if_grey}.")
        if targets.recipe.luma:
            notes.append("To keep the colours, add --colour.")
        objects = splitting.find_objects(pairs, targets, target_sketches, speckles)
        notes.append(_describe_pairs(pairs, objects))
        frames = speckles.fingerprints
        if keep_seen_objects:
            frames = splitting.find_frames(pairs, speckles, objects, speckle_sketches)
        splitter = splitting.Splitter(speckles, frames, objects, seed, keep_seen_objects, notes)
        splits = splitter.split(pairs, held_out)

        recipes = source.recipes(splits["train"], speckles, targets)
        notes += map(scaling.describe_recipe, ("Speckle", "Targets"), recipes)
        notes += scaling.describe_clipping(targets, recipes[1]) + source.advice(*recipes)
        with (
            StackWriter(folder, splits, "speckle", recipes[0]) as speckle_writer,
            StackWriter(folder, splits, "target", recipes[1]) as target_writer,
        ):
            passes.store(speckle_writer.write, target_writer.write)
        metadata = {
            split: finish_split(folder / split, source.labels(members, speckles, objects))
            for split, members in splits.items()
        }
        if fitted := source.calibrate(read_pairs(folder / "train"), recipes[0]):
            write_calibration(folder / "train", fitted)

        imported = Imported(
            name=name,
            origin="simulated" if simulated else "measured",
            rank_by=rank_by,
            speckle=recipes[0],
            target=recipes[1],
            speckle_half=half,
            speckle_axes=speckle_axes,
            splits=metadata,
            notes=tuple(notes),
        )
        return _finish(source.credited(imported), folder)


def _finish(imported: Imported, folder: Path) -> Imported:
    stored = {split: read_pairs(folder / split) for split in imported.splits}
    draw_splits(folder / SHEET_FILE, imported.name, imported.origin, stored)
    imported.save(folder)
    return imported


def _require_only(arguments: Mapping[str, object], *allowed: str) -> None:
    """Refuse a flag that would be ignored."""
    for name, parameter in inspect.signature(import_dataset).parameters.items():
        value, always = arguments[name], ("name", "replace", "progress")
        if name not in (*allowed, *always) and (value or None) != (parameter.default or None):
            flag = name.rstrip("_").replace("_", "-")
            raise InputError(f"--{allowed[0]} settles everything, so leave out --{flag}.")


def _describe_pairs(pairs: Sequence[Pair], objects: Mapping[str, str]) -> str:
    found = f"Found {counted(len(pairs), 'pair')} of {counted(len({*objects.values()}), 'object')}"
    if starts := sum(pair.frame == 0 for pair in pairs):
        found += f", in {counted(starts, 'sequence')}"
    if conditions := dict.fromkeys(p.condition for p in pairs if p.condition is not None):
        found += f", under the conditions {some(conditions, 10)}"
    return f"{found}."
