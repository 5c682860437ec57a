"""A lab's own files, which are paired, scaled and calibrated as its flags say."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scatterbench.data.calibration import Calibration
from scatterbench.data.imported import Imported, Range, Recipe
from scatterbench.data.importing import scaling, splitting
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.loading import Pair
from scatterbench.data.importing.matching import pairing
from scatterbench.data.importing.matching.manifest import read_manifest
from scatterbench.data.importing.matching.pairing import Match, match_entries
from scatterbench.data.importing.matching.patterns import FileSource, find_entries
from scatterbench.data.importing.reader import FileEntry, Reader
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import some
from scatterbench.data.pairs import Labels, Pairs
from scatterbench.errors import InputError

# The presets are sized for frames of this side. Up to a few times the work needs no remark.
USUAL_SIDE, NOTABLE_WORK = 64, 4


@dataclass(frozen=True)
class OwnFiles:
    """An `Importable`. `fit_medium` is what `read_medium` returns."""

    fit_medium: Callable[[Pairs, Recipe], Calibration] | None
    matches: Sequence[Match]
    colour: bool
    speckle_range: Range | None
    target_range: Range | None
    invert_target: bool
    if_grey = "so leave out --colour"

    def reader(self, layout: Layout, scratch: Path) -> Reader:
        return Reader(layout, scratch, colour=self.colour)

    def recipes(self, train: Sequence[Pair], speckles: Spool, targets: Spool) -> list[Recipe]:
        inputs, wanted = [pair.input for pair in train], [pair.target for pair in train]
        return [
            scaling.speckle_recipe(speckles, inputs, self.speckle_range),
            scaling.target_recipe(targets, wanted, self.target_range, self.invert_target),
        ]

    def advice(self, speckle: Recipe, target: Recipe) -> list[str]:
        """Networks work at the larger of the two sizes."""
        times = math.prod(map(max, speckle.shape, target.shape)) / USUAL_SIDE**2
        note = (
            f"Networks do {times:,.0f} times the work on these frames as on "
            f"{USUAL_SIDE}×{USUAL_SIDE}, where a quick run takes minutes. "
            "--speckle-crop and --target-size make them smaller."
        )
        return [note] if times > NOTABLE_WORK else []

    def labels(self, pairs: Sequence[Pair], speckles: Spool, objects: Mapping[str, str]) -> Labels:
        labels = {"object": np.array([objects[pair.name] for pair in pairs])}
        if pairs[0].condition is not None:
            labels["condition"] = np.array([pair.condition for pair in pairs])
        if pairs[0].frame is not None:
            labels["frame"] = np.array([pair.frame for pair in pairs])
            labels["sequence"] = np.cumsum(labels["frame"] == 0) - 1
        return labels

    def calibrate(self, train: Pairs, recipe: Recipe) -> Calibration | None:
        return self.fit_medium(train, recipe) if self.fit_medium else None

    def credited(self, imported: Imported) -> Imported:
        return imported


def find_matches(
    sources: Sequence[FileSource | None], names: Mapping[str, str], skip: bool, notes: list[str]
) -> list[Match]:
    """`sources` are the speckle, the target, the side-by-side images and the manifest."""

    def entries(source: FileSource) -> list[FileEntry]:
        return splitting.name_splits(find_entries(source, notes), names)

    match sources:
        case None, None, None, manifest if manifest is not None:
            return read_manifest(Path(manifest), names, notes)
        case None, None, images, None if images is not None:
            return [
                Match(dict(key), both, both)
                for key, both in pairing.bundle(entries(images)).items()
            ]
        case speckle, target, None, None if speckle is not None and target is not None:
            if (speckles := entries(speckle)) == (targets := entries(target)):
                raise InputError(f"--speckle and --target name the same data: {some(speckles)}.")
            return match_entries(speckles, targets, "speckle", notes, skip)
    raise InputError("Give --speckle with --target, or --side-by-side, or --manifest.")
