"""Random rigid moves of images. Every draw is on the device, so a CUDA graph can replay it."""

import torch
from torch import Tensor


def moved(images: Tensor, reach: int, turning: Tensor | float) -> Tensor:
    """Each of N×C×H×W rolled by up to `reach` pixels, all its channels alike.

    With the chance `turning`, an image is also given one of the square's eight symmetries, or
    one of an oblong's four.
    """
    count, channels, height, width = images.shape
    device = images.device
    turned = torch.rand(count, 1, device=device) < turning
    mirror_rows, mirror_columns, swap = turned & (torch.rand(3, count, 1, device=device) < 0.5)

    def positions(side: int, mirrored: Tensor) -> Tensor:
        along = torch.arange(side, device=device)
        shift = torch.randint(-reach, reach + 1, (count, 1), device=device)
        return (torch.where(mirrored, side - 1 - along, along) + shift) % side

    rows, columns = positions(height, mirror_rows), positions(width, mirror_columns)
    if height == width:
        rows, columns = rows * torch.where(swap, 1, width), columns * torch.where(swap, width, 1)
    else:
        rows = rows * width
    index = (rows[:, :, None] + columns[:, None, :]).view(count, 1, -1)
    return images.flatten(2).gather(2, index.expand(-1, channels, -1)).view_as(images)
