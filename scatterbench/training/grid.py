"""One pixel grid for networks whose input and output must be the same size."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench.training.method import Geometry


class Grid(nn.Module):
    """Works at the larger of the two sizes on each axis, padded to a multiple of `multiple`.

    Sides below `smallest` are enlarged. The speckle is never shrunk, since that would destroy its
    grain. `output` is the exact inverse of `place`, so the grid puts no ceiling on a score.
    """

    def __init__(self, geometry: Geometry, multiple: int = 1, smallest: int = 1) -> None:
        super().__init__()
        height, width = map(max, geometry.speckle, geometry.target, (smallest, smallest))
        self.size = (height, width)
        self.multiple, self.shape = multiple, _round_up(self.size, multiple)
        self._resampled = tuple(geometry.target) != self.size
        self.rows = nn.Buffer(_undo_enlarging(geometry.target[0], height), persistent=False)
        self.columns = nn.Buffer(_undo_enlarging(geometry.target[1], width).T, persistent=False)

    def padded_to(self, multiple: int) -> "Grid":
        """The same grid with another multiple."""
        other = copy.deepcopy(self)
        other.multiple, other.shape = multiple, _round_up(self.size, multiple)
        return other

    def place(self, images: Tensor) -> Tensor:
        """Speckle or targets on the grid."""
        if images.shape[-2:] != self.size:
            images = functional.interpolate(images, self.size, mode="bilinear")
        if self.shape == self.size:
            return images
        padding = (0, self.shape[1] - self.size[1], 0, self.shape[0] - self.size[0])
        return functional.pad(images, padding, mode="replicate")

    def output(self, images: Tensor) -> Tensor:
        """Images on the grid, brought to the target's size."""
        cropped = images[..., : self.size[0], : self.size[1]]
        return self.rows @ cropped @ self.columns if self._resampled else cropped

    def place_signed(self, images: Tensor) -> Tensor:
        """`place`, with [0, 1] mapped to [−1, 1]."""
        return self.place(images) * 2 - 1

    def output_signed(self, images: Tensor) -> Tensor:
        """`output`, with [−1, 1] mapped to [0, 1]."""
        return self.output((images + 1) / 2)


def _round_up(size: tuple[int, int], multiple: int) -> tuple[int, int]:
    return -(-size[0] // multiple) * multiple, -(-size[1] // multiple) * multiple


def _undo_enlarging(small: int, large: int) -> Tensor:
    enlarging = functional.interpolate(torch.eye(small).double()[None], large, mode="linear")[0].T
    inverse: Tensor = torch.linalg.pinv(enlarging)
    return inverse.float()
