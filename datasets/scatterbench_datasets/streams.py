"""Random streams, one for each frame, so that a frame never depends on what is made beside it."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Real = NDArray[np.float64]
Complex = NDArray[np.complex128]


def stream(seed: int, purpose: str, *position: int) -> np.random.Generator:
    key = (zlib.crc32(purpose.encode()), *position)
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)))


class FrameStreams:
    """The streams of N sequences of T frames. Every draw has the leading axes N×T."""

    def __init__(self, seed: int, purpose: str, sequences: Iterable[int], frames: int = 1) -> None:
        self._streams = [stream(seed, purpose, s, t) for s in sequences for t in range(frames)]
        self.shape = (len(self._streams) // frames, frames)

    def normal(self, *shape: int) -> Real:
        values = np.empty((*self.shape, *shape))
        for generator, row in zip(self._streams, self._rows(values), strict=True):
            generator.standard_normal(out=row)
        return values

    def complex_normal(self, *shape: int) -> Complex:
        """Real and imaginary parts are each standard normal."""
        return self.normal(*shape, 2).view(np.complex128)[..., 0]

    def poisson(self, mean: Real) -> NDArray[np.int64]:
        rows = zip(self._streams, self._rows(mean), strict=True)
        return np.reshape([generator.poisson(row) for generator, row in rows], mean.shape)

    def _rows(self, values: Real) -> Real:
        return values.reshape(len(self._streams), -1)


def autoregress(noise: NDArray[Any], memory: float, turn: Complex | float = 1.0) -> NDArray[Any]:
    """White N×T×… noise as an AR(1) process along T, with the same distribution at every T.

    `memory` is the correlation of neighbouring frames. `turn` is a phase factor applied to what is
    remembered.
    """
    process = noise.copy()
    for t in range(1, noise.shape[1]):
        process[:, t] = memory * turn * process[:, t - 1] + np.sqrt(1 - memory**2) * noise[:, t]
    return process
