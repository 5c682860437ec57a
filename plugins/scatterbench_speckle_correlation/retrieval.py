"""Phase retrieval: a non-negative image within a support, from the magnitude of its spectrum."""

import torch
from torch import Tensor

from scatterbench_speckle_correlation.autocorrelation import power

MOMENTUM = 0.8
# Keeps the phase of an empty frequency from following rounding errors.
POWER_FLOOR = 1e-6


def retrieve(magnitude: Tensor, support: Tensor, starts: Tensor, iterations: int) -> Tensor:
    """The N×1×H×W best fit among N×R×H×W `starts`. `magnitude` is that of `rfft2`.

    This is error reduction with momentum. Hybrid input-output is chaotic: its result would change
    with the rounding of another batch size or device.
    """
    image = previous = starts * support
    for _ in range(iterations):
        spectrum = torch.fft.rfft2(image + MOMENTUM * (image - previous))
        gain = magnitude * torch.rsqrt(power(spectrum) + POWER_FLOOR)
        matched = torch.view_as_complex(torch.view_as_real(spectrum) * gain[..., None])
        image, previous = torch.fft.irfft2(matched, support.shape).clamp(min=0) * support, image
    misfit = (power(torch.fft.rfft2(image)).sqrt() - magnitude).square().sum((-2, -1))
    best = misfit.argmin(1)[:, None, None, None]
    return image.gather(1, best.expand(-1, 1, *support.shape))
