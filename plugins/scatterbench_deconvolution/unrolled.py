"""The `admm-unet` method."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_deconvolution import UNROLLED_OPTIONS
from scatterbench_deconvolution.blur import Blur
from scatterbench_deconvolution.steps import START, Steps
from scatterbench_deconvolution.tuning import tune
from scatterbench_deconvolution.unet import UNet

# The steps' settings have much further to go than a weight, so they move this many times faster.
PACE = 20


class AdmmUnet(sb.Method):
    """Each step has its own τ, μ₁, μ₂ and μ₃, which are learned together with the U-Net."""

    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(UNROLLED_OPTIONS, options)
        self.steps, self.unet = Steps(Blur(geometry), relaxation=1.8), UNet(settings.width)
        self.penalties = nn.Buffer(torch.tensor([START] * settings.iterations))
        self.log_factors = nn.Parameter(torch.zeros_like(self.penalties))

    def fit(self, training: sb.Training) -> None:
        settings = self.settings
        tune(self.penalties, self._unrolled, training.val, settings.tuning_frames)
        optimiser = training.optimiser(
            self.parameters(), settings.learning_rate, schedule=sb.linear_decay
        )

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            loss = functional.mse_loss(self(batch.speckle), batch.target)
            optimiser.minimise(loss)
            return {"loss": loss}

        training.loop(step, settings.train_steps, settings.batch_size)

    def forward(self, speckle: Tensor) -> Tensor:
        image = self._unrolled(speckle)
        return (image + self.unet(image)).clamp(0, 1)

    def _unrolled(self, speckle: Tensor) -> Tensor:
        blur, penalties = self.steps.blur, self.penalties * (PACE * self.log_factors).exp()
        light, transfer = blur(speckle)
        # The first step's penalties also set the first guess, which is thus learned.
        _, mu1, mu2, mu3 = penalties[0]
        start = blur.filtered(light, transfer, (mu2 * blur.roughness + mu3) / mu1)
        return self.steps(light, transfer, start, penalties)
