"""Cuts a frame down to a bounded number of values, by matrices, which every runtime can run."""

import torch
from torch import Tensor
from torch.nn import functional

TINY = 1e-12

Size = tuple[int, int]


def at_most(size: Size, side: int) -> Size:
    return min(size[0], side), min(size[1], side)


def averaging(full: int, reduced: int) -> Tensor:
    """A reduced×full matrix that averages neighbours."""
    return functional.adaptive_avg_pool1d(torch.eye(full), reduced).T.contiguous()


def pooled(images: Tensor, size: Size) -> Tensor:
    """Averaged down to `size`. MPS refuses sizes that do not divide, so the host does it there."""
    pooling = images.cpu() if images.device.type == "mps" else images
    return functional.adaptive_avg_pool2d(pooling, size).to(images.device)


def cropping(full: int, reduced: int) -> Tensor:
    """A reduced×full matrix that keeps the middle."""
    return torch.eye(full).narrow(0, (full - reduced) // 2, reduced)


def over_mean(speckle: Tensor) -> Tensor:
    """Removes changes of exposure and laser power."""
    return speckle / speckle.mean((-2, -1), keepdim=True).clamp(min=TINY)
