import numpy as np

import scatterbench as sb

SIZES = {"train": 64, "val": 8, "test": 150, "clips": 12}


def build(split, seed):
    """The speckle is the target plus 0.1, so the speckle's PSNR is exactly 20 dB."""
    count = SIZES[split]
    target = np.random.default_rng([seed, count]).random((count, 12, 14), np.float32) * 0.8
    labels = {"kind": np.where(np.arange(count) % 3, "common", "rare")}
    if split == "clips":
        labels["sequence"] = labels["object"] = np.repeat([0, 1, 2], [5, 3, 4])
    return sb.Pairs(target + np.float32(0.1), target, labels)
