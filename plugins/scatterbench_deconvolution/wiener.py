"""The `wiener` method."""

from typing import Any

import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_deconvolution import WIENER_OPTIONS
from scatterbench_deconvolution.blur import Blur, power
from scatterbench_deconvolution.tuning import tune

TINY = 1e-30


class Wiener(sb.Method):
    """Minimises ‖CHx − light‖² + a‖x‖² + b‖Dx‖², with a and b from validation.

    H convolves, C crops to the sensor and D takes differences. Without C the answer is Wiener's
    filter, for an object whose power spectrum is 1 / (a + b|D|²) of the noise's. With C that filter
    is the first guess and the preconditioner of conjugate gradients.
    """

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = sb.OptionValues(WIENER_OPTIONS, options)
        self.blur = Blur(geometry)
        self.penalties = nn.Buffer(torch.tensor([2.0**-6, 2.0**-1]))

    def fit(self, training: sb.Training) -> None:
        tune(self.penalties, self, training.val, self.settings.tuning_frames)

    def forward(self, speckle: Tensor) -> Tensor:
        blur = self.blur
        light, transfer = blur(speckle)
        penalty = self.penalties[0] + self.penalties[1] * blur.roughness
        inverse, back = 1 / (power(transfer) + penalty), transfer.conj().resolve_conj()

        def normal(image: Tensor) -> Tensor:
            spectrum = blur.spectrum(image)
            seen = blur.spectrum(blur.frame(transfer * spectrum))
            return blur.target(back * seen + penalty * spectrum)

        image = blur.target(blur.filtered(light, transfer, penalty))
        if self.settings.iterations:
            residual = blur.target(back * blur.spectrum(light)) - normal(image)
        direction, size = torch.zeros_like(image), torch.ones_like(image[..., :1, :1])
        for _ in range(self.settings.iterations):
            guess = blur.target(inverse * blur.spectrum(residual))
            size, last_size = _dot(residual, guess), size
            direction = guess + size / last_size * direction
            change = normal(direction)
            length = size / _dot(direction, change)
            image, residual = image + length * direction, residual - length * change
        return image.clamp(0, 1)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum((-2, -1), keepdim=True).clamp(min=TINY)
