"""One pixel grid for networks whose input and output must be the same size."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench.training.method import Geometry


class Grid(nn.Module):
    """One pixel grid for a network whose input and output must be the same size.

    On each axis the grid takes the larger of the speckle's and the target's size, so the speckle
    is never shrunk, which would destroy its grain. `output(place(target))` gives the target back
    up to rounding, so the grid puts no ceiling on a score.

    Args:
        geometry: The sizes of the speckle and the target.
        multiple: Sides are padded to a multiple of this: 8 for a U-Net that halves them 3 times.
        smallest: Sides below this are enlarged to it.

    Attributes:
        size: The grid's height and width before padding.
        shape: Its height and width with the padding: what the network sees.

    Example:
        ```python
        grid = sb.Grid(sb.Geometry(speckle=(60, 60), target=(16, 16)), multiple=8)
        target = torch.rand(2, 1, 16, 16)
        assert grid.place(target).shape == (2, 1, 64, 64)
        assert torch.allclose(grid.output(grid.place(target)), target, atol=1e-5)
        ```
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
        """A copy of this grid with other padding.

        Args:
            multiple: The copy's sides are a multiple of this.
        """
        other = copy.deepcopy(self)
        other.multiple, other.shape = multiple, _round_up(self.size, multiple)
        return other

    def place(self, images: Tensor) -> Tensor:
        """Enlarge images bilinearly to `size`, and pad them to `shape` by repeating their edge.

        Args:
            images: Speckle or targets, N×C×H×W.
        """
        if images.shape[-2:] != self.size:
            images = functional.interpolate(images, self.size, mode="bilinear")
        if self.shape == self.size:
            return images
        padding = (0, self.shape[1] - self.size[1], 0, self.shape[0] - self.size[0])
        return functional.pad(images, padding, mode="replicate")

    def output(self, images: Tensor) -> Tensor:
        """Crop the padding, and undo the enlarging by least squares, to give the target's size.

        Args:
            images: A network's output, whose last two axes are `shape`.
        """
        cropped = images[..., : self.size[0], : self.size[1]]
        return self.rows @ cropped @ self.columns if self._resampled else cropped

    def place_signed(self, images: Tensor) -> Tensor:
        """`place`, for a network that takes values from −1 to 1.

        Args:
            images: Speckle or targets, on the scale of 0 to 1.
        """
        return self.place(images) * 2 - 1

    def output_signed(self, images: Tensor) -> Tensor:
        """`output`, for a network that returns values from −1 to 1. They are mapped to 0 to 1.

        Args:
            images: The network's output.
        """
        return self.output((images + 1) / 2)


def _round_up(size: tuple[int, int], multiple: int) -> tuple[int, int]:
    return -(-size[0] // multiple) * multiple, -(-size[1] // multiple) * multiple


def _undo_enlarging(small: int, large: int) -> Tensor:
    enlarging = functional.interpolate(torch.eye(small).double()[None], large, mode="linear")[0].T
    inverse: Tensor = torch.linalg.pinv(enlarging)
    return inverse.float()
