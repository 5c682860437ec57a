"""Training pairs as tensors, served from the device's memory or, if too large, from disk."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scatterbench.data.pairs import Frames, Pairs, as_float
from scatterbench.training.adapting.channels import by_channel

# The rest of the GPU's memory is left to the network.
RESIDENT_SHARE = 0.25
EXAMPLES = 8


class Batch(NamedTuple):
    """Some pairs, as float32 tensors on the method's device. It unpacks as `speckle, target`.

    Attributes:
        speckle: N×C×H×W, or N×T×C×H×W for clips of T frames. C is `geometry.channels`.
        target: N×C×h×w in [0, 1], or N×T×C×h×w for clips.
    """

    speckle: Tensor
    target: Tensor


# One training step: it updates the weights, and returns its losses by name.
Step = Callable[[Batch], Mapping[str, Tensor]]


def to_tensor(frames: Frames) -> Tensor:
    """Stored frames, N×H×W or N×H×W×3, as a float32 tensor of their own, N×C×H×W."""
    planes = frames[:, None] if frames.ndim == 3 else np.moveaxis(frames, -1, 1).copy()
    return torch.from_numpy(as_float(planes))


def spread(count: int, wanted: int) -> list[int]:
    """Positions from all over a split, which may be sorted. The first is 0."""
    return np.unique(np.linspace(0, count - 1, wanted).astype(int)).tolist()


def examples_of(frames: Frames) -> Tensor:
    return to_tensor(frames[spread(len(frames), EXAMPLES)])


def to_frames(images: Tensor) -> NDArray[np.float32]:
    """The reverse of `to_tensor`."""
    return images.movedim(1, -1).squeeze(-1).numpy()


class Samples:
    """The pairs of a split, as in `Training.train` and `Training.val`. `len` counts them.

    Attributes:
        labels: An array for each label, such as "object", with a value for each pair.
        device: Where its batches are put.
    """

    def __init__(self, pairs: Pairs, device: torch.device) -> None:
        self._pairs = pairs
        self.labels = pairs.labels
        self.device = device

    def __len__(self) -> int:
        return len(self._pairs)

    def take(self, index: NDArray[Any]) -> Batch:
        """Some of the pairs, as one batch.

        Args:
            index: Their positions, as a NumPy array of integers.
        """
        if self._resident is not None:
            positions = torch.from_numpy(index).to(self.device, non_blocking=True)
            return Batch(*(frames[positions] for frames in self._resident))
        return Batch(*(part.unflatten(0, index.shape) for part in self._fetch(index.ravel())))

    def batches(self, size: int = 256) -> Iterator[Batch]:
        """Every pair once, in order.

        Args:
            size: Pairs in each batch. The last may have fewer.
        """
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def _by_channel(self) -> "Samples":
        return type(self)(by_channel(self._pairs), self.device)

    def _settle(self, on_device: bool) -> int:
        """Put the pairs on the device if they may go and fit. Returns the bytes they take there."""
        if not on_device:
            self._resident = None
        return sum(frames.nbytes for frames in self._resident or ())

    def _fetch(self, index: NDArray[Any] | slice) -> Batch:
        stored = (self._pairs.speckle, self._pairs.target)
        return Batch(*(to_tensor(frames[index]).to(self.device) for frames in stored))

    @cached_property
    def _resident(self) -> Batch | None:
        if self.device.type != "cuda":
            return None
        needed = 4 * (self._pairs.speckle.size + self._pairs.target.size)
        free, _ = torch.cuda.mem_get_info(self.device)
        if needed > RESIDENT_SHARE * free:
            return None
        shapes = [frames.shape[1:] for frames in self._fetch(slice(1))]
        count = len(self._pairs)
        whole = Batch(*(torch.empty(count, *shape, device=self.device) for shape in shapes))
        # In pieces, since the host may have less memory than the GPU.
        for piece in (slice(start, start + 256) for start in range(0, count, 256)):
            for frames, part in zip(whole, self._fetch(piece), strict=True):
                frames[piece] = part
        return whole


class Clips(Samples):
    """Short sequences, all cut to the length of the shortest."""

    def __init__(self, pairs: Pairs, device: torch.device) -> None:
        super().__init__(pairs, device)
        sequences = pairs.sequences() or [range(i, i + 1) for i in range(len(pairs))]
        length = min(map(len, sequences))
        self._frames = np.array([sequence[:length] for sequence in sequences])
        self.labels = {name: values[self._frames] for name, values in pairs.labels.items()}

    def __len__(self) -> int:
        return len(self._frames)

    def take(self, index: NDArray[Any]) -> Batch:
        return super().take(self._frames[index])
