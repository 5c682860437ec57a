"""A colour restorer that is built from a script's `args`, and subtracts a mean colour."""

import torch
from option import defaults
from torch import nn

from model import common


class Restorer(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.45, 0.44, 0.40]).view(1, 3, 1, 1))
        self.head, self.tail = common.conv(3, args.n_feats), common.conv(args.n_feats, 3)
        self.body = nn.ModuleList(
            common.conv(args.n_feats, args.n_feats) for _ in range(args.n_blocks)
        )

    def forward(self, x):
        x = self.head(x - self.mean)
        for block in self.body:
            x = x + defaults.res_scale * block(x).relu()
        return self.tail(x) + self.mean


def make_model(args):
    return Restorer(args)
