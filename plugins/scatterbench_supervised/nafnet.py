"""NAFNet: a U-Net whose only nonlinearities are products and layer norm."""

from typing import Any

import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_supervised import NAFNET_OPTIONS
from scatterbench_supervised.shared import training_values

# Blocks at each level on the way down, at the bottom, and at each level on the way up.
BLOCKS = {"published": ((2, 2, 4, 8), 12, 2), "few": ((1, 1, 1), 1, 1)}
NORM_EPSILON, SMALLEST_ERROR = 1e-6, 1e-8


class NAFNet(sb.Supervised):
    replayable = True
    colour = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        settings = sb.OptionValues(NAFNET_OPTIONS, options)
        network = Network(geometry.channels, settings.width, settings.blocks, settings.patch)
        super().__init__(geometry, network, **training_values(options))

    def loss(self, reconstruction: Tensor, target: Tensor) -> Tensor:
        """Minus the mean of the images' PSNRs."""
        errors = (reconstruction - target).square().mean((1, 2, 3))
        return 10 * (errors + SMALLEST_ERROR).log10().mean()


class Network(nn.Module):
    """Predicts what to add to its input."""

    def __init__(self, channels: int, width: int, blocks: str, patch: int) -> None:
        super().__init__()
        down, bottom, up = BLOCKS[blocks]
        self.size_multiple = patch * 2 ** len(down)
        inner: nn.Module = _stack(width << len(down), bottom)
        for level in reversed(range(len(down))):
            inner = Level(width << level, down[level], inner, up)
        self.correction = nn.Sequential(
            nn.PixelUnshuffle(patch),
            nn.Conv2d(channels * patch**2, width, 3, padding=1),
            inner,
            nn.Conv2d(width, channels * patch**2, 3, padding=1),
            nn.PixelShuffle(patch),
        )

    def forward(self, frames: Tensor) -> Tensor:
        return frames + self.correction(frames)


class Level(nn.Module):
    """One resolution, around `inner`, which has half the side and twice the channels."""

    def __init__(self, width: int, down: int, inner: nn.Module, up: int) -> None:
        super().__init__()
        self.encoder, self.decoder = _stack(width, down), _stack(width, up)
        self.coarser = nn.Sequential(
            nn.Conv2d(width, 2 * width, 2, stride=2),
            inner,
            nn.Conv2d(2 * width, 4 * width, 1, bias=False),
            nn.PixelShuffle(2),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = self.encoder(features)
        return self.decoder(features + self.coarser(features))


class Block(nn.Module):
    """Mixes neighbours, and then channels. Both branches start at zero.

    It works with the channels on the last axis, where layer norm and 1×1 convolutions are fastest.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial_in, self.channel_in = (
            nn.Sequential(nn.LayerNorm(width, NORM_EPSILON), nn.Linear(width, 2 * width))
            for _ in range(2)
        )
        self.depthwise = nn.Conv2d(2 * width, 2 * width, 3, padding=1, groups=2 * width)
        self.attention = nn.Linear(width, width)
        self.spatial_out, self.channel_out = nn.Linear(width, width), nn.Linear(width, width)
        self.scales = nn.Parameter(torch.zeros(2, width))

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.permute(0, 2, 3, 1)
        mixed = self.depthwise(self.spatial_in(pixels).permute(0, 3, 1, 2))
        mixed = _gate(mixed.permute(0, 2, 3, 1))
        mixed = mixed * self.attention(mixed.mean((1, 2), keepdim=True))
        pixels = pixels + self.scales[0] * self.spatial_out(mixed)
        pixels = pixels + self.scales[1] * self.channel_out(_gate(self.channel_in(pixels)))
        return pixels.permute(0, 3, 1, 2)


def _gate(pixels: Tensor) -> Tensor:
    first, second = pixels.chunk(2, -1)
    return first * second


def _stack(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(Block(width) for _ in range(count)))
