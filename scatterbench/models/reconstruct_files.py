"""Applies a trained model to new speckle files."""

import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace as changed
from itertools import groupby
from pathlib import Path

import numpy as np

from scatterbench.data.imported import Range
from scatterbench.data.importing import scaling
from scatterbench.data.importing.formats.layout import Layout, Size, as_shape
from scatterbench.data.importing.loading import Side
from scatterbench.data.importing.matching.pairing import bundle
from scatterbench.data.importing.matching.patterns import FileSource, find_entries
from scatterbench.data.importing.reader import FileEntry, Reader
from scatterbench.data.importing.recipes.reading import PublicReader
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import counted
from scatterbench.data.mapping import scratch_copy, write_npy
from scatterbench.data.outputs import check_output
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.files import replacing
from scatterbench.models.model import ModelSource, open_source
from scatterbench.models.preprocessing import level_of
from scatterbench.runs.plan.methods import NamedMethod

FILE_SUFFIXES = (".npy", ".tif", ".tiff", ".png")


def reconstruct(
    model: ModelSource,
    speckle: FileSource,
    out: FileSource,
    *,
    method: NamedMethod | None = None,
    sequences: bool | None = None,
    centred: bool = False,
    speckle_range: Range | None = None,
    speckle_axes: str | None = None,
    speckle_shape: Size | None = None,
    device: str = "auto",
    accelerate: bool = True,
    replace: bool = False,
    say: Callable[[str], None] = lambda note: None,
) -> Path:
    """Apply a trained model to new speckle files.

    The frames are cropped, scaled and resized as the training frames were. The images are clipped
    to [0, 1], and are RGB if the training data were.

    Args:
        model: As in `load_model`: a file from `export`, or a result.
        speckle: A folder, a file or a pattern, as in `import_dataset`.
        out: An .npy or .tif file for a stack of float32, a .png for one frame, or a new or empty
            folder for 16-bit PNGs that are named after their sources.
        method: As in `load_model`.
        sequences: Whether the frames of each stack run in time. A model that uses earlier frames
            must be told, unless `{frame}` numbers them: those always run in time.
        centred: Crop frames of another size too, if the import cropped. This is right only if
            they have the training frames' centre and pixel size.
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
    scaling.check_range(speckle_range, "--speckle-range")
    notes: list[str] = []
    entries, path = find_entries(speckle, notes), Path(out)
    _check_out(path, entries, replace)
    card, start = open_source(model, method, device, accelerate)
    steps, trained_on = card.preprocessing, card.preprocessing.recipe
    any_size = steps.half or trained_on.crop or trained_on.public_set
    expected = None if any_size else trained_on.source_shape
    layout = Layout("--speckle-", speckle_axes or steps.axes, as_shape(speckle_shape) or expected)

    with (
        PublicReader(trained_on.public_set, layout)
        if trained_on.public_set
        else Reader(layout, None, steps.tables_applied, trained_on.colour) as reader,
        Spool("speckle", trained_on.crop, trained_on.size, colour=trained_on.colour) as spool,
    ):
        side = Side(reader, spool, cut=lambda f, entry: [steps.speckle_in(f, entry, centred)])
        runs = [side.rows(group) for group in bundle(entries).values()]
        if path.suffix.lower() == ".png" and len(spool) > 1:
            raise InputError(f"{path} cannot hold {len(spool):,} frames. Give a folder or an .npy.")
        kind, brightest = spool.recipe.source_type, spool.brightest()
        scale = speckle_range or steps.scale(kind, spool.span()[0], spool.peak(), brightest)
        recipe = changed(spool.recipe, range=scale)
        blocks = scaling.scaled_blocks(spool, range(len(spool)), recipe)
        frames = scratch_copy(
            blocks, (len(spool), *recipe.stored_shape), scaling.stored_type(recipe)
        )
        if not speckle_range:
            steps.check_level(max(map(level_of, frames)), brightest)
        for note in (*notes, *reader.notes.values(), scaling.describe_recipe("Speckle", recipe)):
            say(note)

        trained, numbered = start(), "frame" in entries[0].fields
        if trained.is_stream and not numbered:
            _check_order(sequences, runs)
        in_time = bool(sequences or numbered)
        images = (
            image.clip(0, 1)
            for run in (runs if in_time else [range(len(spool))])
            for chunk in trained.reconstruct(frames[run[0] : run[-1] + 1], sequence=in_time)
            for image in chunk
        )
        _write(path, images, spool.entries, card.image_shape)
        say(f"Reconstructed {counted(len(spool), 'frame')} with {card.title}.")
    return path


def _check_order(sequences: bool | None, runs: Sequence[Sequence[int]]) -> None:
    """A stream's images are worse for a wrong guess either way, so none is made."""
    if sequences is False or sum(map(len, runs)) == 1:
        return
    stacked = max(map(len, runs)) > 1
    if not (sequences and stacked):
        numbering = "mark their numbers with {frame}, as in 'clip/{frame}.png'"
        numbering += " (--sequences is only for stacks and videos)"
        remedy = "add --sequences (sequences=True)" if stacked else numbering
        raise InputError(
            f"This model uses earlier frames. If these frames run in time, {remedy}. "
            "If they are unrelated, use --no-sequences (sequences=False)."
        )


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
