"""What stands between the frames and a network that was written for something else."""

from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from scatterbench.errors import MethodError
from scatterbench.training.grid import Grid

Size = tuple[int, int]
# "grey" gives the frames as they are, which may be in colour.
Form = Literal["grey", "rgb", "flat"]


@dataclass(frozen=True)
class Pick:
    """Where the image is: the `item` among the tensors returned, and one of its `channels`.

    Without a `channel`, it is all three, or their mean for grey frames. `logs` says that they are
    log-probabilities.
    """

    item: int
    channels: int
    channel: int | None
    logs: bool

    def __call__(self, output: Any, due: tuple[int, ...]) -> Tensor:
        tensors = [leaf for leaf in tree_leaves(output) if isinstance(leaf, Tensor)]
        images = tensors[self.item].reshape(due[0], self.channels, *due[2:])
        images = images.exp() if self.logs else images
        if self.channel is None:
            return images if due[1] == self.channels else images.mean(1, keepdim=True)
        return images[:, self.channel : self.channel + 1]


@dataclass
class Adapter:
    """Calls a network. By default it changes nothing, and expects back the shape that it gave.

    With `direct`, the target's size, there is no grid. `picks` are for evaluation and for training.
    `copies` is for a network that writes to its input.
    `misfit` is why no way was found to call the network. It is told only if the plain call fails
    too, since some networks work only on their device, or after their method's `fit` has begun.
    """

    form: Form = "grey"
    direct: Size | None = None
    signed: bool = False
    copies: bool = False
    picks: tuple[Pick, Pick] | None = None
    misfit: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def averages_colours(self) -> bool:
        """Whether, on grey frames, the network turned out to return red, green and blue."""
        return self.picks is not None and self.picks[0].channel is None

    def feed(self, grid: Grid, speckle: Tensor) -> Tensor:
        frames = speckle if self.direct else grid.place(speckle)
        if self.signed:
            frames = frames * 2 - 1
        if self.form == "rgb":
            return frames.repeat(1, 3, 1, 1)
        return frames.flatten(1) if self.form == "flat" else frames

    def __call__(self, network: nn.Module, grid: Grid, speckle: Tensor) -> Tensor:
        frames, size = self.feed(grid, speckle), self.direct or grid.shape
        try:
            images = network(frames.clone() if self.copies else frames)
        except Exception as error:
            if self.misfit:
                error.add_note(self.misfit)
            raise
        due = (*speckle.shape[:2], *size)  # len() would fix the batch size in an export.
        if self.picks:
            images = self.picks[network.training](images, due)
        elif not isinstance(images, Tensor) or images.shape != due:
            raise MethodError(
                self.misfit or f"The network returned {outline(images)} for {outline(frames)}."
            )
        if self.signed:
            images = (images + 1) / 2
        return images if self.direct else grid.output(images)


def outline(output: Any) -> str:
    """The shapes of what a network takes or returns, for a message."""
    shapes = [
        f"shape {tuple(leaf.shape)}" if isinstance(leaf, Tensor) else type(leaf).__name__
        for leaf in tree_leaves(output)
    ]
    return ", ".join(shapes) or "nothing"
