"""For diffusers and fibres, which spread every point of the object over the whole frame."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_frames.reduction import at_most, pooled
from scatterbench_glimpse.computed_pairs import ComputedPairs
from scatterbench_glimpse.dense_inputs import (
    AmplitudeViews,
    SmoothedLogSpectrum,
    shape_and_level,
    stationarity,
)
from scatterbench_glimpse.experts import ExpertOutputs, Experts
from scatterbench_glimpse.loss import log_errors
from scatterbench_glimpse.moves import moved
from scatterbench_glimpse.path import CHUNK, LossFunction, ReconstructionPath
from scatterbench_glimpse.screen_fit import fit_media
from scatterbench_glimpse.synthetic_spectra import SpectrumSynthesiser

IMAGE_SIDE = 32
# Shares of the training frames that come as if through another medium, and through a drifted one.
FOREIGN_SHARE, DRIFTED_SHARE = 0.15, 0.35
# The spread of the log of the factor that each bin of a training spectrum is multiplied by.
GRAIN = 0.5
# Recorded pairs for each computed one, where there are any. With more, it learns them by heart.
RECORDED_SHARE = 0.25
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

    def calibrate(self, sample: sb.Batch, train: sb.Samples) -> LossFunction:
        targets = pooled(sample.target, self.size)
        spectra = shape_and_level(torch.cat([*map(self.spectrum, sample.speckle.split(CHUNK))]))
        self.standard_pixels.calibrate(self.views(sample.speckle).flatten(1))
        self.standard_spectra.calibrate(spectra)
        spread_out = sample.speckle[:: math.ceil(len(targets) / STATIONARITY_FRAMES)]
        if stationarity(spread_out) < LEAST_STATIONARITY:
            # Left blind, that expert learns what objects look like, which no drift can spoil.
            self.standard_spectra.gain.zero_()
        self.network.start_from(targets.mean(0).flatten())
        if self.standard_spectra.gain > 0 and (media := fit_media(train, self.size)):
            return partial(self._screen_loss, ComputedPairs(media, self.spectrum, self._features))
        return partial(self._loss, SpectrumSynthesiser(targets, self.standard_spectra(spectra)))

    @torch.no_grad()
    def tune_on_validation(self, val: sb.Samples) -> None:
        """Training frames become too familiar, so the level of trust is set on new ones."""
        errors = torch.zeros(len(TRUST_OFFSETS))
        for speckle, target in val.batches(CHUNK):
            outputs = self._run_experts(_drifted(self.views(speckle)), speckle)
            images = torch.stack([self._image(outputs.blend(o)) for o in TRUST_OFFSETS])
            small = pooled(target, self.size)
            errors += log_errors(images, small).sum(1).cpu()
        self.network.trust.bias.add_(TRUST_OFFSETS[int(errors.argmin())])

    def _run_experts(self, views: Tensor, speckle: Tensor) -> ExpertOutputs:
        spectra = self._features(self.spectrum(speckle))
        return ExpertOutputs(*self.network(self.standard_pixels(views.flatten(1)), spectra))

    def _features(self, log_power: Tensor) -> Tensor:
        return self.standard_spectra.forward(shape_and_level(log_power))

    def _regrained(self, speckle: Tensor) -> Tensor:
        log_power = self.spectrum(speckle)
        return self._features(log_power + GRAIN * torch.randn_like(log_power))

    def _loss(self, synthesiser: SpectrumSynthesiser, batch: sb.Batch, done: Tensor) -> Tensor:
        target = pooled(batch.target, self.size)
        views, recorded = _drifted(self.views(batch.speckle)), self._regrained(batch.speckle)
        synthetic, bent = synthesiser.pairs_like(target)
        return self._error(views, torch.cat([recorded, synthetic]), torch.cat([target, bent]))

    def _screen_loss(self, computed: ComputedPairs, batch: sb.Batch, done: Tensor) -> Tensor:
        target = pooled(batch.target, self.size)
        frames, spectra, bent = computed.like(target)
        kept = math.ceil(RECORDED_SHARE * len(target))
        views = _drifted(self.views(torch.cat([batch.speckle[:kept], frames])))
        spectra = torch.cat([self._regrained(batch.speckle[:kept]), spectra])
        return self._error(views, spectra, torch.cat([target[:kept], bent]))

    def _error(self, views: Tensor, spectra: Tensor, targets: Tensor) -> Tensor:
        """There is a spectrum for each of `targets`, and a view for the first of them."""
        outputs = ExpertOutputs(*self.network(self.standard_pixels(views.flatten(1)), spectra))
        # Each expert learns alone. The blend teaches only the trust.
        blend = outputs._replace(
            from_pixels=outputs.from_pixels.detach(),
            from_spectrum=outputs.from_spectrum[: len(views)].detach(),
        ).blend()
        images = self._image(torch.cat([outputs.from_pixels, blend, outputs.from_spectrum]))
        viewed = targets[: len(views)]
        return log_errors(images, torch.cat([viewed, viewed, targets])).mean()

    def _image(self, flat: Tensor) -> Tensor:
        return flat.unflatten(1, (1, *self.size))


def _drifted(views: Tensor) -> Tensor:
    """Some frames mixed with a moved copy, which has the same statistics and matches nothing."""
    chance = torch.rand(len(views), 1, 1, 1, device=views.device)
    kept = ((chance - FOREIGN_SHARE) / DRIFTED_SHARE).clamp(0, 1)
    level = views.mean((2, 3), keepdim=True)
    own = views - level
    return level + kept * own + (1 - kept**2).sqrt() * moved(own, max(views.shape[2:]), turning=1)
