"""Imports a lab's files as a dataset, which is then a suite for every method."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from scatterbench.data.calibration import Calibration, write_calibration
from scatterbench.data.imported import SHEET_FILE, Half, Imported, Range, Recipe, Shape
from scatterbench.data.importing import scaling, splitting
from scatterbench.data.importing.bundles import unpack_bundle
from scatterbench.data.importing.calibrating.source import read_medium
from scatterbench.data.importing.copies import Sketches
from scatterbench.data.importing.formats.layout import Layout, Size, as_shape
from scatterbench.data.importing.loading import Pair, Progress, Side, halves, load_pairs
from scatterbench.data.importing.matching import pairing
from scatterbench.data.importing.matching.manifest import read_manifest
from scatterbench.data.importing.matching.pairing import Match, match_entries
from scatterbench.data.importing.matching.patterns import FileSource, find_entries, plain_name
from scatterbench.data.importing.reader import FileEntry, Reader
from scatterbench.data.importing.recipes.reading import PublicImport, PublicReader
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.store import StackWriter, staging
from scatterbench.data.importing.wording import counted, some
from scatterbench.data.pairs import Frames, Labels, Pairs, finish_split, read_pairs
from scatterbench.data.viewing import draw_splits
from scatterbench.errors import InputError, unknown
from scatterbench.plugin.registry import Registry

# The presets are sized for frames of this side. Up to a few times the work needs no remark.
USUAL_SIDE, NOTABLE_WORK = 64, 4

Keep = Callable[[Frames], None]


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
    calibrate: Callable[[Pairs, Recipe], Calibration | None] | None
    if recipe is None and from_ is None:
        public, calibrate = None, read_medium(psf, matrix, notes)
    else:
        _require_only(given, "recipe", "from_")
        public = PublicImport.of(recipe, from_, notes)
        colour, calibrate = True, public.calibrate

    with staging(name, replace, installed) as folder, ExitStack() as opened:
        sources = speckle, target, side_by_side, manifest
        reader: Callable[[Layout, Path], Reader]
        if public:
            matches, reader = public.download.matches, partial(PublicReader, public.public.name)
        else:
            matches = _find_matches(sources, split_names or {}, skip_unpaired, notes)
            reader = partial(Reader, colour=colour)
        splitting.check_unseen(matches, held_out)

        layouts = (
            Layout("--speckle-", speckle_axes, as_shape(speckle_shape), stacked=True),
            Layout("--target-", target_axes, as_shape(target_shape), stacked=True),
        )
        first, second = (opened.enter_context(reader(layout, folder)) for layout in layouts)

        def read(lap: int, speckle_to: Keep, target_to: Keep) -> tuple[list[Pair], Spool, Spool]:
            """The sources are read twice, to survey and to store, so no frame waits on disk."""
            speckles = Spool(
                "speckle", as_shape(speckle_crop), as_shape(speckle_size), speckle_to, colour
            )
            targets = Spool("target", None, as_shape(target_size), target_to, colour)
            sides = Side(first, speckles), Side(second, targets)
            if side_by_side is not None:
                cut = partial(halves, speckle_half=speckle_half)
                sides = (Side(first, speckles, targets, cut=cut),) * 2
            pairs = load_pairs(
                matches, *sides, sequences, lambda i, n: progress(lap * n + i, 2 * n)
            )
            return pairs, speckles, targets

        speckle_sketches, target_sketches = Sketches(thumbnails=False), Sketches()
        # Otherwise a copied frame goes with its object, and need not be recognised.
        sketch_speckle = speckle_sketches.add if keep_seen_objects else lambda frame: None
        pairs, speckles, targets = read(0, sketch_speckle, target_sketches.add)
        notes += dict.fromkeys([*first.notes.values(), *second.notes.values()])
        if colour and not (first.saw_colour or second.saw_colour):
            advice = f"but {recipe} is in colour" if public else "so leave out --colour"
            raise InputError(f"Every frame is grey, {advice}.")
        if targets.recipe.luma:
            notes.append("To keep the colours, add --colour.")
        objects = splitting.find_objects(pairs, targets, target_sketches, speckles)
        notes.append(_describe_pairs(pairs, objects))
        frames = speckles.fingerprints
        if keep_seen_objects:
            frames = splitting.find_frames(pairs, speckles, objects, speckle_sketches)
        splitter = splitting.Splitter(speckles, frames, objects, seed, keep_seen_objects, notes)
        splits = splitter.split(pairs, held_out)

        if public:
            recipes = public.as_prepared(speckles), public.as_prepared(targets)
            labels = {s: public.labels(splits[s], speckles) for s in splits}
        else:
            inputs, wanted = ([p.row(s) for p in splits["train"]] for s in ("speckle", "target"))
            recipes = (
                scaling.speckle_recipe(speckles, inputs, speckle_range),
                scaling.target_recipe(targets, wanted, target_range, invert_target),
            )
            labels = {s: _labels(splits[s], objects) for s in splits}
        notes += map(scaling.describe_recipe, ("Speckle", "Targets"), recipes)
        notes += scaling.describe_clipping(targets, recipes[1])
        notes += [] if public else _describe_work(recipes[0].shape, recipes[1].shape)
        with (
            StackWriter(folder, splits, "speckle", recipes[0]) as speckle_writer,
            StackWriter(folder, splits, "target", recipes[1]) as target_writer,
        ):
            again = read(1, speckle_writer.write, target_writer.write)[1:]
        if [spool.fingerprints for spool in again] != [speckles.fingerprints, targets.fingerprints]:
            raise InputError("The files changed during the import. Import them once they are done.")
        metadata = {s: finish_split(folder / s, labels[s]) for s in splits}
        if calibrate and (fitted := calibrate(read_pairs(folder / "train"), recipes[0])):
            write_calibration(folder / "train", fitted)

        imported = Imported(
            name=name,
            origin="simulated" if simulated else "measured",
            rank_by=rank_by,
            speckle=recipes[0],
            target=recipes[1],
            speckle_half=None if side_by_side is None else speckle_half,
            speckle_axes=speckle_axes,
            splits=metadata,
            notes=tuple(notes),
        )
        return _finish(public.credited(imported) if public else imported, folder)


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


def _find_matches(
    sources: Sequence[FileSource | None], names: Mapping[str, str], skip: bool, notes: list[str]
) -> list[Match]:
    """`sources` are the speckle, the target, the side-by-side images and the manifest."""

    def entries(source: FileSource) -> list[FileEntry]:
        return splitting.name_splits(find_entries(source, notes), names)

    match sources:
        case None, None, None, manifest if manifest is not None:
            return read_manifest(Path(manifest), names, notes)
        case None, None, images, None if images is not None:
            return [
                Match(dict(key), both, both)
                for key, both in pairing.bundle(entries(images)).items()
            ]
        case speckle, target, None, None if speckle is not None and target is not None:
            if (speckles := entries(speckle)) == (targets := entries(target)):
                raise InputError(f"--speckle and --target name the same data: {some(speckles)}.")
            return match_entries(speckles, targets, "speckle", notes, skip)
    raise InputError("Give --speckle with --target, or --side-by-side, or --manifest.")


def _labels(pairs: Sequence[Pair], objects: Mapping[str, str]) -> Labels:
    labels = {"object": np.array([objects[pair.name] for pair in pairs])}
    if pairs[0].condition is not None:
        labels["condition"] = np.array([pair.condition for pair in pairs])
    if pairs[0].frame is not None:
        labels["frame"] = np.array([pair.frame for pair in pairs])
        labels["sequence"] = np.cumsum(labels["frame"] == 0) - 1
    return labels


def _describe_pairs(pairs: Sequence[Pair], objects: Mapping[str, str]) -> str:
    found = f"Found {counted(len(pairs), 'pair')} of {counted(len({*objects.values()}), 'object')}"
    if starts := sum(pair.frame == 0 for pair in pairs):
        found += f", in {counted(starts, 'sequence')}"
    if conditions := dict.fromkeys(p.condition for p in pairs if p.condition is not None):
        found += f", under the conditions {some(conditions, 10)}"
    return f"{found}."


def _describe_work(speckle: Shape, target: Shape) -> list[str]:
    """Networks work at the larger of the two sizes."""
    times = math.prod(map(max, speckle, target)) / USUAL_SIDE**2
    note = (
        f"Networks do {times:,.0f} times the work on these frames as on {USUAL_SIDE}×{USUAL_SIDE}, "
        "where a quick run takes minutes. --speckle-crop and --target-size make them smaller."
    )
    return [note] if times > NOTABLE_WORK else []
