"""An unrolled solver that returns every stage, in a folder of its own name."""

import torch
from torch import nn
from unrolled.operators import shrink


class Solver(nn.Module):
    def __init__(self, stages):
        super().__init__()
        self.step = nn.Parameter(torch.full((stages,), 0.5))
        self.analyse = nn.ModuleList(nn.Conv2d(1, 4, 3, padding=1) for _ in range(stages))
        self.compose = nn.ModuleList(nn.Conv2d(4, 1, 3, padding=1) for _ in range(stages))

    def forward(self, measurement):
        x, estimates = torch.zeros_like(measurement), []
        for step, analyse, compose in zip(self.step, self.analyse, self.compose, strict=True):
            x = x - step * (x - measurement)
            x = x + compose(shrink(analyse(x), 0.01))
            estimates.append(x.squeeze(1))
        return estimates, x.abs().mean()
