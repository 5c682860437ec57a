"""For media such as mist, whose frames are spoiled pictures of the object."""

import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_frames.reduction import TINY
from scatterbench_glimpse.loss import log_errors
from scatterbench_glimpse.moves import moved
from scatterbench_glimpse.path import LossFunction, ReconstructionPath
from scatterbench_glimpse.unet import SIZE_MULTIPLE, UNet

SHIFT_PIXELS = 2
# Of the mean level. It keeps the logarithm from magnifying the noise of dark pixels.
LOG_FLOOR = 1 / 8


class ScaledUNet(nn.Module):
    """Sees the frame and its logarithm, in which speckle is additive noise."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.unet = UNet(2, width)
        self.floor = nn.Buffer(torch.ones(()))
        self.mean, self.gain = (nn.Buffer(torch.ones(2, 1, 1)) for _ in range(2))
        self.background, self.target_spread = (nn.Buffer(torch.ones(())) for _ in range(2))

    def calibrate(self, speckle: Tensor, target: Tensor) -> None:
        self.floor.copy_(LOG_FLOOR * speckle.abs().mean() + TINY)
        spread, mean = torch.std_mean(self._channels(speckle), (0, 2, 3))
        self.mean.copy_(mean[:, None, None])
        self.gain.copy_(1 / spread[:, None, None].clamp(min=1e-6))
        self.background.copy_(target.median())
        self.target_spread.copy_(target.std().clamp(min=1e-2))

    def forward(self, speckle: Tensor) -> tuple[Tensor, Tensor]:
        image, features = self.unet((self._channels(speckle) - self.mean) * self.gain)
        return self.background + image * self.target_spread, features

    def _channels(self, speckle: Tensor) -> Tensor:
        return torch.cat([speckle, (speckle.relu() + self.floor).log()], 1)


class LocalPath(ReconstructionPath):
    network: ScaledUNet

    def __init__(self, geometry: sb.Geometry, width: int) -> None:
        super().__init__()
        # Batch norm needs more than one value at the coarsest level.
        self.grid = sb.Grid(geometry, SIZE_MULTIPLE, smallest=2 * SIZE_MULTIPLE)
        self.network = ScaledUNet(width)
        self.feature_channels = self.network.unet.feature_channels

    def forward(self, speckle: Tensor) -> tuple[Tensor, Tensor]:
        image, features = self.network(self.grid.place(speckle))
        return self.grid.output(image), features

    def calibrate(self, sample: sb.Batch, train: sb.Samples) -> LossFunction:
        self.network.calibrate(*sample)
        return self._loss

    def for_muon(self) -> list[nn.Parameter]:
        head = self.network.unet.head.weight
        return [weight for weight in self.parameters() if weight.ndim > 1 and weight is not head]

    def _loss(self, batch: sb.Batch, done: Tensor) -> Tensor:
        pairs = torch.cat([self.grid.place(images) for images in batch], 1)
        # Turns stop overfitting. They fade out, so that it ends on objects as they really lie.
        speckle, target = moved(pairs, SHIFT_PIXELS, turning=1 - done).chunk(2, dim=1)
        return log_errors(self.network(speckle)[0], target).mean()
