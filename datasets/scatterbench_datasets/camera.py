"""The camera behind every medium."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scatterbench_datasets import FULL_WELL
from scatterbench_datasets.streams import FrameStreams, Real

READ_NOISE = 4
# It also keeps NumPy's Poisson sampler away from the means 0 and 10, where it changes algorithm
# and a rounding difference between machines would change the stream.
PEDESTAL = 0.017


@dataclass(frozen=True)
class Camera:
    """`full_well` is in electrons. Counts of more than 8 bits fill the top bits of 16."""

    full_well: int = FULL_WELL
    bits: int = 8

    def expose(self, light: Real, streams: FrameStreams) -> NDArray[Any]:
        """Record N×T×H×W light, where 1 fills the well, with shot noise and read noise."""
        electrons = streams.poisson(self.full_well * (light + PEDESTAL))
        signal = electrons + READ_NOISE * streams.normal(*light.shape[2:])
        top = 2**self.bits - 1
        counts = np.rint(np.clip(signal * (top / self.full_well), 0, top))
        return counts.astype(self._type) << (np.iinfo(self._type).bits - self.bits)

    def response(self, exposure: float) -> dict[str, Any]:
        """The gain and pedestal of a calibration, for light that is multiplied by `exposure`."""
        white = (1 - 2.0**-self.bits) / (1 - 2.0 ** -np.iinfo(self._type).bits)
        return {"gain": white * exposure, "pedestal": white * PEDESTAL}

    @property
    def _type(self) -> type[np.uint8 | np.uint16]:
        return np.uint8 if self.bits <= 8 else np.uint16


CAMERA = Camera()
