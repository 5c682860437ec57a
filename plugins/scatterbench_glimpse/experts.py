"""Two dense networks, one for a known medium and one for any, and the trust between them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

BLOCKS, DROPOUT = 2, 0.1


class Expert(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.entry = nn.Linear(inputs, hidden)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(hidden),
                nn.Linear(hidden, 2 * hidden),
                nn.GELU(),
                nn.Dropout(DROPOUT),
                nn.Linear(2 * hidden, hidden),
            )
            for _ in range(BLOCKS)
        )
        self.norm, self.exit = nn.LayerNorm(hidden), nn.Linear(hidden, outputs)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.entry(inputs)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        hidden = self.norm(hidden)
        return self.exit(hidden).sigmoid(), hidden


class ExpertOutputs(NamedTuple):
    from_pixels: Tensor
    from_spectrum: Tensor
    trust: Tensor
    hidden: Tensor

    def blend(self, offset: float = 0.0) -> Tensor:
        """`trust` is the log odds on the pixels."""
        weight = (self.trust + offset).sigmoid()
        return self.from_spectrum + weight * (self.from_pixels - self.from_spectrum)


class Experts(nn.Module):
    """Images are flat. There may be more spectra than frames."""

    def __init__(self, pixels: int, bins: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.pixels, self.spectrum = Expert(pixels, hidden, outputs), Expert(bins, hidden, outputs)
        self.trust = nn.Linear(hidden, 1)

    def start_from(self, image: Tensor) -> None:
        with torch.no_grad():
            for expert in (self.pixels, self.spectrum):
                expert.exit.bias.copy_(image.logit(eps=0.01))

    def forward(self, pixels: Tensor, spectra: Tensor) -> tuple[Tensor, ...]:
        """The fields of `ExpertOutputs`."""
        from_pixels, hidden = self.pixels(pixels)
        return from_pixels, self.spectrum(spectra)[0], self.trust(hidden), hidden
