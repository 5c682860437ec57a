"""The U-Net generator: stride-2 convolutions down to one pixel, and back."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


class ImageNorm(nn.BatchNorm2d):
    """Batch norm that, once trained, uses each image's own statistics."""

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features)
        return functional.instance_norm(features, weight=self.weight, bias=self.bias, eps=self.eps)


class Generator(nn.Module):
    def __init__(self, levels: int, width: int, norm: Callable[[int], nn.Module]) -> None:
        super().__init__()
        widths = [width * min(2**level, 8) for level in range(levels)]
        self.encoder = nn.ModuleList([nn.Conv2d(1, width, 4, 2, 1, bias=False)])
        self.decoder = nn.ModuleList()
        for level in range(1, levels):
            outer, inner, innermost = widths[level - 1], widths[level], level == levels - 1
            down = nn.Sequential(nn.LeakyReLU(0.2), nn.Conv2d(outer, inner, 4, 2, 1, bias=False))
            self.encoder.append(down if innermost else down.append(norm(inner)))
            grow = nn.ConvTranspose2d(inner if innermost else 2 * inner, outer, 4, 2, 1, bias=False)
            up = nn.Sequential(nn.ReLU(), grow, norm(outer))
            if outer == inner and not innermost:
                up.append(nn.Dropout(0.5))
            self.decoder.insert(0, up)
        self.head = nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(2 * width, 1, 4, 2, 1), nn.Tanh())

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for down in self.encoder:
            features = down(features)
            skips.append(features)
        skips.pop()
        for up in self.decoder:
            features = torch.cat([skips.pop(), up(features)], 1)
        return self.head(features)
