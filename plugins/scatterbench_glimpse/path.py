"""What Glimpse's two paths from speckle to image have in common."""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

import scatterbench as sb

# From a batch and the share of training that is done to the loss.
LossFunction = Callable[[sb.Batch, Tensor], Tensor]

CALIBRATION_PAIRS = 2000
CALIBRATION_PIXELS = 2**25
# Frames at a time, outside training steps.
CHUNK = 32


class ReconstructionPath(nn.Module):
    """`forward` gives the image, not yet clipped, and a map of features for the stream's memory."""

    network: nn.Module
    feature_channels: int
    batch_factor = 1
    rate_factor, weight_decay = 1.0, 0.0

    def calibrate(self, sample: sb.Batch, train: sb.Samples) -> LossFunction:
        """Take the data's scales from a sample of `train`, and say what to minimise."""
        raise NotImplementedError

    def for_muon(self) -> list[nn.Parameter]:
        """The weights that Muon trains. AdamW has the rest."""
        return []

    def tune_on_validation(self, val: sb.Samples) -> None:
        """Make any choice that is left once training is over."""


def calibration_sample(train: sb.Samples, geometry: sb.Geometry) -> sb.Batch:
    """Pairs from all over the split, which may be sorted by condition."""
    pixels = max(np.prod(geometry.speckle), np.prod(geometry.target))
    count = min(len(train), CALIBRATION_PAIRS, max(CALIBRATION_PIXELS // pixels, 2))
    return train.take(np.sort(np.random.default_rng(0).permutation(len(train))[:count]))
