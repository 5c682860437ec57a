"""What finding a network's adaptation costs, beside one training step of 16 frames on the CPU."""

from pathlib import Path
from timeit import repeat

import torch

import scatterbench as sb
from scatterbench.training.loading import factory, load_target

PAPERS = Path(__file__).resolve().parents[1] / "tests/papers"
NETWORKS = {
    "nested/models/nested_unet.py:NestedUNet": {"in_channels": 1, "widths": "[32, 64, 128]"},
    "windows/archs/transformer.py:WindowFormer": {"dim": 32},
    "translation/networks/generator.py:Generator": {
        "input_nc": 3,
        "output_nc": 3,
        "num_downs": 6,
        "ngf": 64,
    },
}
SIZE = (90, 120)


def measure(target: str) -> None:
    build = factory(load_target(f"{PAPERS}/{target}"), NETWORKS[target])
    method, frames = build(sb.Geometry(SIZE, SIZE)), torch.rand(16, 1, *SIZE)
    building = min(repeat(lambda: build(method.geometry), number=1, repeat=3))
    step = min(repeat(lambda: method(frames).sum().backward(), number=1, repeat=3))
    print(f"{target}: built and adapted in {building:.2f} s, {building / step:.1f} steps")


if __name__ == "__main__":
    for target in NETWORKS:
        measure(target)
