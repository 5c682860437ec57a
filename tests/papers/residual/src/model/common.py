from torch import nn


def conv(before, after):
    return nn.utils.parametrizations.weight_norm(nn.Conv2d(before, after, 3, padding=1))
