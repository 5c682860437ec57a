"""Squeeze-and-excitation (Hu et al., 2018) and CBAM (Woo et al., 2018)."""

import torch
from torch import Tensor, nn

REDUCTION = 16


def _bottleneck(channels: int) -> nn.Sequential:
    hidden = max(channels // REDUCTION, 4)
    return nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))


class Attention(nn.Module):
    """Squeeze-and-excitation (if `excite`), then CBAM's channel gate and its spatial gate."""

    def __init__(self, channels: int, excite: bool) -> None:
        super().__init__()
        self.excitation = _bottleneck(channels) if excite else None
        self.channel = _bottleneck(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        if self.excitation is not None:
            features = features * self.excitation(features.mean((2, 3))).sigmoid()[..., None, None]
        gate = self.channel(features.mean((2, 3))) + self.channel(features.amax((2, 3)))
        features = features * gate.sigmoid()[..., None, None]
        maps = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * self.spatial(maps).sigmoid()
