"""Parts of an imported split: a few frames for the smoke preset, and fewer pairs to train on."""

import numpy as np

from scatterbench.data.imported import SMOKE_FRAMES
from scatterbench.data.pairs import Pairs
from scatterbench.files import digest


def smoke_subset(pairs: Pairs) -> Pairs:
    if sequences := pairs.sequences():
        return pairs.take([i for sequence in sequences[:6] for i in sequence[: SMOKE_FRAMES // 6]])
    return pairs.take(np.linspace(0, len(pairs) - 1, SMOKE_FRAMES).astype(int))


def first_objects(pairs: Pairs, count: int) -> Pairs:
    """`count` pairs: whole objects in one shuffled order, and part of the last.

    So a smaller subset lies within a larger one. A sequence goes with the object that it starts on.
    """
    objects = pairs.labels["object"].copy()
    for sequence in pairs.sequences():
        objects[sequence] = objects[sequence.start]
    order = np.argsort([digest(name) for name in objects.tolist()], kind="stable")
    return pairs.take(np.sort(order[:count]))
