"""A nested U-Net: folders without __init__.py, a list of widths, and extra heads in training."""

import torch
from models.blocks import Block
from torch import nn
from utils import enlarge


class NestedUNet(nn.Module):
    def __init__(self, in_channels, widths, deep_supervision=True):
        super().__init__()
        self.deep_supervision = deep_supervision
        self.down = nn.ModuleList(map(Block, [in_channels] + widths, widths))  # noqa: RUF005
        a, b, c = widths
        self.top1, self.middle, self.top2 = Block(a + b, a), Block(b + c, b), Block(2 * a + b, a)
        self.heads = nn.ModuleList(nn.Conv2d(a, 1, 1) for _ in range(2))
        self.pool = nn.MaxPool2d(2)

    def forward(self, x):
        x00 = self.down[0](x)
        x10 = self.down[1](self.pool(x00))
        x20 = self.down[2](self.pool(x10))
        x01 = self.top1(torch.cat([x00, enlarge(x10)], 1))
        x11 = self.middle(torch.cat([x10, enlarge(x20)], 1))
        x02 = self.top2(torch.cat([x00, x01, enlarge(x11)], 1))
        if self.training and self.deep_supervision:
            return [self.heads[0](x01), self.heads[1](x02)]
        return self.heads[1](x02)
