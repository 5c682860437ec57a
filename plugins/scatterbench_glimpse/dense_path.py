"""For diffusers and fibres, which spread every point of the object over the whole frame."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_frames.reduction import at_most
from scatterbench_glimpse.dense_inputs import AmplitudeViews, SmoothedLogSpectrum, stationarity
from scatterbench_glimpse.experts import ExpertOutputs, Experts
from scatterbench_glimpse.loss import log_errors
from scatterbench_glimpse.moves import moved
from scatterbench_glimpse.path import CHUNK, LossFunction, ReconstructionPath
from scatterbench_glimpse.synthetic_spectra import SpectrumSynthesiser

IMAGE_SIDE = 32
# Shares of the training frames that come as if through another medium, and through a drifted one.
FOREIGN_SHARE, DRIFTED_SHARE = 0.15, 0.35
# The spread of the log of the factor that each bin of a training spectrum is multiplied by.
GRAIN = 0.5
# This root of the power has nearly the same noise all over the spectrum.
ROOT = 4
# Training frames give about 0.03 behind a fibre, and over 0.5 behind a diffuser.
LEAST_STATIONARITY, STATIONARITY_FRAMES = 0.15, 256
TRUST_OFFSETS = [half / 2 for half in range(-4, 13)]


class Standardiser(nn.Module):
    """Takes away each value's own mean, and divides all by one spread."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.mean, self.gain = nn.Buffer(torch.zeros(count)), nn.Buffer(torch.ones(()))

    def calibrate(self, rows: Tensor) -> None:
        self.mean.copy_(rows.mean(0))
        self.gain.copy_(1 / (rows - self.mean).square().mean().sqrt().clamp(min=1e-6))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) * self.gain


class DensePath(ReconstructionPath):
    network: Experts
    batch_factor, rate_factor, weight_decay = 2, 0.4, 0.1

    def __init__(self, geometry: sb.Geometry, hidden: int) -> None:
        super().__init__()
        self.target_size, self.size = geometry.target, at_most(geometry.target, IMAGE_SIDE)
        self.views, self.spectrum = (
            AmplitudeViews(geometry.speckle),
            SmoothedLogSpectrum(geometry.speckle),
        )
        pixels, bins = math.prod(self.views.shape), self.spectrum.count + 1
        self.standard_pixels, self.standard_spectra = Standardiser(pixels), Standardiser(bins)
        self.network = Experts(pixels, bins, hidden, math.prod(self.size))
        self.feature_channels = hidden

    def forward(self, speckle: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self._run_experts(self.views(speckle), speckle)
        image = self._image(outputs.blend())
        if self.size != self.target_size:
            image = functional.interpolate(image, self.target_size, mode="bilinear")
        return image, outputs.hidden[..., None, None]

    def calibrate(self, sample: sb.Batch) -> LossFunction:
        targets = functional.adaptive_avg_pool2d(sample.target, self.size)
        spectra = _shape_and_level(torch.cat([*map(self.spectrum, sample.speckle.split(CHUNK))]))
        self.standard_pixels.calibrate(self.views(sample.speckle).flatten(1))
        self.standard_spectra.calibrate(spectra)
        spread_out = sample.speckle[:: math.ceil(len(targets) / STATIONARITY_FRAMES)]
        if stationarity(spread_out) < LEAST_STATIONARITY:
            # Left blind, that expert learns what objects look like, which no drift can spoil.
            self.standard_spectra.gain.zero_()
        self.network.start_from(targets.mean(0).flatten())
        return partial(self._loss, SpectrumSynthesiser(targets, self.standard_spectra(spectra)))

    @torch.no_grad()
    def tune_on_validation(self, val: sb.Samples) -> None:
        """Training frames become too familiar, so the level of trust is set on new ones."""
        errors = torch.zeros(len(TRUST_OFFSETS))
        for speckle, target in val.batches(CHUNK):
            outputs = self._run_experts(_drifted(self.views(speckle)), speckle)
            images = torch.stack([self._image(outputs.blend(o)) for o in TRUST_OFFSETS])
            small = functional.adaptive_avg_pool2d(target, self.size)
            errors += log_errors(images, small).sum(1).cpu()
        self.network.trust.bias.add_(TRUST_OFFSETS[int(errors.argmin())])

    def _run_experts(self, views: Tensor, speckle: Tensor) -> ExpertOutputs:
        spectra = self.standard_spectra(_shape_and_level(self.spectrum(speckle)))
        return ExpertOutputs(*self.network(self.standard_pixels(views.flatten(1)), spectra))

    def _loss(self, synthesiser: SpectrumSynthesiser, batch: sb.Batch, done: Tensor) -> Tensor:
        target = functional.adaptive_avg_pool2d(batch.target, self.size)
        pixels = self.standard_pixels(_drifted(self.views(batch.speckle)).flatten(1))
        log_power = self.spectrum(batch.speckle)
        regrained = _shape_and_level(log_power + GRAIN * torch.randn_like(log_power))
        synthetic, bent = synthesiser.pairs_like(target)
        spectra = torch.cat([self.standard_spectra(regrained), synthetic])
        outputs = ExpertOutputs(*self.network(pixels, spectra))
        # Each expert learns alone. The blend teaches only the trust.
        blend = outputs._replace(
            from_pixels=outputs.from_pixels.detach(),
            from_spectrum=outputs.from_spectrum[: len(target)].detach(),
        ).blend()
        images = self._image(torch.cat([outputs.from_pixels, blend, outputs.from_spectrum]))
        return log_errors(images, torch.cat([target, target, target, bent])).mean()

    def _image(self, flat: Tensor) -> Tensor:
        return flat.unflatten(1, (1, *self.size))


def _shape_and_level(log_power: Tensor) -> Tensor:
    level = log_power.exp().mean(1, keepdim=True).log()
    return torch.cat([((log_power - level) / ROOT).exp(), level], 1)


def _drifted(views: Tensor) -> Tensor:
    """Some frames mixed with a moved copy, which has the same statistics and matches nothing."""
    chance = torch.rand(len(views), 1, 1, 1, device=views.device)
    kept = ((chance - FOREIGN_SHARE) / DRIFTED_SHARE).clamp(0, 1)
    level = views.mean((2, 3), keepdim=True)
    own = views - level
    return level + kept * own + (1 - kept**2).sqrt() * moved(own, max(views.shape[2:]), turning=1)
