"""The `dehaze` method."""

from itertools import product
from math import prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_frames.reduction import TINY

# Candidate widths of the two Gaussian blurs, as shares of the target's side.
DENOISING_WIDTHS = (1 / 256, 1 / 128, 1 / 64, 3 / 128, 1 / 32, 3 / 64)
VEIL_WIDTHS = (1 / 16, 1 / 8, 1 / 4)
# Speckle noise grows with the veil, so removing more than all of it also thresholds the noise.
VEIL_SHARES = (0.8, 1.0, 1.1, 1.2, 1.3, 1.5)
# The veil of an opaque medium, in units of the mean validation frame. The last corrects nothing.
AIRLIGHTS = (1.0, 1.25, 1.5, 2.0, 4.0, torch.inf)
LEAST_TRANSMISSION = 0.1
TUNING_PIXELS = 2**20


class Blur(nn.Module):
    """A Gaussian blur whose width can be set, with weights that sum to 1 at the edges too."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.rows, self.columns = (nn.Buffer(torch.eye(side)) for side in size)

    def set_width(self, share: float) -> None:
        for matrix in (self.rows, self.columns):
            place = torch.arange(len(matrix)) / (share * len(matrix))
            weights = torch.softmax(-((place[:, None] - place) ** 2) / 2, dim=1)
            # Denormal numbers in the tails would slow a CPU many times over.
            matrix.copy_(weights * (weights > TINY))

    def forward(self, images: Tensor) -> Tensor:
        return self.rows @ images @ self.columns.T


class Dehaze(sb.Method):
    """Inverts frame = scene·t + airlight·(1 − t), for bright objects on a dark ground."""

    def __init__(self, geometry: sb.Geometry) -> None:
        super().__init__(geometry)
        self.denoise, self.spread = Blur(geometry.target), Blur(geometry.target)
        self.veil_share = nn.Buffer(torch.tensor(1.0))
        self.airlight = nn.Buffer(torch.tensor(1.0))
        self.gain = nn.Buffer(torch.tensor(1.0))

    def forward(self, speckle: Tensor) -> Tensor:
        layers = self._separate(self._on_target_grid(speckle))
        return (self.gain * self._unveil(*layers)).clamp(0, 1)

    def fit(self, training: sb.Training) -> None:
        pixels = max(prod(self.geometry.speckle), prod(self.geometry.target))
        count = min(len(training.val), max(TUNING_PIXELS // pixels, 16))
        speckle, target = training.val.take(np.arange(count) * len(training.val) // count)
        frames = self._on_target_grid(speckle)
        level = max(float(frames.mean()), TINY)

        trials = []
        for widths in product(DENOISING_WIDTHS, VEIL_WIDTHS):
            self._set_widths(*widths)
            layers = self._separate(frames)
            for share, airlight in product(VEIL_SHARES, AIRLIGHTS):
                self._set_haze(share, airlight * level)
                scene = self._unveil(*layers)
                gain = (scene * target).sum() / scene.square().sum().clamp(min=TINY)
                error = functional.mse_loss((gain * scene).clamp(0, 1), target)
                trials.append((float(error), widths, (share, airlight * level), float(gain)))
        _, widths, haze, best_gain = min(trials)
        self._set_widths(*widths)
        self._set_haze(*haze)
        self.gain.fill_(best_gain)

    def _on_target_grid(self, speckle: Tensor) -> Tensor:
        if self.geometry.speckle == self.geometry.target:
            return speckle
        return functional.interpolate(
            speckle, self.geometry.target, mode="bilinear", antialias=True
        )

    def _separate(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The denoised frame, and its veil: the local mean once the bright parts are cut off."""
        smooth = self.denoise(frames)
        return smooth, self.spread(torch.minimum(smooth, self.spread(smooth)))

    def _unveil(self, smooth: Tensor, veil: Tensor) -> Tensor:
        transmission = (1 - veil / self.airlight).clamp(min=LEAST_TRANSMISSION)
        return (smooth - self.veil_share * veil).clamp(min=0) / transmission

    def _set_widths(self, denoising: float, veil: float) -> None:
        self.denoise.set_width(denoising)
        self.spread.set_width(veil)

    def _set_haze(self, veil_share: float, airlight: float) -> None:
        self.veil_share.fill_(veil_share)
        self.airlight.fill_(airlight)
