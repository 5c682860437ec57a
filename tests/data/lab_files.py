"""Files laid out as labs lay them out, and a way to drive the command line over them."""

from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from scatterbench.data.imported import imported_folder, read_imported
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.reader import FileEntry, Reader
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
    """As MATLAB writes with -v7.3: HDF5 behind a text header, with every array's axes reversed.

    A dict is a struct, a list of dicts a struct array, and any other list a cell array.
    """

    def references(group, name, items):
        pool = group.file.require_group("#refs#")
        listed = [[write(pool, str(len(pool)), item).ref] for item in items]
        return group.create_dataset(name, data=listed, dtype=h5py.ref_dtype)

    def write(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, item in value.items():
                write(node, field, item)
        elif isinstance(value, list) and isinstance(value[0], dict):
            node, kind = group.create_group(name), "struct"
            for field in value[0]:
                references(node, field, [element[field] for element in value])
        elif isinstance(value, list):
            node, kind = references(group, name, value), "cell"
        else:
            node, kind = group.create_dataset(name, data=value.T, compression="gzip"), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write(file, name, value)
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def read(path, key=None, axes=None, **fields):
    """A file's frames, as the commands get them."""
    with Reader(Layout("--", axes)) as reader:
        return np.stack(list(reader.frames(FileEntry(Path(path), key, fields))))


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
