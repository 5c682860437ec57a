"""Pix2Pix's losses and training step."""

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
from scatterbench_pix2pix.generator import Generator, ImageNorm

MOST_LEVELS = 8


class Pix2Pix(sb.Method):
    def __init__(
        self,
        geometry: sb.Geometry,
        train_steps: int,
        batch_size: int,
        learning_rate: float,
        width: int,
        critic_width: int,
        size: int,
        l1_weight: float,
        statistics: str,
    ) -> None:
        super().__init__(geometry)
        self.train_steps, self.batch_size = train_steps, batch_size
        self.learning_rate, self.l1_weight = learning_rate, l1_weight
        smallest = max(size, SMALLEST_SIDE)
        levels = min(min(sb.Grid(geometry, smallest=smallest).size).bit_length() - 1, MOST_LEVELS)
        self.grid = sb.Grid(geometry, 2**levels, smallest)
        norm = ImageNorm if statistics == "image" else nn.BatchNorm2d
        self.generator = Generator(levels, width, norm)
        self.critic = patch_discriminator(2, critic_width, nn.BatchNorm2d, bias=False)
        self.apply(initialise)

    def fit(self, training: sb.Training) -> None:
        for_generator, for_critic = (
            training.optimiser(
                network.parameters(), self.learning_rate, BETAS, schedule=flat_then_falling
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
            for_generator.minimise(adversarial + self.l1_weight * l1)
            return {"l1": l1, "adversarial": adversarial, "discriminator": critic}

        training.loop(step, self.train_steps, self.batch_size)

    def forward(self, speckle: Tensor) -> Tensor:
        return self.grid.output_signed(self.generator(self.grid.place_signed(speckle)))

    def _judged(self, speckle: Tensor, image: Tensor, label: float) -> Tensor:
        logits = self.critic(torch.cat([speckle, image], 1))
        return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))
