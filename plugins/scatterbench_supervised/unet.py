"""Li et al.'s IDiffNet as a method: the negative-PCC loss, and the scale that it leaves free."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_supervised import UNET_OPTIONS
from scatterbench_supervised.dense_blocks import Network
from scatterbench_supervised.shared import training_values

# A step's share in the running fit, as in batch norm.
MOMENTUM = 0.1
PAIRS_FOR_SCALE = 512
SMALLEST_VARIANCE = 1e-12


class DenseUNet(sb.Supervised):
    replayable = True
    colour = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        settings = sb.OptionValues(UNET_OPTIONS, options)
        # The first layer halves the frame, and so does each level, down to one pixel at least.
        halvings = min(sb.Grid(geometry, smallest=4).size).bit_length() - 1
        levels = min(settings.levels, halvings - 1)
        network = Network(geometry.channels, settings.growth, levels, settings.dropout)
        super().__init__(geometry, network, **training_values(options))
        self.settings, self.scale = settings, GainAndOffset()

    def loss(self, reconstruction: Tensor, target: Tensor) -> Tensor:
        loss = -pcc(reconstruction, target).mean()
        if not self.training:
            return loss
        # So that the method is on the targets' scale whenever its training is paused.
        self.scale.observe(reconstruction, target, MOMENTUM)
        if self.settings.l2_weight:
            squares = sum(weight.square().sum() for weight in self.network.parameters())
            loss = loss + self.settings.l2_weight * squares
        return loss

    def fit(self, training: sb.Training) -> None:
        """Train, and then fit the scale again, without dropout and with the final weights."""
        super().fit(training)
        self.eval()
        size, count = self.settings.batch_size, len(training.train)
        # From all over the split, which may be sorted.
        chosen = np.random.default_rng(0).permutation(count)[:PAIRS_FOR_SCALE]
        with torch.no_grad():
            for seen in range(0, len(chosen), size):
                speckle, target = training.train.take(chosen[seen : seen + size])
                share = len(target) / (seen + len(target))
                self.scale.observe(super().forward(speckle), target, share)

    def forward(self, speckle: Tensor) -> Tensor:
        images = super().forward(speckle)
        return images if self.training else self.scale(images)


def pcc(images: Tensor, targets: Tensor) -> Tensor:
    """Pearson's correlation of each pair. It is 0 if either image is flat."""
    first, second = (x.flatten(1) - x.flatten(1).mean(1, keepdim=True) for x in (images, targets))
    return functional.cosine_similarity(first, second)


class GainAndOffset(nn.Module):
    """The one line that maps all images to their targets with the least squared error."""

    def __init__(self) -> None:
        super().__init__()
        # The means of x, y, x² and xy, for a pixel x and its target y. These give y = x.
        self.moments = nn.Buffer(torch.tensor([0.0, 0.0, 1.0, 1.0]))

    def observe(self, images: Tensor, targets: Tensor, share: float) -> None:
        """Give these pairs `share` of the fit, and the earlier ones the rest."""
        x, y = images.detach(), targets
        self.moments.lerp_(torch.stack([term.mean() for term in (x, y, x * x, x * y)]), share)

    def forward(self, images: Tensor) -> Tensor:
        x, y, xx, xy = self.moments.unbind()
        gain = (xy - x * y) / (xx - x * x).clamp(min=SMALLEST_VARIANCE)
        return y + gain * (images - x)
