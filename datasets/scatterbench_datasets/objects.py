"""What is imaged: MNIST digits, split so that no two splits share one, and drawn shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

import scatterbench as sb
from scatterbench_datasets.shapes import OUTLINES, draw_shape
from scatterbench_datasets.streams import stream

DIGIT_COUNT = 10_000
# Where each split's digits lie in the shuffled file.
POOLS = {"train": slice(0, 7000), "val": slice(7000, 8000), "test": slice(8000, DIGIT_COUNT)}


@dataclass(frozen=True)
class Objects:
    """N×28×28 images. A digit's id is its position in MNIST, and the shapes' ids follow those."""

    images: NDArray[np.uint8]
    ids: NDArray[np.int64]
    categories: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.ids)

    def labels(self, frames: int = 1) -> dict[str, NDArray[np.generic]]:
        return {"object": self.ids.repeat(frames), "category": self.categories.repeat(frames)}


@cache
def mnist() -> Objects:
    with (files(__package__) / "mnist.npz").open("rb") as file, np.load(file) as arrays:
        return Objects(arrays["pixels"], np.arange(DIGIT_COUNT), arrays["labels"].astype("U1"))


def digits(split: str, seed: int, count: int) -> Objects:
    """The first `count` digits of a split."""
    # The two halves of MNIST's test file come from different writers.
    pool = stream(seed, "digit order").permutation(DIGIT_COUNT)[POOLS[split]]
    if count > len(pool):
        raise sb.InputError(f"The {split} split has {len(pool)} digits, so {count} are too many.")
    ids = pool[:count]
    return Objects(mnist().images[ids], ids, mnist().categories[ids])


def shapes(seed: int, each: int) -> Objects:
    """`each` instances of every shape, taking the shapes in turn."""
    names = list(OUTLINES) * each
    images = [draw_shape(name, stream(seed, "shape", i)) for i, name in enumerate(names)]
    return Objects(np.stack(images), DIGIT_COUNT + np.arange(len(names)), np.array(names))


def join(groups: Sequence[Objects]) -> Objects:
    return Objects(
        np.concatenate([group.images for group in groups]),
        np.concatenate([group.ids for group in groups]),
        np.concatenate([group.categories for group in groups]),
    )
