"""DiffuserCam Mirflickr, as `utils.py` in GitHub's Waller-Lab/LenslessLearning reads it."""

import csv
from pathlib import Path

import numpy as np

from scatterbench.data.importing.formats.display import LUMA
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.formats.limits import UnusableError
from scatterbench.data.importing.reader import FileEntry, Reader, naming
from scatterbench.data.importing.recipes import published
from scatterbench.data.importing.recipes.public_set import (
    Download,
    PublicSet,
    alone,
    downloaded,
    locate,
    pair,
    require_array,
    require_frames,
    visible,
)
from scatterbench.data.importing.scaling import MISMATCH
from scatterbench.data.importing.wording import counted, some
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError

IMAGE, PSF_BINNING, DARK_CORNER = (270, 480, 3), 4, 15
# Of the 25,000, the archive lacks im1, and each list's first line may be a name.
PAIRS, FEWEST_PAIRS = 25_000, 24_997
LISTED_SUFFIX = ".jpg.tiff"


def find(folder: Path, notes: list[str]) -> Download:
    frames = locate(folder, "diffuser_images", "diffuser")
    targets = locate(folder, "ground_truth_lensed", "lensed")
    psf, splits = _psf(locate(folder, "psf.tiff")), dict[str, str]()
    for split in ("train", "test"):
        for name in _names(listing := locate(folder, f"dataset_{split}.csv")):
            if name in splits:
                raise InputError(f"{listing} lists {name}, which is already in {splits[name]}.")
            splits[name] = split
    if len(splits) > PAIRS:
        raise InputError(f"{folder} lists {len(splits):,} pairs, but the set has {PAIRS:,}.")
    listed = (
        pair(frames / f"{name}.npy", targets / f"{name}.npy", split=split, id=name)
        for name, split in splits.items()
    )
    matches = downloaded(list(listed))
    for entry in (entry for match in matches for entry in (*match.inputs, *match.targets)):
        require_array(entry.path, IMAGE, np.floating)
    stored = {file.stem for file in visible(frames) + visible(targets) if file.suffix == ".npy"}
    if unlisted := sorted(stored - splits.keys()):
        notes.append(
            f"Left out {counted(len(unlisted), 'name')} that neither list has below its first "
            f"line, which the authors take as a heading: {some(unlisted)}."
        )
    return Download(matches, len(matches) == len(splits) >= FEWEST_PAIRS, psf)


def _names(listing: Path) -> list[str]:
    with naming(listing):
        rows = list(csv.reader(listing.read_text("utf-8-sig").splitlines()))
    names = [row[0] for row in rows if row][1:]
    if odd := [name for name in names if not name.endswith(LISTED_SUFFIX)]:
        raise InputError(f"{listing} should list names like im2{LISTED_SUFFIX}, not {some(odd)}.")
    return [name.removesuffix(LISTED_SUFFIX) for name in names]


def _psf(path: Path) -> Frames:
    """Grey, less its dark corner, at the frames' pitch and turned as they are."""
    height, width, _ = IMAGE
    with Reader(Layout("--psf-"), colour=True) as reader:
        image = alone(np.stack([*reader.frames(FileEntry(path))]))
    with naming(path):
        full = height * PSF_BINNING, width * PSF_BINNING, 3
        require_frames(image.shape, image.dtype, [full], np.integer)
    grey = image @ LUMA
    grey -= grey[:DARK_CORNER, :DARK_CORNER].mean()
    return grey.reshape(height, PSF_BINNING, width, PSF_BINNING).mean((1, 3))[::-1]


def prepare(frames: Frames) -> Frames:
    image = alone(frames)
    require_frames(image.shape, image.dtype, [IMAGE], np.floating)
    if image.max() > MISMATCH:
        raise UnusableError(f"it reaches {image.max():g}, but the recipe expects white to be 1")
    return image[::-1, :, ::-1]


DIFFUSERCAM = PublicSet(
    name="diffusercam",
    pairs=PAIRS,
    licence="none stated for the images, which come from MIRFLICKR",
    citation=published.DIFFUSERCAM,
    steps="turned from BGR to RGB, and flipped top to bottom",
    find=find,
    prepare=prepare,
)
