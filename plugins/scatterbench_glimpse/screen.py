"""A model of ground glass under coherent light, small enough to fit to a few hundred pairs.

The object's image falls on a thin screen, which gives each point its own amplitude and phase. The
camera, far behind it, records the squared Fourier transform. So each point of the object is one
spatial frequency of the field, and the transmission matrix has as few unknowns as the screen.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench_frames.reduction import TINY, Size, over_mean

# The field repeats after this many frame sides, so that opposite edges are unrelated.
OVERSAMPLING = 1.25
# In samples of the screen: wide enough to average its grain away.
ENVELOPE_WINDOW = 9


class Screen(nn.Module):
    """Fields are N×1×H×W and complex, sampled over the spatial frequencies that the camera has.

    Attributes:
        placement: From a frequency, with Nyquist's as 1, to the point of the object that it shows,
            with the object's half side as 1. Both are in the order across, down.
        transmission: What the screen multiplies the light by.
        haze: The light that the screen does not explain, for each unit that it does.
        wander: How far the frames stray from their mean position: RMS pixels, down and across.
    """

    def __init__(self, frame: Size, placement: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        self.frame = frame
        size = [math.ceil(OVERSAMPLING * side) for side in frame]
        self.placement = nn.Parameter(placement.clone())
        self.transmission = nn.Parameter(
            0.1 * torch.randn(size, dtype=torch.cfloat, generator=generator)
        )
        self.haze = nn.Parameter(torch.tensor(0.05))
        self.wander = nn.Buffer(torch.zeros(2))

    def forward(self, targets: Tensor, shifts: Tensor | None = None) -> Tensor:
        """The expected frames, with mean 1."""
        frames = self.record(self.light(targets) * self.transmission, shifts)
        return over_mean(frames + self.haze.abs())

    def light(self, targets: Tensor) -> Tensor:
        """The amplitude that falls on the screen."""
        affine = functional.pad(self.placement, (0, 1))[None]
        grid = functional.affine_grid(affine, [1, 1, *self.transmission.shape], False)
        as_channels = targets.transpose(0, 1)
        return functional.grid_sample(as_channels, grid, align_corners=False).transpose(0, 1)

    def record(self, fields: Tensor, shifts: Tensor | None = None) -> Tensor:
        """The frames of the fields that leave the screen, moved by N×2 `shifts` in pixels."""
        if shifts is not None:
            down, across = map(_tilt, shifts.T, fields.shape[-2:])
            fields = fields * (down[:, None, :, None] * across[:, None, None, :])
        far = torch.fft.fft2(fields)[..., : self.frame[0], : self.frame[1]]
        real, imaginary = torch.view_as_real(far).unbind(-1)
        return over_mean(torch.addcmul(real * real, imaginary, imaginary))

    def envelope(self, targets: Tensor) -> Tensor:
        """The transmission's size without its grain, judged where `targets` have lit it."""
        lit = self.light(targets).square().mean(0)
        sums = torch.cat([lit * self.transmission.abs().square(), lit])
        power, weight = functional.avg_pool2d(sums, ENVELOPE_WINDOW, 1, ENVELOPE_WINDOW // 2)
        return (power / (weight + TINY)).sqrt()


def _tilt(shifts: Tensor, side: int) -> Tensor:
    phase = shifts[:, None] * torch.arange(side, device=shifts.device) * (2 * math.pi / side)
    return torch.complex(phase.cos(), phase.sin())
