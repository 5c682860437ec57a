"""The U-Net that follows the learned steps."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

# Blocks of this many pixels a side are folded into channels, which saves most of the work.
PATCH = 2
WIDTH_FACTORS = (1, 1.5, 2)
SIZE_MULTIPLE = PATCH * 2 ** (len(WIDTH_FACTORS) - 1)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features).relu())


class UNet(nn.Module):
    """Gives a correction to an image of any size. It starts at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [round(width * factor) for factor in WIDTH_FACTORS]
        self.stem = nn.Conv2d(PATCH**2, width, 3, padding=1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths[::-1]))
        self.encoder = nn.ModuleList(map(Block, widths[:-1]))
        self.decoder = nn.ModuleList(map(Block, widths[-2::-1]))
        self.middle = Block(widths[-1])
        self.head = nn.Conv2d(width, PATCH**2, 3, padding=1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        padded = functional.pad(images, (0, -width % SIZE_MULTIPLE, 0, -height % SIZE_MULTIPLE))
        folded = functional.pixel_unshuffle(padded, PATCH)
        features, skipped = self.stem(folded.contiguous(memory_format=torch.channels_last)), []
        for block, down in zip(self.encoder, self.downs, strict=True):
            skipped.append(block(features))
            features = down(skipped[-1])
        features = self.middle(features)
        for up, block in zip(self.ups, self.decoder, strict=True):
            features = block(up(features) + skipped.pop())
        return functional.pixel_shuffle(self.head(features), PATCH)[..., :height, :width]
