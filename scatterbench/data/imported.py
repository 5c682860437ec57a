"""How imported datasets are stored, and how each becomes a dataset and a suite.

Every listing reads these, so nothing heavy is imported here.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import platformdirs

from scatterbench.cache import cache_root
from scatterbench.data.importing.migration import migrate
from scatterbench.errors import InputError, describe, unknown
from scatterbench.files import write_text
from scatterbench.plugin.hooks import hookimpl
from scatterbench.plugin.options import Option
from scatterbench.plugin.specs import DatasetSpec, Origin, ScoredSet, SuiteSpec, check_name

if TYPE_CHECKING:
    from scatterbench.data.pairs import SplitMetadata

FORMAT = 2
DESCRIPTION_FILE = "dataset.json"
SHEET_FILE = "sheet.png"
SCORED_SPLITS = ("test", "unseen")
SUMMARIES = {
    "test": "Pairs that were kept out of training",
    "unseen": "Pairs under conditions that were kept out of training",
}
SMOKE_FRAMES = 48

Shape = tuple[int, int]
Range = tuple[float, float]
Half = Literal["left", "right"]


class NewerFormatError(InputError):
    """The dataset was stored by a later release, and need not be damaged."""


@dataclass(frozen=True)
class Recipe:
    """What turns a source frame into a stored one: crop, map `range` to [0, 1], resize, invert.

    Without a `range`, integers scale by their type's range and floats stay. `luma` says that
    some frames had colours, whose grey lies between the levels of `source_type`. With `colour`,
    frames are stored as RGB. The source frames of a `public_set` are what its own steps give.
    """

    source_shape: Shape
    source_type: str
    crop: Shape | None = None
    range: Range | None = None
    size: Shape | None = None
    invert: bool = False
    luma: bool = False
    colour: bool = False
    public_set: str = ""

    @property
    def shape(self) -> Shape:
        return self.size or self.crop or self.source_shape

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return (*self.shape, 3) if self.colour else self.shape


@dataclass(frozen=True)
class Imported:
    """The content of `dataset.json`. As a plugin, it offers the dataset and its suite.

    One from a bundle is `known_as` the name that it was exported under, and a public set by its
    recipe's. The targets of `withheld` splits stayed with the organiser of a challenge.
    """

    name: str
    origin: Origin
    rank_by: str
    speckle: Recipe
    target: Recipe
    speckle_half: Half | None
    speckle_axes: str | None
    splits: Mapping[str, SplitMetadata]
    notes: tuple[str, ...]
    known_as: str = ""
    licence: str = ""
    citation: str = ""
    withheld: tuple[str, ...] = ()
    format: int = FORMAT

    def save(self, folder: Path) -> None:
        write_text(folder / DESCRIPTION_FILE, self.text())

    def text(self) -> str:
        described = {"format": self.format, **asdict(self)}
        # The folder names the dataset, so that a copy under another name just works.
        del described["name"]
        return json.dumps(described, indent=1) + "\n"

    @hookimpl
    def scatterbench_datasets(self) -> list[DatasetSpec]:
        pairs = sum(metadata["n"] for metadata in self.splits.values())
        train = self.splits["train"]["n"]
        size = Option(
            train,
            "Training pairs",
            smoke=min(train, SMOKE_FRAMES),
            minimum=1,
            maximum=train,
            splits=("train",),
        )
        spec = DatasetSpec(
            name=self.name,
            known_as=self.known_as,
            summary=f"Imported: {pairs:,} pairs",
            citation=self.citation + f" ({self.licence})" * bool(self.licence),
            splits=tuple(self.splits),
            origin=self.origin,
            options={"train": size},
            folder=str(imported_folder(self.name)),
        )
        return [spec]

    @hookimpl
    def scatterbench_suites(self) -> list[SuiteSpec]:
        scored = [split for split in self.splits if split not in ("train", "val")] or ["val"]
        spec = SuiteSpec(
            name=self.name,
            known_as=self.known_as,
            summary=f"The imported dataset {self.name}",
            dataset=self.name,
            sets=tuple(ScoredSet(s, self.name, s, summary=SUMMARIES.get(s, "")) for s in scored),
            rank_by=self.rank_by,
            shift=SCORED_SPLITS if set(SCORED_SPLITS) <= set(scored) else None,
            clips=self.name if self.splits["train"]["sequences"] else None,
        )
        return [spec]


def imported_root() -> Path:
    """In `$SCATTERBENCH_CACHE`, or else in the user's data folder."""
    chosen = os.environ.get("SCATTERBENCH_CACHE")
    return (cache_root() if chosen else platformdirs.user_data_path("scatterbench")) / "imported"


def imported_folders() -> dict[str, Path]:
    """Each imported dataset's folder, by name. Those that start with a dot are work in progress."""
    root, cached = imported_root(), cache_root() / "imported"
    folders = [] if cached == root else migrate(cached, root, _is_whole)
    folders += filter(Path.is_dir, root.glob("[!.]*"))
    return dict(sorted({folder.name: folder for folder in folders}.items()))


def imported_folder(name: str) -> Path:
    """Where a dataset is, or would be stored."""
    return imported_folders().get(check_name(name), imported_root() / name)


def read_imported(folder: Path) -> Imported:
    file = folder / DESCRIPTION_FILE
    try:
        stored = json.loads(file.read_bytes())
        if (version := stored["format"]) not in (1, FORMAT):
            raise NewerFormatError(f"{file} needs a newer scatterbench (format {version}).")
        stored |= {side: _recipe(stored[side]) for side in ("speckle", "target")}
        imported = Imported(name=folder.name, **stored | {"notes": tuple(stored["notes"])})
        for split in {"train", "val", *imported.splits}:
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
    folders = imported_folders().items()
    return {f"imported:{name}": partial(read_imported, folder) for name, folder in folders}


def imported_metadata(spec: DatasetSpec, split: str) -> SplitMetadata:
    splits = read_imported(Path(spec.folder)).splits
    if split not in splits:
        raise unknown(f"split of {spec.name}", split, splits)
    return splits[split]


def _is_whole(folder: Path) -> bool:
    """False for a folder that is damaged, or is still being copied from another machine."""
    from scatterbench.data.pairs import read_pairs

    try:
        return all(read_pairs(folder / split) for split in read_imported(folder).splits)
    except InputError:
        return False


def _recipe(stored: Mapping[str, Any]) -> Recipe:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    return Recipe(**fields)
