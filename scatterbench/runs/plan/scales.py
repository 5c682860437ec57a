"""Puts one import's frames on the scale of another, whose weights are to be tested on them."""

from dataclasses import replace
from pathlib import Path

from scatterbench.data.imported import read_imported
from scatterbench.data.library import StoredSplit, part_of
from scatterbench.data.pairs import Pairs, as_float


def on_training_scale(tested: StoredSplit, trained: StoredSplit) -> StoredSplit:
    """Each import finds its own white, so a brighter day would otherwise look dimmer.

    Only files of one size and type are taken to be in the same units.
    """
    if not (tested.spec.folder and trained.spec.folder):
        return tested
    # It loads the importer, which a cached run has no use for.
    from scatterbench.data.importing.scaling import type_range

    imports = [read_imported(Path(split.spec.folder)) for split in (tested, trained)]
    maps: dict[str, tuple[float, float]] = {}
    for side in ("speckle", "target"):
        recipes = [getattr(imported, side) for imported in imports]
        (low, high), (black, white) = (r.range or type_range(r) for r in recipes)
        alike = len({(r.source_shape, r.source_type, r.invert) for r in recipes}) == 1
        if alike and (low, high) != (black, white):
            start = white - high if recipes[0].invert else low - black
            maps[side] = ((high - low) / (white - black), start / (white - black))

    def rescale(pairs: Pairs) -> Pairs:
        sides = {s: as_float(getattr(pairs, s)) * gain + shift for s, (gain, shift) in maps.items()}
        if "target" in sides:
            sides["target"] = sides["target"].clip(0, 1)
        return replace(pairs, **sides)  # type: ignore[arg-type]

    gains = {f"{side}_gain": gain for side, (gain, _) in maps.items()}
    return part_of(tested, {**gains}, rescale, maps) if maps else tested
