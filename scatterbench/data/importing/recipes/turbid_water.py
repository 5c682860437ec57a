"""Turbid water, as `evaluate.py` in GitHub's theMenonlab/Turbid-Water reads it."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from scatterbench.data.importing.reader import naming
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
)
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.files import file_digest

MANIFEST = "data/RESTORATION_PAIRED_MANIFEST_v1.json"
MANIFEST_SHA256 = "12cedc7d910c922c642693959dae31e962ce84c4aa0c09dafc97a5f76c36cb05"
PAIRS, BURST, IMAGE = 3342, (8, 256, 256, 3), (256, 256, 3)
SPLITS = {"train": "train", "tune": "val", "eval": "test"}


class Record(BaseModel):
    role: Literal["train", "tune", "eval"]
    global_identity: str
    condition: str
    category: str
    input_npy: str
    target_npy: str
    input_npy_sha256: str = ""
    target_npy_sha256: str = ""


class Manifest(BaseModel):
    rows: list[Record]


def find(folder: Path, notes: list[str]) -> Download:
    manifest = locate(folder, MANIFEST)
    records, original = _records(manifest), file_digest(manifest) == MANIFEST_SHA256
    if len(records) >= PAIRS and not original:
        raise InputError(f"{manifest} is not the published manifest: its SHA-256 differs.")
    listed, checksums = [], dict[Path, str]()
    for record in records:
        burst, target = folder / record.input_npy, folder / record.target_npy
        checksums |= {burst: record.input_npy_sha256, target: record.target_npy_sha256}
        labels = {"condition": record.condition, "category": record.category}
        split = SPLITS[record.role]
        listed.append(pair(burst, target, split=split, id=record.global_identity, **labels))
    matches = downloaded(listed)
    shapes = {m.inputs[0].path: BURST for m in matches}, {m.targets[0].path: IMAGE for m in matches}
    for path, shape in (item for side in shapes for item in side.items()):
        require_array(path, shape, np.uint8)
        if checksums[path] and checksums[path] != file_digest(path):
            raise InputError(
                f"{path} is not the file that the manifest lists: its SHA-256 differs."
            )
    return Download(matches, original and len(matches) == len(listed))


def _records(manifest: Path) -> list[Record]:
    with naming(manifest):
        content = manifest.read_bytes()
    try:
        return Manifest.model_validate_json(content).rows
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the top"
        raise InputError(f"Cannot use {manifest}, at {where}: {fault['msg']}.") from None


def prepare(frames: Frames) -> Frames:
    require_frames(alone(frames).shape, frames.dtype, [BURST, IMAGE], np.uint8)
    # Whole numbers add exactly, so every machine stores the same bits.
    return np.divide(frames.sum(axis=0), 255 * len(frames), dtype=np.float32)


TURBID_WATER = PublicSet(
    name="turbid-water",
    pairs=PAIRS,
    licence="none granted: the recordings and the displayed images keep their existing rights",
    citation=published.TURBID_WATER,
    steps="each burst of 8 averaged without rounding, and all divided by 255",
    find=find,
    prepare=prepare,
)
