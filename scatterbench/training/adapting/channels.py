"""Runs a method that was written for grey frames on each channel of colour ones.

One set of weights serves all three: they are extra pairs in training, and extra rows of a batch.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor, nn

from scatterbench.data.pairs import RGB, Frames, Pairs
from scatterbench.errors import MethodError
from scatterbench.training.method import BaseMethod, Method, RandomMethod, StreamMethod

if TYPE_CHECKING:
    from scatterbench.training.loop import Training


class EachChannel(BaseMethod):
    """A colour method made of a `grey` one. `Training` gives that its pairs `by_channel`."""

    def __init__(self, grey: BaseMethod) -> None:
        super().__init__(replace(grey.geometry, channels=RGB))
        self.grey = grey

    def fit(self, training: Training) -> None:
        self.grey.fit(training)

    def networks(self) -> list[nn.Module]:
        return self.grey.networks()

    def _call(self, speckle: Tensor, *extra: Tensor) -> Any:
        return self.grey(speckle.flatten(0, 1).unsqueeze(1), *(t.flatten(0, 1) for t in extra))

    def _joined(self, images: Any, speckle: Tensor) -> Tensor:
        due = (RGB * speckle.shape[0], 1, *self.geometry.target)
        if not isinstance(images, Tensor) or images.shape != due:
            found = tuple(images.shape) if isinstance(images, Tensor) else type(images).__name__
            raise MethodError(
                f"It returned {found}, not a tensor {due}. It is given one channel at a time, "
                "unless its class has `colour = True`."
            )
        return images.reshape(-1, RGB, *self.geometry.target)


class _Still(EachChannel, Method):
    def forward(self, speckle: Tensor) -> Tensor:
        return self._joined(self._call(speckle), speckle)


class _Random(EachChannel, RandomMethod):
    def __init__(self, grey: RandomMethod) -> None:
        super().__init__(grey)
        self.noise_shape = (RGB, *grey.noise_shape) if grey.noise_shape else ()

    def forward(self, speckle: Tensor, noise: Tensor | None = None) -> Tensor:
        return self._joined(self._call(speckle, *[] if noise is None else [noise]), speckle)


class _Stream(EachChannel, StreamMethod):
    def __init__(self, grey: StreamMethod) -> None:
        super().__init__(grey)
        self.state_shape = (RGB, *grey.state_shape)

    def forward(self, speckle: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self._call(speckle, state)
        if not isinstance(output, tuple) or len(output) != 2:
            raise MethodError("A StreamMethod must return the reconstruction and the state.")
        return self._joined(output[0], speckle), output[1].unflatten(0, (-1, RGB))


def on_each_channel(grey: BaseMethod) -> EachChannel:
    """A colour method of the same kind as `grey`."""
    if isinstance(grey, StreamMethod):
        return _Stream(grey)
    return _Random(grey) if isinstance(grey, RandomMethod) else _Still(grey)


def unwrapped(method: BaseMethod) -> BaseMethod:
    """The method as its author wrote it."""
    return method.grey if isinstance(method, EachChannel) else method


def by_channel(pairs: Pairs) -> Pairs:
    """Three times as many grey pairs: all the red ones, then the green, then the blue.

    Labels are repeated, but each channel of a sequence is a sequence of its own.
    """
    labels = {name: np.tile(values, RGB) for name, values in pairs.labels.items()}
    if lengths := [len(sequence) for sequence in pairs.sequences()] * RGB:
        labels["sequence"] = np.repeat(np.arange(len(lengths)), lengths)
    planes: list[Any] = [_Planes(pairs.speckle), _Planes(pairs.target)]
    return Pairs(planes[0], planes[1], labels, pairs.calibration)


class _Planes:
    """N×H×W×3 frames as 3N×H×W. No view has that shape, and a copy might not fit in memory."""

    def __init__(self, frames: Frames) -> None:
        self._frames, self.shape = frames, (RGB * len(frames), *frames.shape[1:3])
        self.ndim, self.dtype, self.size = 3, frames.dtype, frames.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Frames:
        channels, numbers = np.divmod(np.arange(len(self))[index], len(self._frames))
        planes: Frames = self._frames[numbers, :, :, channels]
        return planes
