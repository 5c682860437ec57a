"""IDiffNet's network: a U-Net of dense blocks with dilated convolutions."""

import torch
from torch import Tensor, nn

FIRST_WIDTH, LAYERS = 16, 3
KERNEL, DILATION = 5, 2


class Network(nn.Module):
    """Works at half the frame's side and below. Its images are non-negative, at any scale."""

    def __init__(self, channels: int, growth: int, levels: int, dropout: float) -> None:
        super().__init__()
        self.size_multiple = 2 ** (levels + 1)
        added = LAYERS * growth
        self.layers = nn.Sequential(
            _convolution(channels, FIRST_WIDTH, KERNEL, DILATION),
            nn.AvgPool2d(2),
            Level(FIRST_WIDTH, growth, levels, dropout),
            _doubling(added),
            _convolution(added, channels, 1),
            nn.ReLU(),
        )

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(frames)


class DenseBlock(nn.Module):
    """Each layer sees the input and all earlier layers. Only the layers' outputs are returned."""

    def __init__(self, width: int, growth: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            _layer(width + index * growth, growth, KERNEL, DILATION, dropout)
            for index in range(LAYERS)
        )

    def forward(self, features: Tensor) -> Tensor:
        added: list[Tensor] = []
        for layer in self.layers:
            added.append(layer(torch.cat([features, *added], 1)))
        return torch.cat(added, 1)


class Level(nn.Module):
    """One resolution, with the `levels` below it."""

    def __init__(self, width: int, growth: int, levels: int, dropout: float) -> None:
        super().__init__()
        added = LAYERS * growth
        kept, passed = width + added, (width + added) // 2
        self.encoder = DenseBlock(width, growth, dropout)
        self.coarser = nn.Sequential(
            _layer(kept, passed, 1, 1, dropout),
            nn.AvgPool2d(2),
            Level(passed, growth, levels - 1, dropout)
            if levels > 1
            else DenseBlock(passed, growth, dropout),
            _doubling(added),
        )
        self.decoder = DenseBlock(added + kept, growth, dropout)

    def forward(self, features: Tensor) -> Tensor:
        kept = torch.cat([features, self.encoder(features)], 1)
        return self.decoder(torch.cat([self.coarser(kept), kept], 1))


def _doubling(width: int) -> nn.Sequential:
    """A sub-pixel convolution: four channels become one, at twice the side."""
    quarter = -(-width // 4)
    return nn.Sequential(
        _convolution(width, 4 * quarter, 3),
        nn.ReLU(),
        nn.PixelShuffle(2),
        _convolution(quarter, width, 3),
        nn.ReLU(),
    )


def _layer(inputs: int, outputs: int, kernel: int, dilation: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.BatchNorm2d(inputs),
        nn.ReLU(),
        _convolution(inputs, outputs, kernel, dilation),
        nn.Dropout(dropout),
    )


def _convolution(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    padding = dilation * (kernel // 2)
    layer = nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=False)
    nn.init.kaiming_uniform_(layer.weight)
    return layer
