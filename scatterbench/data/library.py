"""Opens a dataset's splits, generating them into the cache on first use."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

import numpy as np

from scatterbench.cache import cache_root, obtain
from scatterbench.data.imported import imported_facts
from scatterbench.data.pairs import (
    LABELS_FILE,
    Pairs,
    SplitFacts,
    as_float,
    read_pairs,
    write_pairs,
)
from scatterbench.errors import ScatterbenchError, describe, unknown
from scatterbench.files import digest, file_digest
from scatterbench.plugin.options import Preset, Value, preset_values
from scatterbench.plugin.source import Source, harness_digest, importing_afresh, source_of
from scatterbench.plugin.specs import DatasetSpec

SMOKE_FRAMES = 48


@dataclass(frozen=True)
class StoredSplit:
    """A split on disk. `parameters` are all that it was made from, beside its name and version."""

    spec: DatasetSpec
    split: str
    parameters: dict[str, Value]
    folder: Path
    facts: SplitFacts

    def pairs(self) -> Pairs:
        return read_pairs(self.folder)

    @property
    def labels_digest(self) -> str:
        return file_digest(self.folder / LABELS_FILE)


def open_split(
    spec: DatasetSpec,
    split: str,
    seed: int = 0,
    preset: Preset = "quick",
    announce: Callable[[str], None] = lambda label: None,
    find_source: Callable[[str], Source] = source_of,
) -> StoredSplit:
    """One split. `announce` is told if it has to be made first."""
    if split not in spec.splits:
        raise unknown(f"split of {spec.name}", split, spec.splits)
    label = f"{spec.name} {split}"

    def cached(key: object, parameters: dict[str, Value], make: Callable[[], Pairs]) -> StoredSplit:
        def build(folder: Path) -> SplitFacts:
            announce(label)
            return write_pairs(folder, make())

        code = harness_digest("data/pairs.py", "data/library.py")
        entry = obtain(cache_root() / "data" / digest([key, parameters, code]), label, build)
        return StoredSplit(spec, split, parameters, entry.path, cast(SplitFacts, entry.facts))

    if not spec.folder:
        parameters = {"seed": seed, **preset_values(spec.options, preset)}
        source = find_source(spec.target)
        key = [spec.name, spec.version, spec.target, split, source.key]
        return cached(key, parameters, lambda: _generate(spec, source, split, parameters))
    whole = StoredSplit(spec, split, {}, Path(spec.folder) / split, imported_facts(spec, split))
    if preset != "smoke" or whole.facts["n"] <= SMOKE_FRAMES:
        return whole
    return cached(whole.facts["digest"], {"frames": SMOKE_FRAMES}, lambda: _subset(whole.pairs()))


def _generate(spec: DatasetSpec, source: Source, split: str, parameters: dict[str, Value]) -> Pairs:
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
    return pairs


def _subset(pairs: Pairs) -> Pairs:
    if sequences := pairs.sequences():
        return pairs.take([i for sequence in sequences[:6] for i in sequence[: SMOKE_FRAMES // 6]])
    return pairs.take(np.linspace(0, len(pairs) - 1, SMOKE_FRAMES).astype(int))
