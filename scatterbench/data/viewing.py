"""Any dataset, built in or imported: as pairs or as a picture."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from scatterbench.data.catalog import load_registry
from scatterbench.data.importing.wording import counted, spell_shape
from scatterbench.data.library import open_split
from scatterbench.data.outputs import check_output
from scatterbench.data.pairs import Frames, Pairs
from scatterbench.data.sheet import Panel, PictureRow, draw_sheet, is_sheet_of_pairs, white_point
from scatterbench.files import as_file_name
from scatterbench.plugin.options import Preset
from scatterbench.plugin.specs import Origin, origin_in_words
from scatterbench.plugin.variants import find_dataset

COLUMNS = 8

Announce = Callable[[str], None]


def load_dataset(
    name: str, split: str = "test", *, data_seed: int = 0, preset: Preset = "quick"
) -> Pairs:
    """Open one split of any dataset. Simulated data are generated if they are not cached.

    Args:
        name: The dataset's name, with any options, as in "mist-digits[depth=4]".
        split: Such as "train", "val" or "test".
        data_seed: The seed of simulated data.
        preset: "smoke" gives a small subset.

    Returns:
        The pairs as they are stored, often as integers. `as_float` scales them to [0, 1].

    Example:
        ```python
        pairs = sb.load_dataset("fiber", "train", preset="smoke")
        speckle, digits = sb.as_float(pairs.speckle), pairs.labels["category"]
        ```
    """
    stored = open_split(find_dataset(name, load_registry()), split, data_seed, preset)
    return stored.pairs(calibrated=True)


def show_dataset(
    name: str,
    out: str | os.PathLike[str] | None = None,
    *,
    data_seed: int = 0,
    preset: Preset = "quick",
    replace: bool = False,
    say: Announce = lambda line: None,
) -> Path:
    """Draw a contact sheet: up to 8 pairs of each split, each speckle above its target.

    Args:
        name: The dataset's name, with any options, as in "mist-digits[depth=4]".
        out: The PNG to write. By default `NAME-sheet.png`.
        data_seed: The seed of simulated data.
        preset: "smoke" draws from a small subset.
        replace: Whether to write over a file that is not an earlier sheet.
        say: Gets a line on the size of each split. Pass `print` to see them.

    Returns:
        The path of the picture.
    """
    spec, path = find_dataset(name, load_registry()), Path(out or f"{as_file_name(name)}-sheet.png")
    check_output(path, [".png"], is_sheet_of_pairs, replace)
    splits = {s: open_split(spec, s, data_seed, preset).pairs() for s in spec.splits}
    draw_splits(path, name, spec.origin, splits)
    say(f"{name}: {origin_in_words(spec.origin)}")
    for split, pairs in splits.items():
        say(describe_split(split, pairs))
    return path


def describe_split(split: str, pairs: Pairs) -> str:
    speckle, target = (spell_shape(frames.shape[1:]) for frames in (pairs.speckle, pairs.target))
    counts = {"pair": len(pairs), "object": len(np.unique(pairs.labels["object"]))}
    if sequences := pairs.sequences():
        counts["sequence"] = len(sequences)
    held = ", ".join(counted(n, noun) for noun, n in counts.items())
    return f"{split}: {held}; speckle {speckle}, target {target}"


def draw_splits(path: Path, name: str, origin: Origin, splits: Mapping[str, Pairs]) -> Path:
    """A contact sheet of pairs from all over each split, each speckle above its target."""
    shown = {
        split: pairs.take(np.linspace(0, len(pairs) - 1, min(COLUMNS, len(pairs))).astype(int))
        for split, pairs in splits.items()
    }
    white = max(white_point(pairs.speckle) for pairs in shown.values())
    panels = [
        Panel(
            f"{split}: {counted(len(splits[split]), 'pair')}",
            _captions(pairs),
            [_strip("speckle", pairs.speckle, white), _strip("target", pairs.target, 1.0)],
        )
        for split, pairs in shown.items()
    ]
    title = f"{name}: {origin_in_words(origin)}. Speckle is white at {white:.2g}."
    return draw_sheet(path, title, panels)


def _strip(side: str, frames: Frames, white: float) -> PictureRow:
    # The sheet's font has no multiplication sign.
    return PictureRow(f"{side}\n{frames.shape[1]} x {frames.shape[2]}", frames, white)


def _captions(pairs: Pairs) -> list[str]:
    marks = {"category": "", "object": "", "condition": "in ", "frame": "frame "}
    columns = [[f"{m}{v}" for v in pairs.labels[k]] for k, m in marks.items() if k in pairs.labels]
    return [" ".join(parts) for parts in zip(*columns, strict=True)]
