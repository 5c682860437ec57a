"""The two ways in which the dense path reads a frame. Neither has anything to learn."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench_frames.reduction import TINY, Size, at_most, averaging, over_mean

VIEW_SIDE = 64
SPECTRUM_CROP, SPECTRUM_BINS = 128, 32
# This root of the power has nearly the same noise all over the spectrum.
ROOT = 4


def _middle(images: Tensor, size: Size) -> Tensor:
    top, left = ((full - kept) // 2 for full, kept in zip(images.shape[-2:], size, strict=True))
    return images[..., top : top + size[0], left : left + size[1]]


class AmplitudeViews(nn.Module):
    """The light's amplitude. A large frame gives its middle, for the grain, and a small copy."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = at_most(size, VIEW_SIDE)
        self.shape = (1 if self.size == size else 2, *self.size)
        self.rows, self.columns = (
            nn.Buffer(matrix, persistent=False) for matrix in map(averaging, size, self.size)
        )

    def forward(self, speckle: Tensor) -> Tensor:
        if self.shape[0] == 2:
            small = self.rows @ speckle @ self.columns.T
            speckle = torch.cat([_middle(speckle, self.size), small], 1)
        return over_mean(speckle.relu()).sqrt()


def stationarity(speckle: Tensor) -> float:
    """How well the spectra of a frame's two halves correlate, from frame to frame.

    Behind a thin diffuser, every part of the frame has the object's spectrum. Behind a fibre each
    part has its own, which lasts only as long as the fibre is still.
    """
    upright = speckle if speckle.shape[-2] >= speckle.shape[-1] else speckle.mT
    rows = max(upright.shape[-2] // 2, 1)
    spectrum = SmoothedLogSpectrum((rows, upright.shape[-1])).to(speckle.device)
    halves = map(spectrum, (upright[..., :rows, :], upright[..., -rows:, :]))
    top, bottom = ((half - half.mean(0)).flatten() for half in halves)
    return float(functional.cosine_similarity(top, bottom, dim=0))


class SmoothedLogSpectrum(nn.Module):
    """The log of the smoothed power spectrum, which a thin diffuser changes only in its grain."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = height, width = at_most(size, SPECTRUM_CROP)
        rows, columns = at_most(self.size, SPECTRUM_BINS)
        # A real frame's spectrum is symmetric, so half of it will do.
        columns = max(columns // 2, 1)
        self.count = rows * columns
        self.rows = nn.Buffer(averaging(2 * height, rows), persistent=False)
        self.columns = nn.Buffer(averaging(width + 1, columns), persistent=False)

    def forward(self, speckle: Tensor) -> Tensor:
        height, width = self.size
        contrast = over_mean(_middle(speckle, self.size).relu()) - 1
        # Padding keeps opposite edges of the frame from being correlated with each other.
        spectrum = torch.fft.rfft2(functional.pad(contrast, (0, width, 0, height)))
        real, imaginary = torch.view_as_real(spectrum).unbind(-1)
        power = torch.addcmul(real * real, imaginary, imaginary)
        return ((self.rows @ power @ self.columns.T).flatten(1) / (height * width) + TINY).log()

    def frequencies(self) -> Tensor:
        """2×bins: each bin's frequency across and down, with Nyquist's as 1."""
        down = self.rows @ torch.fft.fftfreq(2 * self.size[0], 0.5)
        across = self.columns @ torch.fft.rfftfreq(2 * self.size[1], 0.5)
        return torch.cartesian_prod(down, across).T.flip(0)


def shape_and_level(log_power: Tensor) -> Tensor:
    """A root of each spectrum over its mean, and then the log of that mean."""
    level = log_power.exp().mean(1, keepdim=True).log()
    return torch.cat([((log_power - level) / ROOT).exp(), level], 1)
