"""A result's card, from the dataset that it was trained on."""

from pathlib import Path

import numpy as np

from scatterbench.data.imported import Recipe, read_imported
from scatterbench.data.library import as_recorded, open_split
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.models.card import Card, Source
from scatterbench.models.preprocessing import Preprocessing, level_of
from scatterbench.protocol.result import Result
from scatterbench.runs.plan.suites import registry_for

# Of a larger training set, frames from all over it stand for the rest.
PIXELS_FOR_LEVELS = 2**27


def card_of(result: Result) -> Card:
    source, protocol = Source.of(result), result.protocol
    used, datasets = source.data, registry_for(protocol).datasets
    if used.dataset not in datasets:
        raise InputError(
            f"The weights were trained on {used.dataset!r}, which is not here. "
            "Import it again as before, so that new frames can be prepared in the same way."
        )
    spec = as_recorded(datasets[used.dataset], used.parameters)
    stored = open_split(spec, used.split, protocol.data_seed, protocol.preset)
    if spec.folder and stored.metadata["digest"] != used.digest:
        raise InputError(
            f"The dataset {spec.name!r} has been replaced by a different import since these "
            "weights were trained. Run the method again, or import the earlier data again."
        )
    pairs = stored.pairs()
    if spec.folder:
        imported = read_imported(Path(spec.folder))
        steps = Preprocessing(
            recipe=imported.speckle,
            half=imported.speckle_half,
            axes=imported.speckle_axes,
            tables_applied=imported.format == 1,
            levels=_levels(pairs.speckle),
        )
    else:
        recipe = Recipe(pairs.speckle.shape[1:3], "float32", colour=pairs.speckle.ndim == 4)
        steps = Preprocessing(recipe=recipe, levels=_levels(pairs.speckle))
    return Card(preprocessing=steps, target=pairs.target.shape[1:3], source=source)


def _levels(frames: Frames) -> tuple[float, float]:
    count = min(len(frames), PIXELS_FOR_LEVELS // frames[0].size + 2)
    levels = [level_of(frames[row]) for row in np.linspace(0, len(frames) - 1, count, dtype=int)]
    return min(levels), max(levels)
