"""The three controls."""

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb

BATCH_SIZE = 32


class Speckle(sb.Method):
    colour = True

    def forward(self, speckle: Tensor) -> Tensor:
        if self.geometry.speckle == self.geometry.target:
            return speckle
        return functional.interpolate(
            speckle, self.geometry.target, mode="bilinear", antialias=True
        )


class Black(sb.Method):
    colour = True

    def forward(self, speckle: Tensor) -> Tensor:
        return speckle.new_zeros(*speckle.shape[:2], *self.geometry.target)


class MeanImage(sb.Method):
    colour = True

    def __init__(self, geometry: sb.Geometry) -> None:
        super().__init__(geometry)
        self.mean = nn.Buffer(torch.zeros(geometry.channels, *geometry.target))

    def fit(self, training: sb.Training) -> None:
        total = torch.zeros(self.mean.shape, dtype=torch.float64)
        for batch in training.train.batches(BATCH_SIZE):
            total += batch.target.cpu().double().sum(0)
        self.mean.copy_(total / len(training.train))

    def forward(self, speckle: Tensor) -> Tensor:
        return self.mean.repeat(speckle.shape[0], 1, 1, 1)
