"""A sampler's noise without torch: to rounding, the numbers that its run drew.

Torch's CPU generator is the Mersenne Twister, seeded as NumPy's legacy generator is, and followed
by the Box-Muller transform. Only the order in which it takes the words is its own.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scatterbench.files import derive_seed

BLOCK = 16


class Noise:
    def __init__(self, seed: int, shape: Sequence[int]) -> None:
        self._seed, self._shape, self._twister = seed, shape, np.random.RandomState()

    def __call__(self, number: int) -> NDArray[np.float32]:
        """The noise of the image with this number."""
        self._twister.seed(derive_seed(self._seed, "noise", number))
        count = math.prod(self._shape)
        if count < BLOCK:
            return self._few(count).astype(np.float32).reshape(self._shape)
        normal = self._blocks(count)
        if rest := count % BLOCK:  # The last block is drawn anew, and overlaps the one before.
            normal = np.concatenate([normal[: rest - BLOCK], self._blocks(BLOCK)])
        return normal.reshape(self._shape)

    def _blocks(self, count: int) -> NDArray[Any]:
        """Whole blocks, each of eight radii and then eight angles, with 24 bits of a word each."""
        words = self._words(count)[: count - count % BLOCK].reshape(-1, 2, BLOCK // 2)
        uniform = (words & (2**24 - 1)).astype(np.float32) / 2**24
        return _box_muller(uniform[:, 0].copy(), uniform[:, 1].copy())

    def _few(self, count: int) -> NDArray[Any]:
        """In doubles: an angle and then a radius, with 53 bits of two words each."""
        high, low = self._words(2 * BLOCK).astype(np.uint64).reshape(-1, 2).T
        uniform = ((high << 32 | low) & (2**53 - 1)) / 2**53
        return _box_muller(uniform[1::2], uniform[::2])[:count]

    def _words(self, count: int) -> NDArray[np.uint32]:
        return self._twister.randint(2**32, size=count, dtype=np.uint32)


def _box_muller(radial: NDArray[Any], angular: NDArray[Any]) -> NDArray[Any]:
    radius, angle = np.sqrt(-2 * np.log(1 - radial)), 2 * math.pi * angular
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()
