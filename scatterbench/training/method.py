"""What a method is. Images are float32 tensors, N×C×H×W, and targets lie in [0, 1]."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torch import Tensor, jit, nn

from scatterbench.data.calibration import Calibration
from scatterbench.data.pairs import channels_of
from scatterbench.medium import Medium, medium_of

if TYPE_CHECKING:
    from scatterbench.training.loop import Training


@dataclass(frozen=True)
class Geometry:
    """The sizes of a suite's frames, which are the first argument of every method's constructor.

    Attributes:
        speckle: The speckle's height and width, in pixels.
        target: The target's height and width, which may differ from the speckle's.
        medium: The medium of the training data, for a method whose `uses` has "medium". It is None
            for any other method, and for a dataset without a calibration.
        channels: 1 for grey, or 3 for RGB, in both speckle and targets. It is always 1 for a method
            that does not declare `colour`.
    """

    speckle: tuple[int, int]
    target: tuple[int, int]
    medium: Medium | None = field(default=None, compare=False, repr=False)
    channels: int = 1

    @classmethod
    def of(
        cls, speckle: Sequence[int], target: Sequence[int], calibration: Calibration | None = None
    ) -> Geometry:
        """The geometry of two arrays, from their shapes: any that end in H×W, or N×H×W×3.

        Args:
            speckle: The shape of the speckle.
            target: The shape of the targets.
            calibration: What its `medium` is made from.
        """
        if (channels := channels_of(speckle)) > 1:
            speckle, target = speckle[:-1], target[:-1]
        sizes = (speckle[-2], speckle[-1]), (target[-2], target[-1])
        return cls(*sizes, medium_of(calibration, *sizes) if calibration else None, channels)


class BaseMethod(nn.Module):
    """The part that the three kinds of method share.

    Args:
        geometry: The sizes of the speckle and the target. It is kept as `self.geometry`.

    Attributes:
        colour: Set this to True in the class if it handles RGB. Its tensors then have
            `geometry.channels` channels in place of 1. Otherwise it is run on each channel.
        replayable: Set this to True in the class if its training step does the same work every
            time, with no counter or random generator in Python. On CUDA the step is then captured
            as a graph, which is faster (docs/gpu.md).
    """

    colour = False
    replayable = False

    def __init__(self, geometry: Geometry) -> None:
        super().__init__()
        self.geometry = geometry

    def fit(self, training: Training) -> None:
        """Learn from the training data. Override this: the default learns nothing.

        Args:
            training: The data, the optimisers and the loop.
        """

    def networks(self) -> list[nn.Module]:
        """The modules that may be compiled and run in 16 bits. All else stays in float32.

        By default these are the children that have parameters (docs/performance.md).
        """
        return list(_networks_in(self))


def _networks_in(parent: nn.Module) -> Iterator[nn.Module]:
    for child in parent.children():
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _networks_in(child)
        elif list(child.parameters()) and not isinstance(child, jit.ScriptModule):
            yield child


class Method(BaseMethod):
    """Base class of a method that reconstructs each frame from that frame alone.

    The harness builds a method as `Class(geometry, **options)`, calls `fit` and saves its
    `state_dict()`. It reconstructs with a fresh instance loaded from that, so whatever `fit`
    learns must be a parameter or a buffer.

    Example:
        ```python
        class MeanTarget(sb.Method):
            def __init__(self, geometry):
                super().__init__(geometry)
                self.mean = nn.Buffer(torch.zeros(1, *geometry.target))

            def fit(self, training):
                total = sum(batch.target.sum(0) for batch in training.train.batches())
                self.mean.copy_(total / len(training.train))

            def forward(self, speckle):
                return self.mean.expand(len(speckle), -1, -1, -1)
        ```
    """

    def forward(self, speckle: Tensor) -> Tensor:
        """Reconstruct a batch. An image must not depend on the other frames in it.

        Args:
            speckle: N×1×H×W, float32.

        Returns:
            N×1×h×w, the target's size, on the scale of 0 to 1.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(speckle)")


class RandomMethod(BaseMethod):
    """Base class of a sampler, such as a diffusion model. In all else it is like `Method`.

    Draw no random numbers in `forward`: they are passed in. Each image's come from a seed of its
    own, so the batch size does not change a reconstruction.

    Attributes:
        noise_shape: Set this to the shape of the noise that one image needs.
    """

    noise_shape: tuple[int, ...]

    def forward(self, speckle: Tensor, noise: Tensor) -> Tensor:
        """Reconstruct a batch, as `Method.forward` does.

        Args:
            speckle: N×1×H×W, float32.
            noise: Standard normal, N × `noise_shape`. It is not passed if that shape is empty.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(speckle, noise)")


class StreamMethod(BaseMethod):
    """Base class of a method that uses earlier frames. In all else it is like `Method`.

    A sequence is fed in order, and each call gets the state that the one before returned.

    Attributes:
        state_shape: Set this to the shape of what is remembered of one sequence.

    Example:
        ```python
        class MovingAverage(sb.StreamMethod):
            def __init__(self, geometry):
                super().__init__(geometry)
                self.grid, self.state_shape = sb.Grid(geometry), (1, *geometry.speckle)

            def forward(self, speckle, state):
                state = (state + speckle) / 2
                return self.grid.output(self.grid.place(state)), state
        ```
    """

    state_shape: tuple[int, ...]

    def forward(self, speckle: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Reconstruct the next frame of each of N sequences.

        Args:
            speckle: N×1×H×W, float32.
            state: N × `state_shape`. It is all zeros at the start of a sequence.

        Returns:
            The reconstructions, N×1×h×w, and the next state.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(speckle, state)")
