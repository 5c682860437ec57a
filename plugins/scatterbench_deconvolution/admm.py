"""The `admm` method."""

from typing import Any

import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_deconvolution import ADMM_OPTIONS
from scatterbench_deconvolution.blur import Blur
from scatterbench_deconvolution.steps import START, Steps
from scatterbench_deconvolution.tuning import tune


class Admm(sb.Method):
    """Repeats one step, whose τ, μ₁, μ₂ and μ₃ come from validation."""

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = sb.OptionValues(ADMM_OPTIONS, options)
        self.steps = Steps(Blur(geometry), relaxation=1.4)
        self.penalties = nn.Buffer(torch.tensor([START]))

    def fit(self, training: sb.Training) -> None:
        tune(self.penalties, self, training.val, self.settings.tuning_frames)

    def forward(self, speckle: Tensor) -> Tensor:
        blur, tau = self.steps.blur, self.penalties[0, 0]
        light, transfer = blur(speckle)
        # Starting from an image that meets the constraints halves the steps. τ follows the noise.
        guess = blur.target(blur.filtered(light, transfer, tau * (2 + 4 * blur.roughness)))
        start = blur.spectrum(guess.clamp(0, 1))
        image = self.steps(light, transfer, start, self.penalties, self.settings.iterations)
        return image.clamp(0, 1)
