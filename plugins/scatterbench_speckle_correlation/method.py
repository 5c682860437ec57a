"""The `speckle-correlation` method."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_frames.reduction import TINY, at_most
from scatterbench_speckle_correlation import OPTIONS
from scatterbench_speckle_correlation.autocorrelation import Autocorrelation, lags
from scatterbench_speckle_correlation.retrieval import PaddedFourierTransform, retrieve

# Candidates, as shares of the target's side: the object's extent and the longest lag kept.
EXTENTS = (0.55, 0.7, 0.85, 1.0)
REACHES = (0.75, 1.0, 1.25)
TUNING_FRAMES = 128
TUNING_BATCH = 8
START_LEVEL = 0.1


class SpeckleCorrelation(sb.RandomMethod):
    """Recovers an object up to a shift and a half turn, and centres it."""

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(OPTIONS, options)
        self.size = at_most(geometry.target, settings.side)
        grid = (2 * self.size[0], 2 * self.size[1])
        self.noise_shape = (settings.restarts, *grid)
        self.autocorrelation = Autocorrelation(geometry, self.size)
        self.transform = PaddedFourierTransform(*self.size)
        self.support = nn.Buffer(torch.ones(grid))
        self.window = nn.Buffer(torch.ones(grid))
        self.brightness = nn.Buffer(torch.tensor(1.0))

    def forward(self, speckle: Tensor, noise: Tensor) -> Tensor:
        autocorrelation = self.autocorrelation(speckle).clamp(min=0) * self.window
        # Wiener–Khinchin: its transform is the object's power spectrum.
        magnitude = torch.fft.rfft2(autocorrelation).real.clamp(min=0).sqrt()
        support, starts = (x[..., : self.size[0], : self.size[1]] for x in (self.support, noise))
        starts = START_LEVEL * starts.abs()
        image = _centred(
            retrieve(self.transform, magnitude, support, starts, self.settings.iterations)
        )
        if self.size != self.geometry.target:
            image = functional.interpolate(image, self.geometry.target, mode="bilinear")
        level = image.mean((-2, -1), keepdim=True).clamp(min=TINY)
        return (image * self.brightness / level).clamp(0, 1)

    def fit(self, training: sb.Training) -> None:
        count = min(len(training.val), TUNING_FRAMES)
        spread = np.arange(count) * len(training.val) // count
        speckle, target = training.val.take(spread)
        generator = torch.Generator().manual_seed(training.seed)
        noise = torch.randn(count, *self.noise_shape, generator=generator).to(speckle.device)
        self.brightness.copy_(target.mean())

        def quality(limits: tuple[float, float]) -> float:
            self._limit(*limits)
            images = map(self, speckle.split(TUNING_BATCH), noise.split(TUNING_BATCH))
            return float(_aligned_correlation(torch.cat(list(images)), target).mean())

        self._limit(*max(product(EXTENTS, REACHES), key=quality))

    def _limit(self, extent: float, reach: float) -> None:
        rows, columns = (torch.arange(2 * side) < extent * side for side in self.size)
        self.support.copy_(rows[:, None] & columns)
        rows, columns = (lags(2 * side) / (reach * side) for side in self.size)
        # Flat out to half the reach, then a raised cosine.
        taper = (2 * torch.hypot(rows[:, None], columns) - 1).clamp(0, 1)
        self.window.copy_((1 + torch.cos(torch.pi * taper)) / 2)


def _centred(image: Tensor) -> Tensor:
    """Moved, by linear interpolation, until its centre of mass is in the middle."""

    def mover(profile: Tensor) -> Tensor:
        side = profile.shape[-1]
        place = torch.arange(side, device=profile.device) - (side - 1) / 2
        centre = (profile * place).sum(-1) / profile.sum(-1).clamp(min=TINY)
        return (1 - (place[:, None] + centre[..., None, None] - place).abs()).clamp(min=0)

    return mover(image.sum(-1)) @ image @ mover(image.sum(-2)).mT


def _aligned_correlation(images: Tensor, targets: Tensor) -> Tensor:
    """Each image's best Pearson correlation over shifts and a half turn."""

    def spectrum(x: Tensor) -> Tensor:
        centred = x - x.mean((-2, -1), keepdim=True)
        return torch.fft.rfft2(functional.normalize(centred.flatten(2), dim=2).view_as(x))

    turns = torch.cat([images, images.flip(-2, -1)], dim=1)
    products = spectrum(turns) * spectrum(targets).conj()
    return torch.fft.irfft2(products, targets.shape[-2:]).amax((1, 2, 3))
