"""The 8-bit camera behind every medium."""

import numpy as np
from numpy.typing import NDArray

from scatterbench_datasets.streams import FrameStreams, Real

FULL_WELL = 2000
READ_NOISE = 4
# It also keeps NumPy's Poisson sampler away from the means 0 and 10, where it changes algorithm
# and a rounding difference between machines would change the stream.
PEDESTAL = 0.017


def expose(light: Real, streams: FrameStreams) -> NDArray[np.uint8]:
    """Record N×T×H×W light, where 1 fills the well, with shot noise and read noise."""
    electrons = streams.poisson(FULL_WELL * (light + PEDESTAL))
    signal = electrons + READ_NOISE * streams.normal(*light.shape[2:])
    return np.rint(np.clip(signal * (255 / FULL_WELL), 0, 255)).astype(np.uint8)
