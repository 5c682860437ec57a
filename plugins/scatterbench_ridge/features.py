"""What the regression sees of a speckle frame, cut down to a bounded number of values."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench_frames.reduction import TINY, Size, at_most, averaging, cropping, over_mean

# As a share of the mean power. Below it there is only the camera's noise.
POWER_FLOOR = 0.01


class IntensityFeatures(nn.Module):
    """The frame over its mean, which removes changes of exposure and laser power."""

    for_new_media = False

    def __init__(self, size: Size, side: int) -> None:
        super().__init__()
        self._full, self._reduced = size, at_most(size, side)
        self.count = self._reduced[0] * self._reduced[1]
        self.rows, self.columns = map(nn.Buffer, map(averaging, size, self._reduced))

    def crop_choices(self) -> tuple[bool, ...]:
        """Averaging keeps the field of view and cropping keeps the grain, so both are tried."""
        return (False,) if self._reduced == self._full else (False, True)

    def reduce_by(self, crop: bool) -> None:
        matrices = map(cropping if crop else averaging, self._full, self._reduced)
        for buffer, matrix in zip((self.rows, self.columns), matrices, strict=True):
            buffer.copy_(matrix)

    def forward(self, speckle: Tensor) -> Tensor:
        return self._reduce(over_mean(speckle))

    def _reduce(self, images: Tensor) -> Tensor:
        return (self.rows @ images @ self.columns.T).flatten(1)


class SpectrumFeatures(IntensityFeatures):
    """The log power spectrum, which depends far more on the object than on a thin diffuser."""

    for_new_media = True

    def __init__(self, size: Size, side: int) -> None:
        # Padding keeps opposite edges of the frame from being correlated with each other.
        super().__init__((2 * size[0], 2 * size[1]), side // 2)

    def crop_choices(self) -> tuple[bool, ...]:
        """Only averaging smooths away the grain that each diffuser leaves in the spectrum."""
        return (False,)

    def forward(self, speckle: Tensor) -> Tensor:
        height, width = speckle.shape[-2:]
        spectrum = torch.fft.fft2(functional.pad(over_mean(speckle) - 1, (0, width, 0, height)))
        power = self._reduce(torch.view_as_real(spectrum).square().sum(-1))
        return torch.log(power / power.mean(1, keepdim=True).clamp(min=TINY) + POWER_FLOOR)
