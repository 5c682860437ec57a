"""Opens a dataset's splits, generating them into the cache on first use."""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

import numpy as np

from scatterbench.cache import cache_root, obtain
from scatterbench.data.calibration import read_calibration
from scatterbench.data.identity import current_digests
from scatterbench.data.imported import imported_metadata
from scatterbench.data.pairs import (
    Pairs,
    SplitMetadata,
    as_float,
    read_pairs,
    write_pairs,
)
from scatterbench.errors import InputError, ScatterbenchError, describe, unknown
from scatterbench.files import digest
from scatterbench.plugin.options import Preset, Value, preset_values
from scatterbench.plugin.source import SourceCode, harness_digest, importing_afresh, source_of
from scatterbench.plugin.specs import DatasetSpec

SMOKE_FRAMES = 48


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
    label = f"{spec.name} {split}"
    since = time.time() if made_since is None else made_since

    trusted = spec.self_contained or bool(spec.folder)

    def cached(key: object, parameters: dict[str, Value], make: Callable[[], Pairs]) -> StoredSplit:
        def build(folder: Path) -> SplitMetadata:
            announce(label)
            return write_pairs(folder, make())

        code = harness_digest("data/pairs.py", "data/calibration.py", "data/library.py")
        place = cache_root() / "data" / digest([key, parameters, code])
        entry = obtain(place, label, build, lambda entry: trusted or entry.created >= since)
        return StoredSplit(spec, split, parameters, entry.path, cast(SplitMetadata, entry.metadata))

    if not spec.folder:
        parameters = {"seed": seed, **preset_values(spec.options, preset)}
        source = find_source(spec.target)
        key = [spec.name, spec.version, spec.target, split, source.key]
        return cached(key, parameters, lambda: _generate(spec, source, split, parameters))
    whole = StoredSplit(spec, split, {}, Path(spec.folder) / split, imported_metadata(spec, split))
    if preset != "smoke" or whole.metadata["n"] <= SMOKE_FRAMES:
        return whole
    key = [whole.metadata["digest"], whole.labels_digest, whole.calibration_digest]
    return cached(key, {"frames": SMOKE_FRAMES}, lambda: _subset(whole.pairs(calibrated=True)))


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


def _subset(pairs: Pairs) -> Pairs:
    if sequences := pairs.sequences():
        return pairs.take([i for sequence in sequences[:6] for i in sequence[: SMOKE_FRAMES // 6]])
    return pairs.take(np.linspace(0, len(pairs) - 1, SMOKE_FRAMES).astype(int))
