"""Training pairs that were never recorded: bent targets, seen through fitted and new screens."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from scatterbench_glimpse.bending import bent
from scatterbench_glimpse.dense_inputs import SmoothedLogSpectrum
from scatterbench_glimpse.path import CHUNK
from scatterbench_glimpse.screen_fit import FittedMedium
from scatterbench_glimpse.synthetic_spectra import SpectrumSynthesiser

# The share of the weakest bin of the recorded spectra that is taken for the camera's noise.
NOISE_SHARE = 0.9
# For each medium and step. Drawing one for every frame would cost more than the frames do.
NEW_SCREENS = 8


class ComputedPairs:
    """`features` turns log spectra into the rows that the spectrum expert reads."""

    def __init__(
        self,
        media: list[FittedMedium],
        spectrum: SmoothedLogSpectrum,
        features: Callable[[Tensor], Tensor],
    ) -> None:
        self._spectrum, self._features = spectrum, features
        self._screens = [(screen, screen.envelope(pairs.target)) for screen, pairs in media]
        recorded = torch.cat(
            [spectrum(frames) for _, pairs in media for frames in pairs.speckle.split(CHUNK)]
        )
        computed = torch.cat(
            [
                spectrum(screen.record(screen.light(targets) * screen.transmission))
                for screen, pairs in media
                for targets in pairs.target.split(CHUNK)
            ]
        )
        # The camera adds noise, and its pixels weaken the higher frequencies.
        power = recorded.exp().mean(0)
        self._noise = NOISE_SHARE * power.min()
        gain = ((power - self._noise) / computed.exp().mean(0)).view(1, len(spectrum.rows), -1)
        self._gain = functional.avg_pool2d(gain, 3, 1, 1, count_include_pad=False).flatten()
        # What is still amiss depends on the object, and no longer on the screen's grain.
        missed = features(recorded) - self._as_recorded(computed)
        self._mean_missed = missed.mean(0)
        all_targets = torch.cat([pairs.target for _, pairs in media])
        self._missed = SpectrumSynthesiser(all_targets, missed - self._mean_missed)

    def like(self, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Frames through the known media, spectra through new ones, and the bent `targets`."""
        # A spectrum cannot tell where an object is, so moving one would only blur the answer.
        targets = bent(targets, centred=True)
        device, known, new = targets.device, [], []
        for (screen, envelope), part in zip(
            self._screens, targets.chunk(len(self._screens)), strict=False
        ):
            light, count = screen.light(part), len(part)
            grain = torch.randn(NEW_SCREENS, 1, *envelope.shape, dtype=torch.cfloat, device=device)
            strangers = (envelope * grain)[torch.arange(count, device=device) % NEW_SCREENS]
            new.append(screen.record(light * strangers))
            shifts = screen.wander * torch.randn(count, 2, device=device)
            explained = screen.record(light * screen.transmission, shifts)
            known.append(explained + screen.haze.abs() * new[-1])
        spectra = self._as_recorded(self._spectrum(torch.cat(new)))
        return (
            torch.cat(known),
            spectra + self._mean_missed + self._missed.expected(targets),
            targets,
        )

    def _as_recorded(self, log_power: Tensor) -> Tensor:
        return self._features((log_power.exp() * self._gain + self._noise).log())
