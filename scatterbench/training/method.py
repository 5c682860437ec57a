"""What a method is. Images are float32 tensors, N×1×H×W, and targets lie in [0, 1]."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor, jit, nn

if TYPE_CHECKING:
    from scatterbench.training.loop import Training


@dataclass(frozen=True)
class Geometry:
    """Height and width of the speckle and of the target. They may differ."""

    speckle: tuple[int, int]
    target: tuple[int, int]

    @classmethod
    def of(cls, speckle: Sequence[int], target: Sequence[int]) -> Geometry:
        """From the last two axes of two shapes."""
        return cls((speckle[-2], speckle[-1]), (target[-2], target[-1]))


class BaseMethod(nn.Module):
    """The part that the three kinds of method share.

    The harness builds a method as `Class(geometry, **options)`, calls `fit` and saves its
    `state_dict()`. It reconstructs with a fresh instance loaded from that, so whatever `fit`
    learns must be a parameter or a buffer.
    """

    def __init__(self, geometry: Geometry) -> None:
        super().__init__()
        self.geometry = geometry

    def fit(self, training: Training) -> None:
        """Learn from `training.train` and `training.val`. The default learns nothing."""

    def networks(self) -> list[nn.Module]:
        """The modules that the harness may compile and run in 16 bits. All else is float32."""
        return list(_networks_in(self))


def _networks_in(parent: nn.Module) -> Iterator[nn.Module]:
    for child in parent.children():
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _networks_in(child)
        elif list(child.parameters()) and not isinstance(child, jit.ScriptModule):
            yield child


class Method(BaseMethod):
    """Reconstructs each frame from that frame alone."""

    def forward(self, speckle: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define forward(speckle)")


class RandomMethod(BaseMethod):
    """Needs random numbers. Each image's come from its own seed, so batching changes nothing."""

    noise_shape: tuple[int, ...]

    def forward(self, speckle: Tensor, noise: Tensor) -> Tensor:
        """`noise` is standard normal, N × `noise_shape`. With an empty shape, none is passed."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(speckle, noise)")


class StreamMethod(BaseMethod):
    """Uses earlier frames. The harness feeds a sequence in order and carries the state along."""

    state_shape: tuple[int, ...]

    def forward(self, speckle: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The reconstruction and the next state, N × `state_shape`. A sequence starts at zeros."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(speckle, state)")
