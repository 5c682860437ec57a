"""Methods that behave well, and methods that each break one rule."""

import os
import signal
import time

import torch
from torch import nn

import scatterbench as sb


class Net(nn.Module):
    """A tiny network."""

    def __init__(self, width=4, pause=0.0):
        super().__init__()
        self.pause = pause
        self.layers = nn.Sequential(
            nn.Conv2d(1, width, 3, padding=1),
            nn.BatchNorm2d(width),
            nn.Dropout(0.1),
            nn.Conv2d(width, 1, 1),
        )

    def forward(self, speckle):
        time.sleep(self.pause)
        return self.layers(speckle)


class Flat(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.dense = (
            nn.Conv2d(1, 2, 3, padding=1),
            nn.Linear(2 * 12 * 14, 12 * 14),
        )

    def forward(self, speckle):
        return self.dense(self.convolution(speckle).view(len(speckle), -1)).view_as(speckle)


class Demanding(nn.Module):
    def __init__(self, channels):
        super().__init__()


class Offset(sb.Method):
    options = {"offset": sb.Option(0.09, retrains=False)}  # noqa: RUF012

    def __init__(self, geometry, offset):
        super().__init__(geometry)
        self.offset = offset

    def forward(self, speckle):
        print("Methods may print.")
        return speckle - self.offset


class Noisy(sb.RandomMethod):
    noise_shape = (1, 12, 14)

    def forward(self, speckle, noise):
        return speckle - 0.1 + 0.01 * noise


class Counting(sb.StreamMethod):
    """Its error is 0.01 for the first frame of a sequence, 0.02 for the second, and so on."""

    state_shape = (1, 1, 1)

    def forward(self, speckle, state):
        return speckle - 0.1 + 0.01 * (state + 1), state + 1


class Raises(sb.Method):
    def fit(self, training):
        raise RuntimeError(f"cannot open {os.path.abspath('private/file.txt')}")  # noqa: PTH100


class Exits(sb.Method):
    def fit(self, training):
        raise SystemExit(0)


class Killed(sb.Method):
    def fit(self, training):
        os.kill(os.getpid(), signal.SIGKILL)


class Crashes(sb.Method):
    def forward(self, speckle):
        os.kill(os.getpid(), signal.SIGSEGV)


class Diverges(Net):
    def forward(self, speckle):
        return super().forward(speckle) * torch.inf


class Resizing(sb.Method):
    def forward(self, speckle):
        return nn.functional.interpolate(self.change(speckle), self.geometry.target)


class NotANumber(Resizing):
    def change(self, speckle):
        return speckle * torch.nan


class NotANumberOnBlack(Resizing):
    def change(self, speckle):
        return speckle / speckle.amax((2, 3), keepdim=True)


class TooFew(Resizing):
    def change(self, speckle):
        return speckle[:1]


class WrongShape(sb.Method):
    def forward(self, speckle):
        return speckle[..., 1:]


class Integers(sb.Method):
    def forward(self, speckle):
        return (speckle * 255).byte()


class Unseeded(Resizing):
    def change(self, speckle):
        return speckle + torch.rand_like(speckle)


class Forgetful(Resizing):
    level = 0.0

    def fit(self, training):
        self.level = float(next(training.train.batches()).target.mean())

    def change(self, speckle):
        return speckle + self.level


class Coupled(Resizing):
    def change(self, speckle):
        return speckle - speckle.mean()


class InPlace(Resizing):
    def change(self, speckle):
        return speckle.mul_(0.5)
