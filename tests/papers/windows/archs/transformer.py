"""A transformer on windows of 7 pixels: a relative import, **kwargs, and a dict of outputs."""

from torch import nn

from .layers import WindowAttention


class Backbone(nn.Module):
    def __init__(self, dim=8, heads=(2, 2), window=7, norm=None):
        super().__init__()
        self.embed, self.project = nn.Conv2d(3, dim, 3, padding=1), nn.Conv2d(dim, 3, 1)
        self.stages = nn.Sequential(*(WindowAttention(dim, count, window) for count in heads))


class WindowFormer(Backbone):
    def __init__(self, skip=True, **kwargs):
        super().__init__(**kwargs)
        self.skip = skip

    def forward(self, x):
        features = self.stages(self.embed(x))
        return {"features": features, "restored": self.project(features) + self.skip * x}
