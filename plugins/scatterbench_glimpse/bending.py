"""Random smooth distortions of targets, which stand for objects that were never recorded."""

import torch
from torch import Tensor
from torch.nn import functional

from scatterbench_frames.reduction import TINY

# Standard deviations, with the image's half side as 1.
STRETCH, SHIFT, BEND = 0.08, 0.02, 0.05
BEND_KNOTS = 4


def bent(images: Tensor, centred: bool = False) -> Tensor:
    """A copy of each of N×1×H×W. If `centred`, its centre of mass stays where it was."""
    count, device = len(images), images.device
    noise = torch.randn(count, 2, 3, device=device)
    unchanged = torch.eye(2, 3, device=device)
    affine = unchanged + torch.cat([STRETCH * noise[..., :2], SHIFT * noise[..., 2:]], -1)
    knots = BEND * torch.randn(count, 2, BEND_KNOTS, BEND_KNOTS, device=device)
    bends = functional.interpolate(knots, images.shape[-2:], mode="bicubic").permute(0, 2, 3, 1)
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False) + bends
    if centred:
        places = functional.affine_grid(unchanged[None], [1, *images.shape[1:]], False)
        trial = functional.grid_sample(images, grid, "bilinear", "border", False)
        grid = grid + _centre(trial, places) - _centre(images, places)
    return functional.grid_sample(images, grid, "bicubic", "border", False).clamp(0, 1)


def _centre(images: Tensor, places: Tensor) -> Tensor:
    mass = images.movedim(1, -1)
    return (mass * places).sum((1, 2), keepdim=True) / (mass.sum((1, 2), keepdim=True) + TINY)
