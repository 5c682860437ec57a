"""The loss of every part: mean PSNR, but for its sign and scale."""

import torch
from torch import Tensor

# Beyond 50 dB an image stops pulling, so that a blank one cannot take all the gradient.
SMALLEST_ERROR = 1e-5


def log_errors(image: Tensor, target: Tensor) -> Tensor:
    """The log of each image's mean squared error. Overshooting black or white is free."""
    error = image - target
    clipped_away = ((target <= 0) & (error < 0)) | ((target >= 1) & (error > 0))
    return (torch.where(clipped_away, 0, error).square().mean((-3, -2, -1)) + SMALLEST_ERROR).log()
