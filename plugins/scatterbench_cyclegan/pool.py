"""A history of generated images, so that a discriminator does not forget older fakes."""

import torch
from torch import Tensor, nn

CAPACITY = 50


class ImagePool(nn.Module):
    """Written without branches on values, so that a CUDA graph can replay it."""

    def __init__(self, shape: tuple[int, int]) -> None:
        super().__init__()
        self.images = nn.Buffer(torch.zeros(CAPACITY, 1, *shape))
        self.count = nn.Buffer(torch.zeros(1, dtype=torch.long))

    def forward(self, fakes: Tensor) -> Tensor:
        """Until full, keep and return each fake. Then swap half of them for a stored one."""
        swaps = torch.rand(len(fakes), 1, device=fakes.device) < 0.5
        slots = torch.randint(CAPACITY, (len(fakes), 1), device=fakes.device)
        returned = []
        for fake, swap, drawn in zip(fakes.detach().split(1), swaps, slots, strict=True):
            filling = self.count < CAPACITY
            slot = torch.where(filling, self.count, drawn)
            stored = self.images.index_select(0, slot)
            returned.append(torch.where(swap & ~filling, stored, fake))
            self.images.index_copy_(0, slot, torch.where(swap | filling, fake, stored))
            self.count.add_(filling)
        return torch.cat(returned)
