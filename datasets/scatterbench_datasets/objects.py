"""What is imaged: digits, clothes, patches of photographs and shapes. No two splits share one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

import scatterbench as sb
from scatterbench_datasets.packaged import packaged
from scatterbench_datasets.shapes import OUTLINES, draw_shape
from scatterbench_datasets.streams import stream

SIDE, COUNT = 28, 10_000
# Where each split's images lie in a shuffled file.
POOLS = {"train": slice(0, 7000), "val": slice(7000, 8000), "test": slice(8000, COUNT)}
# An id is the image's position in its file, after the first of its kind.
FIRST_ID = {"digits": 0, "shapes": COUNT, "fashion": 100_000, "photos": 200_000}
# In the order of Fashion-MNIST's labels.
CLOTHES = (
    *("t-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "boot"),
)
PHOTOGRAPHS = {
    "train": ("astronaut", "brick", "cell", "clock", "grass", "hubble_deep_field", "rocket"),
    "val": ("camera", "retina"),
    "test": ("chelsea", "coffee", "gravel", "text"),
}
# In percent. So dimmed, every kind sends about as much light, and one exposure serves them all.
BRIGHTNESS = {"digits": 100, "fashion": 45, "photos": 30}
# In a photograph's pixels, of which its shorter side has 160.
PATCH_SIDES = range(40, 121)


@dataclass(frozen=True)
class Objects:
    """Square images. Each has an id of its own, but patches of one photograph share a `source`."""

    images: NDArray[np.uint8]
    ids: NDArray[np.int64]
    categories: NDArray[np.str_]
    sources: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, index: NDArray[np.int64]) -> "Objects":
        return Objects(*(column[index] for column in vars(self).values()))

    def labels(self, frames: int = 1) -> dict[str, NDArray[np.generic]]:
        return {"object": self.sources.repeat(frames), "category": self.categories.repeat(frames)}


def mnist() -> Objects:
    return _whole_file("mnist", FIRST_ID["digits"], tuple("0123456789"))


def digits(split: str, seed: int, count: int) -> Objects:
    return mnist().take(_chosen("digit", split, seed, count))


def fashion(split: str, seed: int, count: int) -> Objects:
    whole = _whole_file("fashion", FIRST_ID["fashion"], CLOTHES)
    return whole.take(_chosen("garment", split, seed, count))


def photos(split: str, seed: int, count: int, side: int = SIDE) -> Objects:
    """Patches of the split's photographs in turn, at random places and scales, some mirrored."""
    names = np.resize(PHOTOGRAPHS[split], count)
    images = [_patch(name, side, stream(seed, f"patch {split}", i)) for i, name in enumerate(names)]
    everyone = [name for group in PHOTOGRAPHS.values() for name in group]
    sources = FIRST_ID["photos"] + np.array([everyone.index(name) for name in names])
    return Objects(np.stack(images), FIRST_ID["photos"] + np.arange(count), names, sources)


def of_kind(kind: str, split: str, seed: int, count: int) -> Objects:
    """`kind` is a value of the option `objects`."""
    if kind != "photos":
        return (digits if kind == "digits" else fashion)(split, seed, count)
    patches = photos(split, seed, count)
    # An id picks its frame's mist, which no test frame may share with a training frame.
    return replace(patches, ids=patches.ids + POOLS[split].start)


def shapes(seed: int, each: int) -> Objects:
    """`each` instances of every shape, taking the shapes in turn."""
    names = list(OUTLINES) * each
    images = [draw_shape(name, stream(seed, "shape", i)) for i, name in enumerate(names)]
    ids = FIRST_ID["shapes"] + np.arange(len(names))
    return Objects(np.stack(images), ids, np.array(names), ids)


def join(groups: Sequence[Objects]) -> Objects:
    columns = zip(*(vars(group).values() for group in groups), strict=True)
    return Objects(*map(np.concatenate, columns))


def _whole_file(name: str, first_id: int, categories: Sequence[str]) -> Objects:
    arrays, ids = packaged(name), first_id + np.arange(COUNT)
    return Objects(arrays["pixels"], ids, np.array(categories)[arrays["labels"]], ids)


def _chosen(kind: str, split: str, seed: int, count: int) -> NDArray[np.int64]:
    # The two halves of MNIST's test file come from different writers.
    pool = stream(seed, f"{kind} order").permutation(COUNT)[POOLS[split]]
    if count > len(pool):
        raise sb.InputError(f"The {split} split has {len(pool)} {kind}s, so {count} are too many.")
    return pool[:count]


def _patch(name: str, side: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """Averaged over whole blocks and in whole numbers, which every machine rounds alike."""
    photograph = packaged("photographs")[name]
    block = random.choice([size // side for size in PATCH_SIDES if size % side == 0])
    top, left = random.integers(np.array(photograph.shape) - block * side + 1)
    crop = photograph[top : top + block * side, left : left + block * side]
    sums = crop.reshape(side, block, side, block).sum((1, 3), dtype=np.int64)
    return ((sums + block**2 // 2) // block**2).astype(np.uint8)[:, :: random.choice([1, -1])]
