"""A bundle: a dataset as one ZIP file, which keeps its identity in another lab."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import TypeAdapter

from scatterbench.data.calibration import CALIBRATION_FILE, read_calibration
from scatterbench.data.imported import (
    DESCRIPTION_FILE,
    Imported,
    NewerFormatError,
    Range,
    Recipe,
    read_imported,
)
from scatterbench.data.importing.formats.limits import (
    MAX_ARRAY_BYTES,
    MAX_WHOLE_BYTES,
    UnusableError,
    check_bytes,
    check_frames,
)
from scatterbench.data.importing.reader import naming
from scatterbench.data.library import StoredSplit
from scatterbench.data.mapping import write_npy
from scatterbench.data.pairs import (
    LABELS_FILE,
    SPECKLE_FILE,
    TARGET_FILE,
    Frames,
    as_float,
    finish_split,
    read_pairs,
)
from scatterbench.errors import InputError
from scatterbench.files import digest
from scatterbench.plugin.specs import DatasetSpec, Origin, check_name

TEACHING = ("train", "val")
MAX_DESCRIPTION_BYTES = 1 << 20
LIMITS = {
    SPECKLE_FILE: MAX_ARRAY_BYTES,
    TARGET_FILE: MAX_ARRAY_BYTES,
    LABELS_FILE: MAX_WHOLE_BYTES,
    CALIBRATION_FILE: MAX_WHOLE_BYTES,
}


def write_bundle(
    path: Path,
    spec: DatasetSpec,
    splits: Mapping[str, StoredSplit],
    signature: str,
    credit: Mapping[str, str],
    withhold: bool,
) -> None:
    """`credit` may replace the licence and the citation. `withhold` leaves test targets out."""
    if not (set(TEACHING) < splits.keys()):
        raise InputError(f"A bundle needs train, val and a split to test, which {spec.name} lacks.")
    described = read_imported(Path(spec.folder)) if spec.folder else _snapshot(spec, splits)
    withheld = tuple(name for name in splits if name not in TEACHING) * withhold
    # The notes name the lab's own files.
    described = replace(described, known_as=described.known_as or spec.name, notes=(), **credit)  # type: ignore[arg-type]
    if withheld:
        described = _as_challenge(described, splits, withheld)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = signature.encode()
        archive.writestr(DESCRIPTION_FILE, described.text())
        for name, split in splits.items():
            pairs = split.pairs()  # Only the frames that the digests describe.
            if name in withheld:
                with archive.open(f"{name}/{SPECKLE_FILE}", "w", force_zip64=True) as member:
                    _write_unscaled(member, pairs.speckle, described.speckle.range)
                continue
            for file in (file for file in LIMITS if (split.folder / file).exists()):
                archive.write(split.folder / file, f"{name}/{file}")


def _as_challenge(
    described: Imported, splits: Mapping[str, StoredSplit], withheld: tuple[str, ...]
) -> Imported:
    """Its frames are cropped and resized already, and keep the camera's units."""
    taught, asked = (
        {mark for name in names for mark in _marks(splits[name].pairs().target)}
        for names in (TEACHING, withheld)
    )
    if shared := len(taught & asked):
        raise InputError(
            f"{shared} test targets are in train or val too, so they cannot be secret."
        )
    recipe = described.speckle
    return replace(
        described,
        known_as=f"{described.known_as[:54]}-challenge",
        splits={name: splits[name].metadata for name in TEACHING},
        withheld=withheld,
        speckle=replace(recipe, source_shape=recipe.shape, crop=None, size=None, public_set=""),
        speckle_half=None,
        speckle_axes=None,
    )


def _marks(targets: Frames) -> Iterator[bytes]:
    frames = (targets[index] for index in range(len(targets)))
    return (sha256(frame.tobytes()).digest() for frame in frames if np.ptp(frame))


def _write_unscaled(file: IO[bytes], frames: Frames, limits: Range | None) -> None:
    """As `reconstruct` expects them."""
    low, high = limits or (0, 1)
    singly = (frames[index] for index in range(len(frames)))
    unscaled = (as_float(frame) * (high - low) + low if limits else frame for frame in singly)
    write_npy(file, unscaled, frames.shape, np.float32 if limits else frames.dtype)


def unpack_bundle(source: Path, folder: Path, name: str) -> Imported:
    """Into an empty folder. Nothing in the bundle is trusted."""
    with naming(source), zipfile.ZipFile(source) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if DESCRIPTION_FILE not in archive.namelist():
            raise UnusableError("it is no bundle. `scatterbench data export` makes those")
        for member in members:
            _check_member(member)
        if (needed := sum(m.file_size for m in members)) > shutil.disk_usage(folder).free:
            raise UnusableError(f"unpacked, its {needed / 2**30:,.1f} GiB do not fit on the disk")
        archive.extractall(folder, members)
        try:
            described = read_imported(folder)
        except NewerFormatError:
            raise UnusableError("it needs a newer scatterbench") from None
        except InputError as error:
            raise UnusableError(f"its description is damaged ({error.__cause__})") from None
        _check_description(described)
        for split, promised in described.splits.items():
            if _checked_split(folder / split) != promised:
                raise UnusableError(f"its {split} split is not the one that it describes")
    notes = [f"Its results rank with those of {described.known_as}, which it was exported as."]
    notes *= not described.withheld
    notes += [f"{k.title()}: {v}" for k in ("licence", "citation") if (v := getattr(described, k))]
    return replace(described, name=name, notes=tuple(notes))


def _snapshot(spec: DatasetSpec, splits: Mapping[str, StoredSplit]) -> Imported:
    """Generated frames, which are a dataset of their own once they are stored."""
    metadata = {name: split.metadata for name, split in splits.items()}
    return Imported(
        name=spec.name,
        origin=spec.origin,
        rank_by="psnr",
        splits=metadata,
        notes=(),
        known_as=f"{spec.name[:55]}-{digest(metadata)[:8]}",
        citation=spec.citation,
        **_as_stored(splits["train"]),
    )


def _as_stored(split: StoredSplit) -> dict[str, Any]:
    def recipe(frames: Frames) -> Recipe:
        return Recipe(frames.shape[1:3], frames.dtype.name, colour=frames.ndim == 4)

    pairs = split.pairs()
    sides = {"speckle": recipe(pairs.speckle), "target": recipe(pairs.target)}
    return {**sides, "speckle_half": None, "speckle_axes": None}


def _check_member(member: zipfile.ZipInfo) -> None:
    split, _, file = member.filename.partition("/")
    if member.filename == DESCRIPTION_FILE:
        if member.file_size > MAX_DESCRIPTION_BYTES:
            raise UnusableError("its description is past the limit of 1 MiB")
    elif file in LIMITS and re.fullmatch(r"\w[\w.-]*", split):
        check_bytes(member.file_size, LIMITS[file])
    else:
        raise UnusableError(f"it holds {member.filename!r}, which is no part of a bundle")


def _check_description(described: Imported) -> None:
    for recipe in (described.speckle, described.target):
        TypeAdapter(Recipe).validate_python(asdict(recipe))
    TypeAdapter(Origin).validate_python(described.origin)
    TypeAdapter(tuple[str, str]).validate_python((described.licence, described.citation))
    for name in (described.known_as, described.rank_by, *described.splits, *described.withheld):
        check_name(name)


def _checked_split(folder: Path) -> object:
    if (folder / CALIBRATION_FILE).exists():
        with zipfile.ZipFile(folder / CALIBRATION_FILE) as inner:
            check_bytes(sum(member.file_size for member in inner.infolist()), MAX_WHOLE_BYTES)
    pairs = replace(read_pairs(folder), calibration=read_calibration(folder))
    check_frames(len(pairs), pairs.speckle.shape[1:3], 1)
    for index in range(len(pairs)):
        target = as_float(pairs.target[index])
        if not (np.isfinite(pairs.speckle[index]).all() and 0 <= target.min() <= target.max() <= 1):
            raise UnusableError(f"its {folder.name} split holds NaN, or targets outside [0, 1]")
    return finish_split(folder, pairs.labels)
