"""The convolution that the three methods invert, on a scale that is free of the camera's gain."""

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb

# The roughness penalty of the filter that tells point spread functions apart.
CHOOSING_PENALTY = 1.0


class Blur(nn.Module):
    """A frame is a window of a circular convolution on a grid. The rest of the grid is unseen.

    Frames and point spread functions are divided by the latter's norm, so one setting means much
    the same on every camera.

    Attributes:
        roughness: The spectrum of DᵀD, where D takes the differences between neighbours.
    """

    def __init__(self, geometry: sb.Geometry) -> None:
        super().__init__()
        if not isinstance(geometry.medium, sb.Convolution):
            raise sb.NotApplicable("It needs a point spread function, and this dataset has none.")
        self.medium, self.grid = geometry.medium, geometry.medium.grid
        self.norm = float(self.medium.psfs.double().square().sum((1, 2)).mean().sqrt())
        down, across = torch.fft.fftfreq(self.grid[0])[:, None], torch.fft.rfftfreq(self.grid[1])
        roughness = 4 * (torch.pi * down).sin().square() + 4 * (torch.pi * across).sin().square()
        self.roughness = nn.Buffer(roughness, persistent=False)

    def forward(self, speckle: Tensor) -> tuple[Tensor, Tensor]:
        """The frames' light, and the spectrum of the point spread function that made each."""
        light, transfer = (
            self.medium.light_in(speckle) / self.norm,
            self.medium.transfer / self.norm,
        )
        if len(transfer) == 1:
            return light, transfer
        images = self.target(self.filtered(light, transfer, CHOOSING_PENALTY * self.roughness))
        # A wrong one spreads the object over the grid, and what is left explains little.
        explained = self.medium.convolve(images) / self.norm
        best = (explained - light).flatten(2).square().sum(2).argmin(1)
        return light, transfer[best, None]

    def filtered(self, light: Tensor, transfer: Tensor, penalty: Tensor) -> Tensor:
        """The spectrum after Wiener's filter, H* / (|H|² + penalty). The unseen is guessed."""
        bridged = _bridged(_bridged(light, self.grid[1]).mT, self.grid[0]).mT
        return self.spectrum(bridged) * (transfer.conj() / (power(transfer) + penalty + 1e-12))

    def spectrum(self, images: Tensor) -> Tensor:
        """Of images in the grid's first rows and columns."""
        return torch.fft.rfft2(self.padded(images))

    def padded(self, images: Tensor) -> Tensor:
        below, right = self.grid[0] - images.shape[-2], self.grid[1] - images.shape[-1]
        return functional.pad(images, (0, right, 0, below)) if below or right else images

    def whole(self, spectrum: Tensor) -> Tensor:
        return torch.fft.irfft2(spectrum, self.grid)

    def frame(self, spectrum: Tensor) -> Tensor:
        height, width = self.medium.speckle_shape
        return self.whole(spectrum)[..., :height, :width]

    def target(self, spectrum: Tensor) -> Tensor:
        height, width = self.medium.target_shape
        return self.whole(spectrum)[..., :height, :width]


def power(transfer: Tensor) -> Tensor:
    return transfer.real.square() + transfer.imag.square()


def _bridged(rows: Tensor, width: int) -> Tensor:
    """Each row goes on in a straight line to its own start, since a jump there would ring."""
    gap = width - rows.shape[-1]
    along = torch.arange(1, gap + 1, device=rows.device) / (gap + 1)
    return torch.cat([rows, rows[..., -1:] * (1 - along) + rows[..., :1] * along], -1)
