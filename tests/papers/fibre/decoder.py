"""A dense decoder for a multimode fibre: a vector of speckle in, a shorter vector out."""

from torch import nn


class Decoder(nn.Module):
    def __init__(self, modes, pixels, hidden=None, dropout=0):
        super().__init__()
        sizes, layers = [modes, *(hidden or ())], []
        for before, after in zip(sizes, sizes[1:], strict=False):  # noqa: RUF007
            layers += [nn.Linear(before, after), nn.BatchNorm1d(after), nn.Dropout(dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(sizes[-1], pixels), nn.Sigmoid())

    def forward(self, x):
        return self.layers(x)
