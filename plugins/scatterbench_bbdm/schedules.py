"""The plateau rule and the weight average, scaled to the run and kept in tensors for graphs."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

# At this length the settings below are the original ones.
FULL_STEPS = 17_600
PATIENCE, THRESHOLD, LOWEST_FACTOR = 3000, 1e-4, 5e-3
DECAY, DECAY_EVERY, AVERAGE_FROM = 0.995, 8, 0.075


class PlateauSchedule(nn.Module):
    """Halves `factor` once the loss has set no record for a while, then waits as long again."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.patience = math.ceil(PATIENCE * steps / FULL_STEPS)
        self.best = nn.Buffer(torch.tensor(math.inf))
        self.stalled = nn.Buffer(torch.tensor(0))
        self.resting = nn.Buffer(torch.tensor(0))
        self.factor = nn.Buffer(torch.tensor(1.0))

    def observe(self, loss: Tensor) -> None:
        record = loss.detach() < self.best * (1 - THRESHOLD)
        self.best.copy_(torch.where(record, loss.detach(), self.best))
        stalled = torch.where(record | (self.resting > 0), 0, self.stalled + 1)
        halve = stalled > self.patience
        self.factor.copy_(torch.where(halve, self.factor / 2, self.factor).clamp(min=LOWEST_FACTOR))
        self.resting.copy_(torch.where(halve, self.patience, (self.resting - 1).clamp(min=0)))
        self.stalled.copy_(torch.where(halve, 0, stalled))

    def schedule(self, done: float) -> float:
        return float(self.factor)


class WeightAverage(nn.Module):
    """An exponential moving average of weights, which is a plain copy early on."""

    def __init__(self, parameters: Iterable[nn.Parameter], steps: int) -> None:
        super().__init__()
        self.followed = list(parameters)
        self.means = nn.ParameterList(
            nn.Parameter(p.detach().clone(), False) for p in self.followed
        )
        self.start = AVERAGE_FROM * steps
        self.rate = 1 - DECAY ** (FULL_STEPS / (DECAY_EVERY * steps))
        self.updates = nn.Buffer(torch.tensor(0))

    @torch.no_grad()
    def update(self) -> None:
        rate = torch.where(self.updates < self.start, 1.0, self.rate)
        for mean, parameter in zip(self.means, self.followed, strict=True):
            mean.lerp_(parameter, rate)
        self.updates.add_(1)

    @torch.no_grad()
    def adopt(self) -> None:
        for mean, parameter in zip(self.means, self.followed, strict=True):
            parameter.copy_(mean)
