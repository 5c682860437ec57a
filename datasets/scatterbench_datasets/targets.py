"""From 28×28 objects to 8-bit targets, in whole numbers, which every machine rounds alike."""

from dataclasses import dataclass
from math import gcd

import numpy as np
from numpy.typing import NDArray

from scatterbench_datasets.streams import Real


@dataclass(frozen=True)
class Display:
    """Shows an object resized to `size` in the middle of a `canvas`, at `percent` brightness."""

    size: int
    canvas: int
    percent: int = 100

    def show(self, images: NDArray[np.uint8], shifts: Real | None = None) -> NDArray[np.uint8]:
        """Bilinear resampling of …×S×S images, moved by …×2 `shifts` in canvas rows and columns."""
        shifts = np.zeros(2) if shifts is None else shifts
        rows, columns = (self._weights(images.shape[-1], shifts[..., axis]) for axis in (0, 1))
        # Floats hold these whole numbers exactly, in any order of summation.
        sums = (rows @ images.astype(float) @ columns.mT).astype(np.int64)
        divisor = 100 * self._ticks(images.shape[-1]) ** 2
        return ((sums * self.percent + divisor // 2) // divisor).astype(np.uint8)

    def _ticks(self, source: int) -> int:
        """How finely a source pixel must be divided for every sample to fall on a division."""
        return 2 * self.size // gcd(self.size, source)

    def _weights(self, source: int, shift: Real) -> Real:
        """…×canvas×source interpolation weights, in ticks."""
        ticks = self._ticks(source)
        pitch = ticks * source // self.size
        pixel = np.arange(self.canvas) - (self.canvas - self.size) // 2
        from_edge = pixel * pitch + pitch // 2 - np.rint(shift * pitch)[..., None]
        inside = (from_edge >= 0) & (from_edge <= ticks * source)
        position = np.clip(from_edge - ticks // 2, 0, ticks * (source - 1))
        distance = np.abs(position[..., None] - ticks * np.arange(source))
        return np.maximum(ticks - distance, 0) * inside[..., None]
