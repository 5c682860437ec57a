"""Squeeze-and-excitation (Hu et al., 2018) and CBAM (Woo et al., 2018)."""

from typing import Any

import torch
from torch import Tensor, nn

REDUCTION = 16


def _bottleneck(channels: int) -> nn.Sequential:
    hidden = max(channels // REDUCTION, 4)
    return nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))


class MeanAndPeak(torch.autograd.Function):
    """Autograd's own gradient changes the memory layout, which slows every step after it."""

    @staticmethod
    def forward(context: Any, features: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        # ONNX's tracer returns these in the order in which they were made.
        mean, peak = features.mean(axes, keepdim=True), features.amax(axes, keepdim=True)
        context.axes = axes
        context.save_for_backward(features, peak)
        return mean, peak

    @staticmethod
    def backward(context: Any, of_mean: Tensor, of_peak: Tensor) -> tuple[Tensor, None]:
        features, peak = context.saved_tensors
        gradient = torch.eq(features, peak, out=torch.empty_like(features))
        of_peak = of_peak / gradient.sum(context.axes, keepdim=True)  # Ties share it.
        share = peak.numel() / features.numel()
        return torch.addcmul(share * of_mean, gradient, of_peak, out=gradient), None


class Attention(nn.Module):
    """Squeeze-and-excitation (if `excite`), then CBAM's channel gate and its spatial gate."""

    def __init__(self, channels: int, excite: bool) -> None:
        super().__init__()
        self.excitation = _bottleneck(channels) if excite else None
        self.channel = _bottleneck(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        pooled = torch.stack(MeanAndPeak.apply(features, (2, 3))).flatten(2)
        gate = None
        if self.excitation is not None:
            gate = self.excitation(pooled[0]).sigmoid()
            pooled = pooled * gate
        channel = self.channel(pooled).sum(0).sigmoid()
        features = features * (channel if gate is None else channel * gate)[..., None, None]
        maps = torch.cat(MeanAndPeak.apply(features, (1,)), 1)
        return features * self.spatial(maps).sigmoid()
