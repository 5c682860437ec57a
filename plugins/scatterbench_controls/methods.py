"""The three controls."""

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb


class Speckle(sb.Method):
    def forward(self, speckle: Tensor) -> Tensor:
        if self.geometry.speckle == self.geometry.target:
            return speckle
        return functional.interpolate(
            speckle, self.geometry.target, mode="bilinear", antialias=True
        )


class Black(sb.Method):
    def forward(self, speckle: Tensor) -> Tensor:
        return speckle.new_zeros(speckle.shape[0], 1, *self.geometry.target)


class MeanImage(sb.Method):
    def __init__(self, geometry: sb.Geometry) -> None:
        super().__init__(geometry)
        self.mean = nn.Buffer(torch.zeros(1, *geometry.target))

    def fit(self, training: sb.Training) -> None:
        sums = [batch.target.cpu().double().sum(0) for batch in training.train.batches()]
        self.mean.copy_(torch.stack(sums).sum(0) / len(training.train))

    def forward(self, speckle: Tensor) -> Tensor:
        return self.mean.repeat(speckle.shape[0], 1, 1, 1)
