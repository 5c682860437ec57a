"""Files laid out as labs lay them out, and a way to drive the command line over them."""

from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from scatterbench.data.imported import imported_folder, read_imported
from scatterbench.data.pairs import as_float, read_pairs


def noise(count, shape=(12, 20), seed=0, top=255, dtype=np.uint8):
    """Distinct frames that each reach both 0 and `top`."""
    frames = np.random.default_rng(seed).integers(0, top + 1, (count, *shape)).astype(dtype)
    frames[:, 0, :2] = 0, top
    return frames


def save(pattern, frames, first=1):
    """One file a frame, named by putting its number in `pattern`."""
    for number, frame in enumerate(frames, first):
        path = Path(pattern.format(number))
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, frame)
        else:
            Image.fromarray(frame).save(path)


def save_mat73(path, **variables):
    """As MATLAB writes with -v7.3: HDF5 behind a text header, with every array's axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            data = file.create_dataset(name, data=values.T, compression="gzip")
            data.attrs["MATLAB_class"] = np.bytes_("double")
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def stored(name="lab"):
    folder = imported_folder(name)
    return {split: read_pairs(folder / split) for split in read_imported(folder).splits}


def assert_holds(speckle, target, name="lab"):
    """The dataset holds these pairs and no others, in any order."""
    splits = stored(name).values()
    got = [
        np.concatenate([as_float(getattr(pairs, side)) for pairs in splits])
        for side in ("speckle", "target")
    ]
    assert (got[0].shape, got[1].shape) == (speckle.shape, target.shape)
    order = [np.abs(got[0] - frame).sum(axis=(1, 2)).argmin() for frame in speckle]
    np.testing.assert_allclose(got[0][order], speckle, atol=1e-6)
    np.testing.assert_allclose(got[1][order], target, atol=1e-6)
