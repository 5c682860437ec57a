"""A recursive generator that ends in tanh, in a package that imports its sibling by name."""

from skips import Skip
from torch import nn


class Generator(nn.Module):
    def __init__(self, input_nc, output_nc, num_downs, ngf=4, norm_layer=nn.BatchNorm2d):
        super().__init__()
        block = None
        for _ in range(num_downs):
            block = Skip(ngf, ngf, block)
        self.model = nn.Sequential(
            nn.Conv2d(input_nc, ngf, 1),
            block,
            norm_layer(2 * ngf),
            nn.Conv2d(2 * ngf, output_nc, 1),
            nn.Tanh(),
        )

    def forward(self, x):
        return self.model(x)
