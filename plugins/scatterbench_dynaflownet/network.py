"""The velocity field v(z, t | speckle): a four-stage U-Net of TCResAttnBlocks."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench_dynaflownet.attention import Attention

STAGES = 4
WIDTH_FACTORS = (1, 2, 4, 8, 8)
GROUPS = 8


@dataclass(frozen=True)
class Mechanisms:
    """Which mechanisms a network has. Each ablation adds one to the one before."""

    cbam: bool = False
    spectral_time: bool = False
    speckle_fusion: bool = False
    excitation: bool = False


class SpectralEmbedding(nn.Module):
    """Equation 9: sin(10^(4k/d)·t) and cos(10^(4k/d)·t), interleaved."""

    def __init__(self, size: int) -> None:
        super().__init__()
        exponents = 4 * torch.arange(size // 2, dtype=torch.float64) / size
        self.frequencies = nn.Buffer((10**exponents).float(), persistent=False)

    def forward(self, time: Tensor) -> Tensor:
        angles = time * self.frequencies
        return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class TCResAttnBlock(nn.Module):
    """Two convolutions with a residual path, conditioned on time and on the speckle."""

    def __init__(
        self,
        widths: tuple[int, int, int],
        time_size: int,
        speckle_channels: int,
        mechanisms: Mechanisms,
    ) -> None:
        super().__init__()
        inputs, hidden, outputs = widths
        self.scales = mechanisms.spectral_time
        self.first = nn.Conv2d(inputs, hidden, 3, padding=1, bias=False)
        self.first_norm = nn.GroupNorm(math.gcd(GROUPS, hidden), hidden)
        self.time = nn.Linear(time_size, hidden * (2 if self.scales else 1))
        self.fusion = (
            nn.Conv2d(speckle_channels, hidden, 1, bias=False)
            if mechanisms.speckle_fusion
            else None
        )
        self.second = nn.Conv2d(hidden, outputs, 3, padding=1, bias=False)
        self.second_norm = nn.GroupNorm(math.gcd(GROUPS, outputs), outputs)
        self.attention = (
            Attention(outputs, mechanisms.excitation) if mechanisms.cbam else nn.Identity()
        )
        self.skip = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, features: Tensor, time: Tensor, speckle: Tensor) -> Tensor:
        hidden = self.first_norm(self.first(features))
        shift = self.time(time)[..., None, None]
        if self.scales:
            scale, shift = shift.chunk(2, dim=1)
            hidden = torch.addcmul(shift, hidden, 1 + scale)
        else:
            hidden = hidden + shift
        if self.fusion is not None:
            hidden = hidden + self.fusion(speckle)
        hidden = functional.silu(self.second_norm(self.second(functional.silu(hidden))))
        return self.attention(hidden) + self.skip(features)


class VelocityField(nn.Module):
    """Sides must be multiples of 16 · `patch`. A `patch` above 1 folds pixels into channels."""

    def __init__(self, base: int, patch: int, mechanisms: Mechanisms) -> None:
        super().__init__()
        self.patch = patch
        pixels, time_size = patch**2, 4 * base
        widths = [base * factor for factor in WIDTH_FACTORS]

        def block(inputs: int, hidden: int, outputs: int) -> TCResAttnBlock:
            return TCResAttnBlock((inputs, hidden, outputs), time_size, pixels, mechanisms)

        self.time = (
            nn.Sequential(
                SpectralEmbedding(2 * base),
                nn.Linear(2 * base, time_size),
                nn.SiLU(),
                nn.Linear(time_size, time_size),
                nn.SiLU(),
            )
            if mechanisms.spectral_time
            else nn.Linear(1, time_size)
        )
        self.stem = nn.Conv2d(2 * pixels, base, 3, padding=1)
        above = [base, *widths]
        self.encoder = nn.ModuleList(block(above[i], widths[i], widths[i]) for i in range(STAGES))
        self.bottleneck = block(widths[-2], widths[-1], widths[-1])
        self.refine = (
            Attention(widths[-1], excite=False) if mechanisms.excitation else nn.Identity()
        )
        self.decoder = nn.ModuleList(
            block(2 * widths[i], widths[i], above[i]) for i in reversed(range(STAGES))
        )
        self.head = nn.Conv2d(base, pixels, 3, padding=1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, state: Tensor, time: Tensor, speckle: Tensor) -> Tensor:
        """`time` is N×1, or 1×1 when the whole batch shares it."""
        embedding = self.time(time)
        speckles = [functional.pixel_unshuffle(speckle, self.patch)]
        features = torch.cat([functional.pixel_unshuffle(state, self.patch), speckles[0]], 1)
        features = self.stem(features)
        skips = []
        for block in self.encoder:
            skips.append(block(features, embedding, speckles[-1]))
            features = functional.avg_pool2d(skips[-1], 2)
            # Halving bilinearly is the mean of each 2×2 square.
            speckles.append(functional.avg_pool2d(speckles[-1], 2))
        features = self.refine(self.bottleneck(features, embedding, speckles.pop()))
        for block in self.decoder:
            features = functional.interpolate(features, scale_factor=2.0, mode="bilinear")
            features = block(torch.cat([features, skips.pop()], 1), embedding, speckles.pop())
        return functional.pixel_shuffle(self.head(features), self.patch)
