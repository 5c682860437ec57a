"""`data export`: a dataset or a suite as one file of arrays, for other tools."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from scatterbench.data.calibration import to_arrays
from scatterbench.data.catalog import load_registry
from scatterbench.data.importing.bundles import TEACHING, write_bundle
from scatterbench.data.importing.formats.matlab import variable_name
from scatterbench.data.library import StoredSplit, open_split
from scatterbench.data.mapping import write_npy
from scatterbench.data.outputs import check_output
from scatterbench.data.pairs import Frames, as_float
from scatterbench.data.viewing import describe_split
from scatterbench.errors import InputError
from scatterbench.files import replacing
from scatterbench.plugin.options import Preset
from scatterbench.plugin.specs import origin_in_words
from scatterbench.plugin.variants import find_dataset

SIGNATURE_KEY = "scatterbench"
LARGEST_MAT_BYTES = 2**31

# A name, an array, and whether it holds frames, which are written as floats and one at a time.
Member = tuple[str, Frames, bool]


def export_dataset(
    name: str,
    out: str | os.PathLike[str],
    *,
    licence: str | None = None,
    citation: str | None = None,
    without_test_targets: bool = False,
    data_seed: int = 0,
    preset: Preset = "quick",
    replace: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> Path:
    """Write a dataset as one file: of arrays for other tools, or a bundle for another lab.

    A file of arrays holds `<split>_speckle` and `<split>_target`, N×H×W or N×H×W×3 float32, each
    `<split>_<label>`, and each field of any `Calibration` as `calibration_<field>`.

    Args:
        name: The dataset's name, with any options, as in "mist-digits[depth=4]". A suite's name
            gives `train`, `val` and each of its sets.
        out: The file to write, which ends in .npz, .mat or .h5, or in .zip for a bundle.
        licence: For a bundle, the terms on which others may use the data.
        citation: For a bundle, what they should cite.
        without_test_targets: For a bundle, leave out the answers of a challenge.
        data_seed: The seed of simulated data.
        preset: "smoke" gives a small subset.
        replace: Whether to write over a file that is not an earlier export of this dataset.
        say: Gets a line on the size of each split. Pass `print` to see them.

    Returns:
        The path of the file.
    """
    registry, path = load_registry(), Path(out)
    is_bundle = path.suffix.lower() == ".zip"
    credit = {key: text for key, text in (("licence", licence), ("citation", citation)) if text}
    if (credit or without_test_targets) and not is_bundle:
        raise InputError("--licence, --citation and --without-test-targets are for a .zip bundle.")
    if name in registry.suites and name not in registry.datasets and not is_bundle:
        suite = registry.suites[name]
        wanted = {split: (registry.datasets[suite.dataset], split) for split in ("train", "val")}
        wanted |= {s.name: (registry.datasets[s.dataset], s.split) for s in suite.sets}
    else:
        spec = find_dataset(name, registry)
        wanted = {split: (spec, split) for split in spec.splits}
    origin = next(iter(wanted.values()))[0].origin
    # A challenge is another kind of file, so that a forgotten flag cannot put the answers in it.
    signature = (
        f"scatterbench {'challenge' if without_test_targets else 'dataset'} {name}, {origin}"
    )
    check_output(path, [*WRITERS, ".zip"], lambda file: _signature(file) == signature, replace)
    if is_bundle and spec.folder:  # An import's identity is that of all its frames.
        wanted, preset = {s: (registry.datasets[spec.name], s) for s in spec.splits}, "quick"
    splits = {part: open_split(*where, data_seed, preset) for part, where in wanted.items()}
    with replacing(path) as scratch:
        if is_bundle:
            write_bundle(scratch, spec, splits, signature, credit, without_test_targets)
        else:
            WRITERS[path.suffix.lower()](scratch, list(_members(splits)), signature)
    say(f"{name}: {origin_in_words(origin)}")
    for part, split in splits.items():
        withheld = without_test_targets and part not in TEACHING
        say(describe_split(part, split.pairs()) + " (withheld)" * withheld)
    return path


def _members(splits: Mapping[str, StoredSplit]) -> Iterator[Member]:
    for part, split in splits.items():
        pairs = split.pairs(calibrated=part == "train")
        yield from (
            (f"{part}_{side}", getattr(pairs, side), True) for side in ("speckle", "target")
        )
        yield from ((f"{part}_{label}", values, False) for label, values in pairs.labels.items())
        arrays = to_arrays(pairs.calibration) if pairs.calibration else {}
        if "modes" in arrays:  # `data import --matrix` takes matrices that act on pixels.
            arrays["matrices"] = arrays["matrices"] @ arrays.pop("modes")
        yield from ((f"calibration_{field}", values, False) for field, values in arrays.items())


def _floats(frames: Frames) -> Iterable[Frames]:
    return (as_float(frames[index]) for index in range(len(frames)))


def _write_npz(path: Path, members: list[Member], signature: str) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = signature.encode()
        for key, values, are_frames in members:
            with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                if are_frames:
                    write_npy(file, _floats(values), values.shape, np.float32)
                else:
                    np.save(file, values, allow_pickle=False)


def _write_hdf5(path: Path, members: list[Member], signature: str) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs[SIGNATURE_KEY] = signature
        for key, values, are_frames in members:
            if not are_frames:
                file[key] = (
                    values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
                )
                continue
            stored = file.create_dataset(key, values.shape, np.float32)
            for axis, label in zip(stored.dims, ("frame", "y", "x", "channel"), strict=False):
                axis.label = label
            for index, frame in enumerate(_floats(values)):
                stored[index] = frame


def _write_mat(path: Path, members: list[Member], signature: str) -> None:
    from scipy.io import savemat

    for key in (key for key, values, _ in members if 4 * values.size >= LARGEST_MAT_BYTES):
        raise InputError(f"{key} is over the 2 GiB that a MAT file holds. MATLAB reads .h5 too.")
    with path.open("wb") as file:
        savemat(file, {SIGNATURE_KEY: signature})
        for key, values, are_frames in members:
            # Text goes into a cell array, since a character matrix would be padded.
            plain = values.astype(object) if values.dtype.kind == "U" else values
            array = as_float(values) if are_frames else plain
            savemat(file, {variable_name(key): array}, oned_as="column")


def _signature(path: Path) -> str | None:
    import h5py
    from scipy.io import loadmat

    with suppress(Exception):  # Whatever else the file is, it is not ours.
        if path.suffix.lower() == ".mat":
            return str(loadmat(path, variable_names=[SIGNATURE_KEY])[SIGNATURE_KEY].item())
        if path.suffix.lower() in (".npz", ".zip"):
            with zipfile.ZipFile(path) as archive:
                return archive.comment.decode()
        with h5py.File(path, "r") as file:
            return str(file.attrs[SIGNATURE_KEY])
    return None


WRITERS = {".npz": _write_npz, ".mat": _write_mat, ".h5": _write_hdf5, ".hdf5": _write_hdf5}
