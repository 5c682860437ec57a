"""A U-Net that is thin where the picture is large, so that most of its work is on small maps."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH = 2
WIDTH_FACTORS = (1, 5 / 3, 8 / 3, 8 / 3)
SIZE_MULTIPLE = PATCH * 2 ** (len(WIDTH_FACTORS) - 1)


def zeroed(layer: nn.Module) -> nn.Module:
    """For a layer whose output is a correction, so that training starts from none."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - stride) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Down(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.halve, self.refine = _layer(inputs, outputs, 2, 2), _layer(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        features = self.halve(features)
        return features + self.refine(features)


class Up(nn.Module):
    """The coarse level, which can judge the medium, gates how much of the fine one gets through."""

    def __init__(self, inputs: int, outputs: int, refines: bool) -> None:
        super().__init__()
        self.double_size = nn.ConvTranspose2d(inputs, outputs, 2, 2)
        self.gate = nn.Conv2d(inputs, outputs, 1)
        self.refine = _layer(outputs, outputs) if refines else None

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        gate = functional.interpolate(self.gate(coarse).sigmoid(), scale_factor=2.0)
        features = self.double_size(coarse) + gate * fine
        return features if self.refine is None else features + self.refine(features)


class UNet(nn.Module):
    """Gives one channel at the input's size, and the decoder's features at a quarter of it."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        widths = [round(width * factor) for factor in WIDTH_FACTORS]
        self.feature_channels, deepest = widths[1], widths[-1]
        self.stem = _layer(channels * PATCH**2, width)
        self.downs = nn.ModuleList(Down(fine, coarse) for fine, coarse in pairwise(widths))
        self.context = nn.Sequential(
            nn.Linear(deepest, 2 * deepest), nn.ReLU(), nn.Linear(2 * deepest, deepest)
        )
        self.ups = nn.ModuleList(
            Up(coarse, fine, refines=True) for coarse, fine in pairwise(widths[:0:-1])
        )
        self.last_up = Up(widths[1], width, refines=False)
        self.head = zeroed(nn.Conv2d(width, PATCH**2, 3, padding=1))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        folded = functional.pixel_unshuffle(inputs, PATCH)
        levels = [self.stem(folded.contiguous(memory_format=torch.channels_last))]
        for down in self.downs:
            levels.append(down(levels[-1]))
        features = levels.pop()
        features = features + self.context(features.mean((2, 3)))[..., None, None]
        for up in self.ups:
            features = up(features, levels.pop())
        folded = self.head(self.last_up(features, levels.pop()))
        return functional.pixel_shuffle(folded, PATCH), features
