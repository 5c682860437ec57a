"""The fog chamber, as `fog_rgb_benchmark.py` in GitHub's theMenonlab/defogging reads it."""

from pathlib import Path

import numpy as np
from PIL import Image

from scatterbench.data.importing.recipes import published
from scatterbench.data.importing.recipes.public_set import (
    Download,
    PublicSet,
    alone,
    downloaded,
    locate,
    pair,
    require_frames,
    visible,
)
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError

SIZE, TESTED_EVERY = (512, 512), 10
SUFFIXES = (".jpg", ".jpeg", ".png")
CATEGORIES = {
    "apparel": 917,
    "artwork": 915,
    "cars": 917,
    "dishes": 915,
    "furniture": 916,
    "illustrations": 915,
}


def find(folder: Path, notes: list[str]) -> Download:
    foggy, clear = locate(folder, "foggy"), locate(folder, "ground_truth_matched")
    names: dict[str, set[str]] = {}
    for inner in filter(Path.is_dir, visible(foggy) + visible(clear)):
        if inner.name not in CATEGORIES:
            raise InputError(f"{inner} is none of the categories: {', '.join(CATEGORIES)}.")
        images = (file.name for file in visible(inner) if file.suffix.lower() in SUFFIXES)
        names.setdefault(inner.name, set()).update(images)
    listed = [
        pair(
            foggy / category / name,
            clear / category / name,
            split="train" if position % TESTED_EVERY else "test",
            id=f"{category}/{name}",
            category=category,
        )
        for category in sorted(names)
        for position, name in enumerate(sorted(names[category]))
    ]
    matches, counts = downloaded(listed), {category: len(n) for category, n in names.items()}
    for category, count in counts.items():
        if count > CATEGORIES[category]:
            raise InputError(
                f"{foggy / category} has {count:,} images, but the published set has "
                f"{CATEGORIES[category]}. One more would change which are tested."
            )
    return Download(matches, counts == CATEGORIES)


def prepare(frames: Frames) -> Frames:
    image = alone(frames)
    require_frames(image.shape, image.dtype, [image.shape[-3:]], np.uint8)
    return np.asarray(Image.fromarray(image).resize(SIZE, Image.Resampling.BICUBIC))


FOG_CHAMBER = PublicSet(
    name="fog-chamber",
    pairs=sum(CATEGORIES.values()),
    licence="as stated at kaggle.com/datasets/alingold/fog-chamber",
    citation=published.FOG_CHAMBER,
    steps="resized to 512×512 by Pillow's bicubic filter",
    find=find,
    prepare=prepare,
)
