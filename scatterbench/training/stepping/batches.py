"""The batches of one loop."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scatterbench.files import derive_seed
from scatterbench.training.samples import Batch, Clips, Samples


class Batches:
    """Each epoch shows every pair once. A batch depends on its number alone."""

    def __init__(self, samples: Samples, size: int, unpaired: bool, seed: tuple[int, int]) -> None:
        self._samples, self._unpaired, self._seed = samples, unpaired, seed
        self.plan = [len(samples), size, unpaired]
        self.size, self.clips = size, isinstance(samples, Clips)
        self.frames = size * samples.labels["object"][0].size

    def __getitem__(self, index: int) -> Batch:
        batch = self._draw(index, "pairs")
        return (
            Batch(batch.speckle, self._draw(index, "targets").target) if self._unpaired else batch
        )

    def _draw(self, index: int, stream: str) -> Batch:
        seed, count = derive_seed(*self._seed, stream), len(self._samples)
        epochs, places = np.divmod(np.arange(index * self.size, (index + 1) * self.size), count)
        chosen = [_shuffled(seed, e, count)[p] for e, p in zip(epochs, places, strict=True)]
        return self._samples.take(np.array(chosen))


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> NDArray[Any]:
    return np.random.default_rng([seed, epoch]).permutation(count)
