import torch
from torch import nn


class Skip(nn.Module):
    def __init__(self, outer, inner, within=None):
        super().__init__()
        middle = [within] if within else []
        self.path = nn.Sequential(
            nn.Conv2d(outer, inner, 4, 2, 1),
            nn.LeakyReLU(0.2, inplace=True),
            *middle,
            nn.ConvTranspose2d(inner * (1 + len(middle)), outer, 4, 2, 1),
        )

    def forward(self, x):
        return torch.cat([x, self.path(x)], 1)
