"""The autocorrelation of a speckle frame, which within the memory effect is the object's."""

import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_frames.reduction import TINY


def lags(count: int) -> Tensor:
    """0, 1, …, −2, −1: the offsets that the samples of a periodic axis stand for."""
    return (torch.arange(count) + count // 2) % count - count // 2


class Autocorrelation(nn.Module):
    """Gives the lags that an object of `size` pixels can fill, with 1 at lag zero, which is first.

    A target pixel is taken to be as large as a camera pixel.
    """

    def __init__(self, geometry: sb.Geometry, size: tuple[int, int]) -> None:
        super().__init__()
        rows, columns = map(_lag_sampler, geometry.speckle, geometry.target, size)
        self.rows = nn.Buffer(rows, persistent=False)
        self.columns = nn.Buffer(columns, persistent=False)

    def forward(self, speckle: Tensor) -> Tensor:
        padded = (self.rows.shape[1], self.columns.shape[1])
        fluctuation = speckle - speckle.mean((-2, -1), keepdim=True)
        spectrum = torch.fft.rfft2(fluctuation, padded)
        sums = torch.fft.irfft2(spectrum * spectrum.conj(), padded)
        covariance = self.rows @ sums @ self.columns.T
        return covariance / covariance[..., :1, :1].clamp(min=TINY)


def _lag_sampler(speckle: int, target: int, size: int) -> Tensor:
    """Turns one axis's sums of products into means, at the lags of the retrieval's pixels."""
    # A power of two, for speed, and long enough that no wanted lag wraps round.
    measured = lags(1 << (speckle + target - 1).bit_length())
    scale = target / size
    weights = (1 - (measured / scale - lags(2 * size)[:, None]).abs()).clamp(min=0)
    return weights / (speckle - measured.abs()).clamp(min=1)
