"""Zhu et al.'s network: every pixel of the speckle reaches every pixel of the image."""

import math
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_supervised import MLP_OPTIONS
from scatterbench_supervised.shared import training_values

# With gradients, Adam's moments and a checkpoint's copy, training these takes over 4 GB.
MOST_WEIGHTS = 150_000_000


class MLP(sb.Supervised):
    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        settings = sb.OptionValues(MLP_OPTIONS, options)
        hidden, image = settings.hidden, (1, *geometry.target)
        inputs, outputs = math.prod(geometry.speckle), math.prod(image)
        if (weights := hidden * (inputs + outputs)) > MOST_WEIGHTS:
            raise sb.NotApplicable(
                f"These frames need {weights:,} weights, past the limit of {MOST_WEIGHTS:,}. "
                "Use smaller frames, or fewer `hidden` units."
            )
        network = nn.Sequential(
            nn.Flatten(),
            nn.Linear(inputs, hidden),
            nn.BatchNorm1d(hidden) if settings.batch_norm else nn.Identity(),
            nn.Sigmoid(),
            nn.Dropout(settings.dropout),
            nn.Linear(hidden, outputs),
            nn.Unflatten(1, image),
        )
        super().__init__(geometry, network, **training_values(options))

    def loss(self, reconstruction: Tensor, target: Tensor) -> Tensor:
        """Unlike the squared error, cross-entropy still pulls where the sigmoid is saturated."""
        return functional.binary_cross_entropy(reconstruction, target)

    def forward(self, speckle: Tensor) -> Tensor:
        """It gives the target's size, so it needs no grid. The last sigmoid stays in float32."""
        return self.network(speckle).sigmoid()
