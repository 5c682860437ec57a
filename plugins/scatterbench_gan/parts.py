"""The PatchGAN discriminator, the initialisation and the schedule of both GANs."""

from collections.abc import Callable
from itertools import pairwise

from torch import nn

BETAS = (0.5, 0.999)
# The discriminator's five convolutions leave nothing of a much smaller image.
SMALLEST_SIDE = 32


def patch_discriminator(
    channels: int, width: int, norm: Callable[[int], nn.Module], bias: bool
) -> nn.Sequential:
    """Scores overlapping 70×70 patches. `bias` is for the convolutions that a norm follows."""
    layers: list[nn.Module] = [nn.Conv2d(channels, width, 4, 2, 1), nn.LeakyReLU(0.2)]
    widths = pairwise(width * factor for factor in (1, 2, 4, 8))
    for (inputs, outputs), stride in zip(widths, (2, 2, 1), strict=True):
        layers += [
            nn.Conv2d(inputs, outputs, 4, stride, 1, bias=bias),
            norm(outputs),
            nn.LeakyReLU(0.2),
        ]
    return nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 4, 1, 1))


def initialise(module: nn.Module) -> None:
    """For `Module.apply`: N(0, 0.02) convolutions, N(1, 0.02) norm scales, zero biases."""
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d):
        nn.init.normal_(module.weight, float(isinstance(module, nn.BatchNorm2d)), 0.02)
        if module.bias is not None:
            nn.init.zeros_(module.bias)


def flat_then_falling(done: float) -> float:
    """The full rate for half of training, then straight down to zero."""
    return min(1.0, 2 * (1 - done))
