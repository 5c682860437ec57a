"""The gallery beside a result: the same few cases for every method, small enough to publish."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.format import read_array
from PIL import Image

from scatterbench.data.pairs import Frames, Pairs
from scatterbench.data.sheet import to_bytes, white_point
from scatterbench.errors import InputError
from scatterbench.files import replacing
from scatterbench.protocol.limits import MAX_GALLERY_BYTES, check_size, open_npz
from scatterbench.protocol.result_file import GALLERY_SUFFIX

FORMAT = 1
CASES, SEQUENCE_CASES, LARGEST_SIDE = 8, 50, 128
# Finer steps are hard to see, and as noise they would take up two fifths of the file.
GREY_LEVELS = 64


@dataclass(frozen=True)
class Cases:
    """8-bit pictures of the images at `index` in one set: stills, or all along its first sequence.

    Only the reference control's gallery holds `speckle` and `target`, which all rows share.
    """

    index: Frames
    reconstruction: Frames
    speckle: Frames | None = None
    target: Frames | None = None


def pick_cases(pairs: Pairs, reconstructions: Frames, with_inputs: bool) -> Cases:
    """Cases chosen by position alone, so that no method gets kinder ones."""
    if sequences := pairs.sequences():
        among, count = sequences[0], SEQUENCE_CASES
    else:
        among, count = range(len(pairs)), CASES
    index = np.unique(np.linspace(among[0], among[-1], count).astype(int))
    speckle, target = pairs.speckle[index], pairs.target[index]
    white = white_point(target)
    return Cases(
        index,
        _thumbnails(reconstructions[index], white),
        _thumbnails(speckle, white_point(speckle)) if with_inputs else None,
        _thumbnails(target, white) if with_inputs else None,
    )


def save_gallery(result_path: Path, gallery: Mapping[str, Cases]) -> None:
    arrays = {
        f"{name}/{part}": frames
        for name, cases in gallery.items()
        for part, frames in vars(cases).items()
        if frames is not None
    }
    with replacing(result_path.with_suffix(GALLERY_SUFFIX)) as scratch:
        np.savez_compressed(scratch, format=FORMAT, **arrays)


def load_gallery(result_path: Path) -> dict[str, Cases]:
    """The cases of each set, from the file beside a result; none if that file is absent."""
    path = result_path.with_suffix(GALLERY_SUFFIX)
    if not path.exists():
        return {}
    parts: dict[str, dict[str, Frames]] = {}
    check_size(path, path.stat().st_size, MAX_GALLERY_BYTES, "a gallery")
    with open_npz(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_size(path, unpacked, MAX_GALLERY_BYTES, "an unpacked gallery")
        stored = {n.removesuffix(".npy"): read_array(archive.open(n)) for n in archive.namelist()}
        if stored.pop("format") != FORMAT:
            raise InputError(f"{path} needs a newer scatterbench.")
        for key, array in stored.items():
            name, part = key.rsplit("/", 1)
            parts.setdefault(name, {})[part] = array
        return {name: Cases(**arrays) for name, arrays in parts.items()}


def checked_cases(cases: Cases, result_path: Path, count: int) -> Cases:
    """The cases, if they are pictures of images in a set of `count`."""
    index = cases.index
    parts = [f for f in (cases.reconstruction, cases.speckle, cases.target) if f is not None]
    whole = index.dtype.kind in "iu" and index.ndim == 1 and all(0 <= i < count for i in index)
    whole = whole and all(f.ndim == 3 or (f.ndim == 4 and f.shape[3] == 3) for f in parts)
    whole = whole and all(f.dtype == np.uint8 and len(f) == len(index) > 0 for f in parts)
    if not (whole and all(0 < side <= LARGEST_SIDE for f in parts for side in f.shape[1:])):
        path = result_path.with_suffix(GALLERY_SUFFIX)
        raise InputError(f"{path} does not hold the board's cases.")
    return cases


def _thumbnails(frames: Frames, white: float) -> Frames:
    pictures = [Image.fromarray(frame) for frame in to_bytes(frames, white)]
    for picture in pictures:
        picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    step = 255 / (GREY_LEVELS - 1)
    return np.rint(np.rint(np.array(pictures) / step) * step).astype(np.uint8)
