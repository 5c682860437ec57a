"""CycleGAN's losses and training step."""

from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import l1_loss
from torch.utils.checkpoint import checkpoint

import scatterbench as sb
from scatterbench_cyclegan import OPTIONS
from scatterbench_cyclegan.generator import generator
from scatterbench_cyclegan.pool import ImagePool
from scatterbench_gan.parts import (
    BETAS,
    SMALLEST_SIDE,
    flat_then_falling,
    initialise,
    patch_discriminator,
)

# A step has six passes through a generator. From this many pixels in a batch, their activations
# are computed again for the gradients, and not all held at once.
MOST_PIXELS_HELD = 2**20


def _translate(generator: nn.Module, frames: Tensor) -> Tensor:
    if frames.numel() < MOST_PIXELS_HELD:
        return generator(frames)
    return checkpoint(generator, frames, use_reentrant=False, preserve_rng_state=False)


def _off_by(scores: Tensor, label: float) -> Tensor:
    return (scores - label).square().mean()


def _critic_loss(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    return (_off_by(critic(real), 1) + _off_by(critic(fake), 0)) / 2


class CycleGAN(sb.Method):
    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(OPTIONS, options)
        self.grid = sb.Grid(geometry, 4, SMALLEST_SIDE)
        self.to_image, self.to_speckle = (
            generator(settings.width, settings.blocks) for _ in range(2)
        )
        self.image_critic, self.speckle_critic = (
            patch_discriminator(1, settings.critic_width, nn.InstanceNorm2d, bias=True)
            for _ in range(2)
        )
        self.apply(initialise)

    def fit(self, training: sb.Training) -> None:
        settings = self.settings
        for_generators, for_critics = (
            training.optimiser(
                nn.ModuleList(pair).parameters(),
                settings.learning_rate,
                BETAS,
                schedule=flat_then_falling,
            )
            for pair in ([self.to_image, self.to_speckle], [self.image_critic, self.speckle_critic])
        )
        images, speckles = (ImagePool(self.grid.shape).to(training.device) for _ in range(2))
        to_image, to_speckle = (partial(_translate, g) for g in (self.to_image, self.to_speckle))

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            speckle, image = map(self.grid.place_signed, batch)
            fake_image, fake_speckle = to_image(speckle), to_speckle(image)
            adversarial = _off_by(self.image_critic(fake_image), 1) + _off_by(
                self.speckle_critic(fake_speckle), 1
            )
            cycle = l1_loss(to_speckle(fake_image), speckle) + l1_loss(
                to_image(fake_speckle), image
            )
            identity = l1_loss(to_image(image), image) + l1_loss(to_speckle(speckle), speckle)
            for_generators.minimise(
                adversarial + settings.cycle_weight * cycle + settings.identity_weight * identity
            )
            critics = _critic_loss(self.image_critic, image, images(fake_image)) + _critic_loss(
                self.speckle_critic, speckle, speckles(fake_speckle)
            )
            for_critics.minimise(critics)
            return {
                "cycle": cycle,
                "identity": identity,
                "adversarial": adversarial,
                "discriminators": critics,
            }

        training.loop(
            step, settings.train_steps, settings.batch_size, unpaired=True, keep=[images, speckles]
        )

    def forward(self, speckle: Tensor) -> Tensor:
        return self.grid.output_signed(self.to_image(self.grid.place_signed(speckle)))
