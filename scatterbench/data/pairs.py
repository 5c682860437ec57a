"""Speckle frames with their targets, and how one split is kept on disk."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from scatterbench.data.calibration import Calibration, require_fit, write_calibration
from scatterbench.data.mapping import gathered, open_frames, save_frames
from scatterbench.errors import InputError
from scatterbench.files import digest, file_digest, write_text

FORMAT = 1
RGB = 3
STORED_TYPES = (np.uint8, np.uint16, np.float32)
SPECKLE_FILE, TARGET_FILE, LABELS_FILE = "speckle.npy", "target.npy", "labels.json"

Frames = NDArray[Any]
Labels = Mapping[str, NDArray[Any]]


def as_float(frames: Frames) -> NDArray[np.float32]:
    """A float32 copy of stored frames, on the scale that methods and metrics see.

    Args:
        frames: uint8 is divided by 255 and uint16 by 65,535. Floats keep their values.
    """
    if frames.dtype.kind == "u":
        return np.divide(frames, np.iinfo(frames.dtype).max, dtype=np.float32)
    return np.array(frames, dtype=np.float32)


def channels_of(shape: Sequence[int]) -> int:
    """Of stored frames: 3 for N×H×W×3, and otherwise 1."""
    return RGB if tuple(shape[3:]) == (RGB,) else 1


@dataclass(frozen=True)
class Pairs:
    """One split of a dataset: speckle frames, their targets and their labels. `len` counts them.

    Attributes:
        speckle: What the camera saw, as uint8, uint16 or float32: N×H×W, or N×H×W×3 for RGB.
        target: What should be reconstructed, in one of the same types: N×h×w, or N×h×w×3 if the
            speckle is RGB.
        labels: Arrays by name, with a number or a string for each frame. "object" says what was
            imaged: frames that share one count as one draw in the statistics, and by default each
            has its own. Consecutive frames with one value of "sequence" run in time. Reports can
            slice by any other label, such as "category" or "optical_depth".
        calibration: What is known of the medium, if anything. Only the training split's is kept.
            In colour, the same point spread functions serve every channel.

    Example:
        ```python
        target = np.random.default_rng(0).random((4, 16, 16), np.float32)
        pairs = sb.Pairs(speckle=target / 2, target=target, labels={"sequence": [0, 0, 0, 1]})
        assert pairs.sequences() == [range(0, 3), range(3, 4)]
        ```
    """

    speckle: Frames
    target: Frames
    labels: Labels = field(default_factory=dict)
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        count = len(self.speckle)
        for name, frames in (("speckle", self.speckle), ("target", self.target)):
            shaped = frames.ndim == 3 or channels_of(frames.shape) == RGB
            if not shaped or frames.dtype not in STORED_TYPES or len(frames) != count:
                raise InputError(
                    f"{name} must be {count}×H×W or {count}×H×W×3, and uint8, uint16 or float32, "
                    f"not {frames.shape} {frames.dtype}."
                )
        if self.speckle.ndim != self.target.ndim:
            raise InputError(
                f"speckle {self.speckle.shape} and target {self.target.shape} must both be grey or "
                "both be RGB. Repeat the grey one: np.repeat(frames[..., None], 3, axis=-1)."
            )
        if self.calibration:
            require_fit(self.calibration, self.speckle.shape[1:], self.target.shape[1:])
        labels = {"object": np.arange(count), **self.labels}
        for name, values in labels.items():
            if len(values) != count:
                raise InputError(f"Label {name!r} has {len(values)} values for {count} frames.")
        object.__setattr__(self, "labels", {k: np.asarray(v) for k, v in labels.items()})

    def __len__(self) -> int:
        return len(self.speckle)

    def take(self, index: Sequence[int] | NDArray[Any] | slice) -> "Pairs":
        """Some of the pairs, with their labels.

        Args:
            index: Their positions, or a slice.
        """
        labels = {name: values[index] for name, values in self.labels.items()}
        speckle, target = gathered(self.speckle, index), gathered(self.target, index)
        return Pairs(speckle, target, labels, self.calibration)

    def sequences(self) -> list[range]:
        """The positions of each sequence's frames. It is empty without the label "sequence"."""
        return sequence_ranges(self.labels["sequence"]) if "sequence" in self.labels else []


def sequence_ranges(ids: Sequence[object] | NDArray[Any]) -> list[range]:
    """The runs of equal neighbours in a `sequence` label."""
    values = np.asarray(ids)
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return [range(start, stop) for start, stop in pairwise(edges)]


class SplitMetadata(TypedDict):
    """What can be known of a stored split without opening it."""

    n: int
    digest: str
    speckle_shape: list[int]
    target_shape: list[int]
    sequences: int


def write_pairs(folder: Path, pairs: Pairs) -> SplitMetadata:
    folder.mkdir(parents=True, exist_ok=True)
    save_frames(folder / SPECKLE_FILE, pairs.speckle, range(len(pairs)))
    save_frames(folder / TARGET_FILE, pairs.target, range(len(pairs)))
    if pairs.calibration:
        write_calibration(folder, pairs.calibration)
    return finish_split(folder, pairs.labels)


def finish_split(folder: Path, labels: Labels) -> SplitMetadata:
    """Complete a folder whose two frame files are written."""
    listed = {name: _listed(np.asarray(values)) for name, values in labels.items()}
    write_text(folder / LABELS_FILE, json.dumps({"format": FORMAT, "labels": listed}))
    pairs = read_pairs(folder)
    return SplitMetadata(
        n=len(pairs),
        digest=split_digest(folder),
        speckle_shape=list(pairs.speckle.shape[1:]),
        target_shape=list(pairs.target.shape[1:]),
        sequences=len(pairs.sequences()),
    )


def split_digest(folder: Path) -> str:
    """A split's identity: its frames, and how they are grouped."""
    labels = json.loads((folder / LABELS_FILE).read_bytes())["labels"]
    grouping = {name: labels.get(name) for name in ("object", "sequence")}
    return digest([grouping, *(file_digest(folder / f) for f in (SPECKLE_FILE, TARGET_FILE))])


def read_pairs(folder: Path) -> Pairs:
    """Open a stored split, without its calibration. Its frames stay on disk until they are used."""
    try:
        stored = json.loads((folder / LABELS_FILE).read_bytes())
        if stored["format"] != FORMAT:
            raise InputError(f"{folder} needs a newer scatterbench (format {stored['format']}).")
        speckle, target = (open_frames(folder / f) for f in (SPECKLE_FILE, TARGET_FILE))
        return Pairs(speckle, target, stored["labels"])
    except (OSError, ValueError, KeyError, EOFError) as error:
        raise InputError(f"The data in {folder} are damaged: {error}") from error


def _listed(values: NDArray[Any]) -> list[Any]:
    # Labels are copied into every result, where six digits are plenty.
    if values.dtype.kind == "f":
        return [float(f"{value:.6g}") for value in values]
    return list(values.tolist())
