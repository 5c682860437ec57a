"""Opens a dataset's splits, generating them into the cache on first use."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

import numpy as np

from scatterbench.cache import cache_root, obtain
from scatterbench.data.calibration import read_calibration
from scatterbench.data.identity import current_digests
from scatterbench.data.imported import SMOKE_FRAMES, imported_metadata
from scatterbench.data.pairs import (
    Pairs,
    SplitMetadata,
    as_float,
    read_pairs,
    write_pairs,
)
from scatterbench.data.subsets import first_objects, smoke_subset
from scatterbench.errors import InputError, ScatterbenchError, describe, unknown
from scatterbench.files import digest
from scatterbench.plugin.options import Preset, Value, preset_values
from scatterbench.plugin.source import SourceCode, harness_digest, importing_afresh, source_of
from scatterbench.plugin.specs import DatasetSpec

STORING_CODE = ("data/pairs.py", "data/calibration.py", "data/library.py", "data/subsets.py")


@dataclass(frozen=True)
class StoredSplit:
    """A split on disk. `parameters` are all that it was made from, beside its name and version."""

    spec: DatasetSpec
    split: str
    parameters: dict[str, Value]
    folder: Path
    metadata: SplitMetadata
    labels_digest: str = field(init=False)
    calibration_digest: str = field(init=False)

    def __post_init__(self) -> None:
        frames, labels, calibration = current_digests(self.folder)
        if frames != self.metadata["digest"]:
            raise self._changed()
        vars(self).update(labels_digest=labels, calibration_digest=calibration)

    def pairs(self, calibrated: bool = False) -> Pairs:
        """They are the ones that `metadata` describe, whatever has happened since it was opened."""
        self._require_unchanged()
        pairs = read_pairs(self.folder)
        pairs = replace(pairs, calibration=read_calibration(self.folder)) if calibrated else pairs
        self._require_unchanged()
        return pairs

    def _require_unchanged(self) -> None:
        opened = (self.metadata["digest"], self.labels_digest, self.calibration_digest)
        if current_digests(self.folder) != opened:
            raise self._changed()

    def _changed(self) -> InputError:
        what = f"The {self.split} split of {self.spec.name}"
        if self.spec.folder and not hasattr(self, "labels_digest"):
            return InputError(
                f"{what} was changed after its import. Import it again with --replace."
            )
        return InputError(f"{what} was replaced or removed while it was in use. Run again.")


def open_split(
    spec: DatasetSpec,
    split: str,
    seed: int = 0,
    preset: Preset = "quick",
    announce: Callable[[str], None] = lambda label: None,
    find_source: Callable[[str], SourceCode] = source_of,
    made_since: float | None = None,
) -> StoredSplit:
    """One split. `announce` is told if it has to be made first.

    A dataset that is not self-contained may read anything, so it is made again if the cached one
    is from before the time `made_since`, which by default is now.
    """
    if split not in spec.splits:
        raise unknown(f"split of {spec.name}", split, spec.splits)
    defaults = preset_values(spec.options, preset)
    # An option cannot reach a split that it does not name, so that split's key can leave it out.
    changes = {
        name: value
        for name, value in spec.chosen.items()
        if value != defaults.get(name) and split in (spec.options[name].splits or spec.splits)
    }
    if spec.folder:
        return _open_imported(spec, split, preset, changes)
    since = time.time() if made_since is None else made_since
    arguments, source = {"seed": seed, **defaults, **changes}, find_source(spec.target)

    def make() -> Pairs:
        announce(f"{spec.name} {split}")
        return _generate(spec, source, split, arguments)

    key = [spec.name, spec.version, spec.target, split, source.key, arguments]
    recorded = {n: v for n, v in arguments.items() if n in changes or n not in spec.added_options}
    return _cached(spec, split, recorded, key, make, 0.0 if spec.self_contained else since)


def as_recorded(spec: DatasetSpec, parameters: Mapping[str, Value]) -> DatasetSpec:
    """The dataset with the options that a result records for one of its splits."""
    return replace(spec, chosen={n: v for n, v in parameters.items() if n in spec.options})


def whole_import(spec: DatasetSpec, split: str) -> StoredSplit:
    return StoredSplit(spec, split, {}, Path(spec.folder) / split, imported_metadata(spec, split))


def part_of(
    whole: StoredSplit,
    parameters: dict[str, Value],
    choose: Callable[[Pairs], Pairs],
    details: object = None,
) -> StoredSplit:
    """Some of a split's pairs. `parameters` and `details` must settle which `choose` takes."""
    key = [whole.metadata["digest"], whole.labels_digest, whole.calibration_digest]
    return _cached(
        whole.spec,
        whole.split,
        whole.parameters | parameters,
        [key, parameters, details],
        lambda: choose(whole.pairs(calibrated=True)),
    )


def _open_imported(
    spec: DatasetSpec, split: str, preset: Preset, changes: Mapping[str, Value]
) -> StoredSplit:
    stored, count = whole_import(spec, split), int(changes.get("train", 0))
    if preset == "smoke" and count < SMOKE_FRAMES < stored.metadata["n"]:
        few = part_of(stored, {"frames": SMOKE_FRAMES}, smoke_subset)
        stored = few if count <= few.metadata["n"] else stored
    if count:
        return part_of(stored, {"train": count}, partial(first_objects, count=count))
    return stored


def _cached(
    spec: DatasetSpec,
    split: str,
    parameters: dict[str, Value],
    key: object,
    make: Callable[[], Pairs],
    since: float = 0.0,
) -> StoredSplit:
    entry = obtain(
        cache_root() / "data" / digest([key, harness_digest(*STORING_CODE)]),
        f"{spec.name} {split}",
        lambda folder: write_pairs(folder, make()),
        lambda entry: entry.created >= since,
    )
    return StoredSplit(spec, split, parameters, entry.path, cast(SplitMetadata, entry.metadata))


def _generate(
    spec: DatasetSpec, source: SourceCode, split: str, parameters: dict[str, Value]
) -> Pairs:
    try:
        # A notebook may hold older code than the key describes, and stdout may be carrying JSON.
        with importing_afresh(source.files), redirect_stdout(sys.stderr):
            pairs = resolve_name(spec.target)(split, **parameters)
        if not isinstance(pairs, Pairs) or not len(pairs):
            raise TypeError("it must return Pairs with at least one frame")
        if not all(np.isfinite(frames).all() for frames in (pairs.speckle, pairs.target)):
            raise ValueError("its frames hold NaN or infinity")
        low, high = as_float(np.array([pairs.target.min(), pairs.target.max()]))
        if low < 0 or high > 1:
            raise ValueError(f"its targets span {low:g} to {high:g}, outside [0, 1]")
    except (Exception, SystemExit) as error:
        raise ScatterbenchError(f"The dataset {spec.name} failed: {describe(error)}") from error
    return pairs if split == "train" else replace(pairs, calibration=None)
