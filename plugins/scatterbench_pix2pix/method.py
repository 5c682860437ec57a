"""Pix2Pix's losses and training step."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_gan.parts import (
    BETAS,
    SMALLEST_SIDE,
    flat_then_falling,
    initialise,
    patch_discriminator,
)
from scatterbench_pix2pix import OPTIONS
from scatterbench_pix2pix.generator import Generator, ImageNorm

MOST_LEVELS = 8


class Pix2Pix(sb.Method):
    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(OPTIONS, options)
        smallest = max(settings.size, SMALLEST_SIDE)
        levels = min(min(sb.Grid(geometry, smallest=smallest).size).bit_length() - 1, MOST_LEVELS)
        self.grid = sb.Grid(geometry, 2**levels, smallest)
        norm = ImageNorm if settings.statistics == "image" else nn.BatchNorm2d
        self.generator = Generator(levels, settings.width, norm)
        self.critic = patch_discriminator(2, settings.critic_width, nn.BatchNorm2d, bias=False)
        self.apply(initialise)

    def fit(self, training: sb.Training) -> None:
        settings = self.settings
        for_generator, for_critic = (
            training.optimiser(
                network.parameters(), settings.learning_rate, BETAS, schedule=flat_then_falling
            )
            for network in (self.generator, self.critic)
        )

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            speckle, real = map(self.grid.place_signed, batch)
            fake = self.generator(speckle)
            critic = (
                self._judged(speckle, real, 1.0) + self._judged(speckle, fake.detach(), 0.0)
            ) / 2
            for_critic.minimise(critic)
            adversarial, l1 = self._judged(speckle, fake, 1.0), functional.l1_loss(fake, real)
            for_generator.minimise(adversarial + settings.l1_weight * l1)
            return {"l1": l1, "adversarial": adversarial, "discriminator": critic}

        training.loop(step, settings.train_steps, settings.batch_size)

    def forward(self, speckle: Tensor) -> Tensor:
        return self.grid.output_signed(self.generator(self.grid.place_signed(speckle)))

    def _judged(self, speckle: Tensor, image: Tensor, label: float) -> Tensor:
        logits = self.critic(torch.cat([speckle, image], 1))
        return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))
