"""Spectra of objects that were never recorded, from a model fitted to those that were.

Through a thin diffuser, under either kind of light, the mean power spectrum is linear in the
object's autocorrelation. Ridge regression on the training pairs finds that map, and what it
misses on each pair, left out, stands for the noise.
"""

import torch
from torch import Tensor
from torch.nn import functional

from scatterbench_frames.reduction import TINY
from scatterbench_glimpse.bending import bent

# In units of the Gram matrix's mean eigenvalue.
PENALTY = 0.5


def _autocorrelation(images: Tensor) -> Tensor:
    height, width = images.shape[-2:]
    spectrum = torch.fft.rfft2(images, (2 * height, 2 * width))
    lags = torch.fft.irfft2(spectrum * spectrum.conj())[..., :height, :]
    return functional.normalize(lags.flatten(1))


class SpectrumSynthesiser:
    """`spectra` are centred rows, one for each of `targets`."""

    def __init__(self, targets: Tensor, spectra: Tensor) -> None:
        inputs = _autocorrelation(targets)
        self._mean = inputs.mean(0)
        inputs = inputs - self._mean
        gram = inputs @ inputs.T
        gram.diagonal().add_(PENALTY * gram.diagonal().mean() + TINY)
        inverse = torch.linalg.inv(gram)
        duals = inverse @ spectra
        self.weights = inputs.T @ duals
        self.residuals = duals / inverse.diagonal()[:, None]

    def expected(self, targets: Tensor) -> Tensor:
        return (_autocorrelation(targets) - self._mean) @ self.weights

    def pairs_like(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Spectra, and the bent copies of `targets` that they stand for."""
        count, device = len(targets), targets.device
        copies = bent(targets)
        residuals = self.residuals[torch.randint(len(self.residuals), (count,), device=device)]
        # With the sign reversed, a residual is the grain of a diffuser that training does not have.
        signs = 2 * torch.randint(2, (count, 1), device=device) - 1
        return self.expected(copies) + signs * residuals, copies
