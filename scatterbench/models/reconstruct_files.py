"""Applies a result's trained weights to new speckle files."""

import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace as changed
from itertools import groupby
from pathlib import Path

import numpy as np

from scatterbench.data.catalog import load_registry
from scatterbench.data.imported import Half, Range, Recipe, read_imported
from scatterbench.data.importing import scaling
from scatterbench.data.importing.formats.arrays import write_npy
from scatterbench.data.importing.formats.layout import Layout, Size, as_shape
from scatterbench.data.importing.loading import Side, halves
from scatterbench.data.importing.matching.pairing import bundle
from scatterbench.data.importing.matching.patterns import FileSource, find_entries
from scatterbench.data.importing.reader import FileEntry, Reader
from scatterbench.data.importing.recipes.reading import PublicReader
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import counted, spell_shape
from scatterbench.data.library import as_recorded, open_split
from scatterbench.data.mapping import scratch_copy
from scatterbench.data.outputs import check_output
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.files import replacing
from scatterbench.protocol.result import Result, load_result

FILE_SUFFIXES = (".npy", ".tif", ".tiff", ".png")
# Frames of another type that are this much dimmer than the scale may have fewer bits.
DIMMEST = 16


def reconstruct(
    result: Result | FileSource,
    speckle: FileSource,
    out: FileSource,
    *,
    sequences: bool = False,
    speckle_range: Range | None = None,
    speckle_axes: str | None = None,
    speckle_shape: Size | None = None,
    device: str = "auto",
    accelerate: bool = True,
    replace: bool = False,
    say: Callable[[str], None] = lambda note: None,
) -> Path:
    """Apply a result's trained weights to new speckle files.

    The frames are cropped, scaled and resized as the training frames were, so that dataset must
    still be there. The images are clipped to [0, 1], and are RGB if that dataset is.

    Args:
        result: A result, or its file. Its weights must still be in the cache.
        speckle: A folder, a file or a pattern, as in `import_dataset`.
        out: An .npy or .tif file for a stack of float32, a .png for one frame, or a new or empty
            folder for 16-bit PNGs that are named after their sources.
        sequences: Whether the frames of each stack run in time, for a method that uses history.
        speckle_range: The values of black and white, if they differ from the training frames'.
        speckle_axes: An array's axes, as in `import_dataset`.
        speckle_shape: A frame's size in an array, as in `import_dataset`.
        device: As in `run`.
        accelerate: False for plain PyTorch in float32.
        replace: Whether to write over an existing file.
        say: Gets each note on what was read and done. Pass `print` to see them.

    Returns:
        The path of `out`.
    """
    result = result if isinstance(result, Result) else load_result(Path(result))
    scaling.check_range(speckle_range, "--speckle-range")
    notes: list[str] = []
    entries, path = find_entries(speckle, notes), Path(out)
    _check_out(path, entries, replace)
    trained_on, half, axes, tables_applied = _preparation(result)
    any_size = half or trained_on.crop or trained_on.public_set
    expected = None if any_size else trained_on.source_shape
    layout = Layout("--speckle-", speckle_axes or axes, as_shape(speckle_shape) or expected)

    with (
        PublicReader(trained_on.public_set, layout)
        if trained_on.public_set
        else Reader(layout, tables_applied=tables_applied, colour=trained_on.colour) as reader,
        Spool("speckle", trained_on.crop, trained_on.size, colour=trained_on.colour) as spool,
    ):
        side = Side(reader, spool, cut=lambda f, entry: [_speckle_in(f, entry, trained_on, half)])
        runs = [side.rows(group) for group in bundle(entries).values()]
        if path.suffix.lower() == ".png" and len(spool) > 1:
            raise InputError(f"{path} cannot hold {len(spool):,} frames. Give a folder or an .npy.")
        recipe = _recipe(spool, trained_on, speckle_range)
        blocks = scaling.scaled_blocks(spool, range(len(spool)), recipe)
        frames = scratch_copy(
            blocks, (len(spool), *recipe.stored_shape), scaling.stored_type(recipe)
        )
        for note in (*notes, *reader.notes.values(), scaling.describe_recipe("Speckle", recipe)):
            say(note)

        from scatterbench.models.trained import load_trained

        trained = load_trained(result, device, accelerate)
        in_time = sequences or "frame" in entries[0].fields
        images = (
            image.clip(0, 1)
            for run in (runs if in_time else [range(len(spool))])
            for chunk in trained.reconstruct(frames[run[0] : run[-1] + 1], sequence=in_time)
            for image in chunk
        )
        size = (*trained.method.geometry.target, *recipe.stored_shape[2:])
        _write(path, images, spool.entries, size)
        say(f"Reconstructed {counted(len(spool), 'frame')} with {result.method.label}.")
    return path


def _preparation(result: Result) -> tuple[Recipe, Half | None, str | None, bool]:
    """How the training speckle was read: recipe, half of an image, axes, and display tables."""
    if result.status != "ok":
        raise InputError(f"That run of {result.method.label} failed, so it has no weights.")
    protocol, used = result.protocol, result.protocol.training[0]
    datasets = load_registry().datasets
    if used.dataset not in datasets:
        raise InputError(
            f"The weights were trained on {used.dataset!r}, which is not here. "
            "Import it again as before, so that new frames can be prepared in the same way."
        )
    spec = as_recorded(datasets[used.dataset], used.parameters)
    stored = open_split(spec, used.split, protocol.data_seed, protocol.preset)
    if not spec.folder:
        height, width, *channels = stored.metadata["speckle_shape"]
        return Recipe((height, width), "float32", colour=bool(channels)), None, None, False
    if stored.metadata["digest"] != used.digest:
        raise InputError(
            f"The dataset {spec.name!r} has been replaced by a different import since these "
            "weights were trained. Run the method again, or import the earlier data again."
        )
    imported = read_imported(Path(spec.folder))
    return imported.speckle, imported.speckle_half, imported.speckle_axes, imported.format == 1


def _speckle_in(frame: Frames, entry: FileEntry, trained_on: Recipe, half: Half | None) -> Frames:
    height, width = trained_on.source_shape
    if half and frame.shape[:2] == (height, 2 * width):
        return halves(frame, entry, half)[0]
    if frame.shape[:2] != (height, width) and (half or not trained_on.crop):
        raise InputError(
            f"{entry} is {spell_shape(frame.shape[:2])}, but the weights were trained on speckle "
            f"of {spell_shape(trained_on.source_shape)}."
        )
    return frame


def _recipe(spool: Spool, trained_on: Recipe, given: Range | None) -> Recipe:
    """The training frames' scale, if the new frames can be on it."""
    if given:
        return changed(spool.recipe, range=given)
    kind, low, high = spool.recipe.source_type, spool.span()[0], spool.peak()
    kinds = {kind, trained_on.source_type}
    fractions = kind == "float32" and max(-low, high) <= scaling.MISMATCH
    # Floats in [0, 1] and whole-range images share a scale, but 8 and 16 bits may not.
    images = kind in scaling.IMAGE_TYPES and "float32" in kinds
    if not trained_on.range and (fractions or images):
        return spool.recipe
    black, white = limits = trained_on.range or scaling.type_range(trained_on)
    reach = max(black - low, high - black) / (white - black)
    same_units = len(kinds) == 1 or ("float32" in kinds and reach > 1 / DIMMEST)
    scaled_already = fractions and high > 0 and white > 2 * scaling.MISMATCH
    if not same_units or scaled_already or reach > scaling.MISMATCH:
        raise InputError(
            f"{spool.brightest()} is {kind} and reaches {high:g}, but the training "
            f"speckle was {trained_on.source_type} on a scale of {black:g} to {white:g}. "
            "Give the values that correspond to those with --speckle-range LOW:HIGH."
        )
    return changed(spool.recipe, range=trained_on.range if len(kinds) == 1 else limits)


def _check_out(path: Path, sources: Sequence[FileEntry], replace: bool) -> None:
    if path.suffix.lower() in FILE_SUFFIXES:
        if path.exists() and any(path.samefile(entry.path) for entry in sources):
            raise InputError(f"{path} is a source file, which is never written over.")
        check_output(path, FILE_SUFFIXES, lambda _: False, replace)
    elif path.suffix[1:].isalpha() or path.suffix.lower() == ".h5":
        raise InputError(f"{path} must be a folder, or end in {', '.join(FILE_SUFFIXES)}.")
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists. Choose a new or empty folder.")


def _write(
    path: Path, images: Iterator[Frames], sources: Sequence[FileEntry], size: tuple[int, ...]
) -> None:
    suffix, shape = path.suffix.lower(), (len(sources), *size)
    if suffix not in FILE_SUFFIXES:
        _write_folder(path.absolute(), zip(_names(sources), images, strict=True))
        return
    with replacing(path) as scratch:
        if suffix == ".png":
            _write_png(scratch, next(images))
        elif suffix == ".npy":
            with scratch.open("wb") as file:
                write_npy(file, images, shape, np.float32)
        else:
            import tifffile

            photometric = "rgb" if size[2:] else "minisblack"
            with tifffile.TiffWriter(scratch, bigtiff=4 * math.prod(shape) > 2**31) as tiff:
                tiff.write(images, shape=shape, dtype=np.float32, photometric=photometric)


def _write_folder(folder: Path, named: Iterable[tuple[str, Frames]]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        for name, image in named:
            (file := Path(scratch, name)).parent.mkdir(parents=True, exist_ok=True)
            if file.exists():  # Where the disk ignores case, two names can be one.
                raise InputError(f"Two frames would both be written as {name}. Give an .npy.")
            _write_png(file, image)
        folder.mkdir(exist_ok=True)
        for finished in list(Path(scratch).iterdir()):
            finished.rename(folder / finished.name)


def _write_png(path: Path, image: Frames) -> None:
    import imagecodecs

    # Pillow has no 16-bit colour.
    levels = np.rint(image * 65535).astype(np.uint16, order="C")
    path.write_bytes(imagecodecs.png_encode(levels, level=1))


def _names(sources: Sequence[FileEntry]) -> Iterator[str]:
    """A name for each frame: its source's, with the key and the frame's number if need be."""
    common = os.path.commonpath([entry.path.absolute().parent for entry in sources])
    keyed = len({entry.key for entry in sources}) > 1
    for entry, frames in groupby(sources):
        stem = str(entry.path.absolute().relative_to(common).with_suffix(""))
        if keyed:
            stem += "_" + re.sub(r"\W", "_", entry.key or "")
        if (count := len(list(frames))) == 1:
            yield f"{stem}.png"
        else:
            yield from (f"{stem}_{n:0{len(str(count))}}.png" for n in range(1, count + 1))
