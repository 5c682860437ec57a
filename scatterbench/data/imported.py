"""How imported datasets are stored, and how each becomes a dataset and a suite.

Every listing reads these, so nothing heavy is imported here.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from scatterbench.cache import cache_root
from scatterbench.errors import InputError, describe, unknown
from scatterbench.files import write_text
from scatterbench.plugin.hooks import hookimpl
from scatterbench.plugin.specs import DatasetSpec, Origin, ScoredSet, SuiteSpec, check_name

if TYPE_CHECKING:
    from scatterbench.data.pairs import SplitFacts

FORMAT = 1
DESCRIPTION_FILE = "dataset.json"
SHEET_FILE = "sheet.png"
SCORED_SPLITS = ("test", "unseen")

Shape = tuple[int, int]
Range = tuple[float, float]
Half = Literal["left", "right"]


@dataclass(frozen=True)
class Recipe:
    """What turns a source frame into a stored one: crop, map `range` to [0, 1], resize, invert.

    Without a `range`, integers scale by their type's range and floats stay.
    """

    source_shape: Shape
    source_type: str
    crop: Shape | None = None
    range: Range | None = None
    size: Shape | None = None
    invert: bool = False

    @property
    def shape(self) -> Shape:
        return self.size or self.crop or self.source_shape


@dataclass(frozen=True)
class Imported:
    """The content of `dataset.json`. As a plugin, it offers the dataset and its suite."""

    name: str
    origin: Origin
    rank_by: str
    speckle: Recipe
    target: Recipe
    speckle_half: Half | None
    speckle_axes: str | None
    splits: Mapping[str, SplitFacts]
    notes: tuple[str, ...]

    def save(self, folder: Path) -> None:
        described = {"format": FORMAT, **asdict(self)}
        # The folder names the dataset, so that a copy under another name just works.
        del described["name"]
        write_text(folder / DESCRIPTION_FILE, json.dumps(described, indent=1) + "\n")

    @hookimpl
    def scatterbench_datasets(self) -> list[DatasetSpec]:
        pairs = sum(facts["n"] for facts in self.splits.values())
        spec = DatasetSpec(
            name=self.name,
            summary=f"Imported: {pairs:,} {self.origin} pairs",
            splits=tuple(self.splits),
            origin=self.origin,
            folder=str(imported_folder(self.name)),
        )
        return [spec]

    @hookimpl
    def scatterbench_suites(self) -> list[SuiteSpec]:
        spec = SuiteSpec(
            name=self.name,
            summary=f"The imported dataset {self.name}",
            dataset=self.name,
            sets=tuple(ScoredSet(s, self.name, s) for s in SCORED_SPLITS if s in self.splits),
            rank_by=self.rank_by,
            shift=SCORED_SPLITS if "unseen" in self.splits else None,
            clips=self.name if self.splits["train"]["sequences"] else None,
        )
        return [spec]


def imported_root() -> Path:
    return cache_root() / "imported"


def imported_folder(name: str) -> Path:
    return imported_root() / check_name(name)


def imported_names() -> list[str]:
    """Folders that start with a dot are imports in progress."""
    return sorted(folder.name for folder in imported_root().glob("[!.]*") if folder.is_dir())


def read_imported(folder: Path) -> Imported:
    file = folder / DESCRIPTION_FILE
    try:
        stored = json.loads(file.read_bytes())
        if (version := stored.pop("format")) != FORMAT:
            raise InputError(f"{file} needs a newer scatterbench (format {version}).")
        stored |= {side: _recipe(stored[side]) for side in ("speckle", "target")}
        imported = Imported(name=folder.name, **stored | {"notes": tuple(stored["notes"])})
        for split in {"train", "val", "test", *imported.splits}:
            if not imported.splits[split]["digest"] or not (folder / split).is_dir():
                raise ValueError(f"the {split} split is missing")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The imported dataset in {folder} is damaged ({describe(error)}). "
            "Import it again with --replace."
        ) from error
    return imported


def imported_plugins() -> dict[str, Callable[[], object]]:
    """A plugin loader for each imported dataset, for `Registry.add`."""
    root = imported_root()
    return {f"imported:{name}": partial(read_imported, root / name) for name in imported_names()}


def imported_facts(spec: DatasetSpec, split: str) -> SplitFacts:
    splits = read_imported(Path(spec.folder)).splits
    if split not in splits:
        raise unknown(f"split of {spec.name}", split, splits)
    return splits[split]


def _recipe(stored: Mapping[str, Any]) -> Recipe:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    return Recipe(**fields)
