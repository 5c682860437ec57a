"""What a lab has measured of its medium, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from scatterbench.errors import InputError

ZIP_UNIX = 3
CALIBRATION_FILE = "calibration.npz"
ARRAY_TYPES = {"psfs": np.float32, "matrices": np.complex64, "modes": np.complex64}


@dataclass(frozen=True, eq=False)
class Calibration:
    """A medium's point spread functions or transmission matrices: give one of the two.

    A frame is `gain · light + pedestal`, on the scale of `as_float`. A dataset returns its
    calibration in the `Pairs` of its training split, and methods get it as a `Medium`.

    Attributes:
        psfs: K×H×W, at the frames' pixel pitch. Each frame was made through one of them, and its
            light is a window of the full convolution of the target with that one.
        offset: The row and column of the full convolution at which that window starts. By default
            the window is in the centre.
        matrices: K×(camera pixels)×(target pixels), complex, with pixels in row order. Their
            intensities add, as those of two polarisations do: light = Σₖ |matrices[k] · √target|².
        modes: M×(target pixels), for a medium with few modes. The `matrices` then have M columns,
            and act on `modes · √target`.
        gain: The frame's level for each unit of light.
        pedestal: The frame's level in the dark.

    Example:
        ```python
        blur = sb.Calibration(psfs=np.ones((1, 3, 3)), gain=1 / 9)
        ```
    """

    psfs: NDArray[Any] | None = None
    offset: tuple[int, int] | None = None
    matrices: NDArray[Any] | None = None
    modes: NDArray[Any] | None = None
    gain: float = 1.0
    pedestal: float = 0.0

    def __post_init__(self) -> None:
        if (self.psfs is None) == (self.matrices is None):
            raise InputError("A calibration has either psfs or matrices.")
        for name, kind in ARRAY_TYPES.items():
            if (given := getattr(self, name)) is not None:
                array: NDArray[Any] = np.ascontiguousarray(given, kind)
                axes = 2 if name == "modes" else 3
                if array.ndim != axes or not array.any() or not np.isfinite(array).all():
                    raise InputError(
                        f"A calibration's {name} must have {axes} axes, be finite and not be all "
                        f"zero. These have the shape {array.shape}."
                    )
                object.__setattr__(self, name, array)
        if not (0 < self.gain < np.inf and np.isfinite(self.pedestal)):
            raise InputError("A calibration's gain must be above zero, and its pedestal finite.")


def require_fit(calibration: Calibration, speckle: Sequence[int], target: Sequence[int]) -> None:
    """Refuse a matrix that does not lead from targets to frames of these shapes."""
    if calibration.matrices is None:
        return
    if len(speckle) > 2:
        raise InputError("A transmission matrix holds for one wavelength, so frames must be grey.")
    rows, columns = calibration.matrices.shape[1:]
    modes, pixels = (columns, columns) if calibration.modes is None else calibration.modes.shape
    if (rows, modes, pixels) != (np.prod(speckle), columns, np.prod(target)):
        raise InputError(
            f"The matrix is {rows:,}×{pixels:,}, but frames have {np.prod(speckle):,} pixels "
            f"and targets {np.prod(target):,}. It must be camera pixels × target pixels."
        )


def to_arrays(calibration: Calibration) -> dict[str, NDArray[Any]]:
    return {name: np.asarray(v) for name, v in vars(calibration).items() if v is not None}


def from_arrays(arrays: dict[str, NDArray[Any]]) -> Calibration:
    fields: dict[str, Any] = {n: v if n in ARRAY_TYPES else v.tolist() for n, v in arrays.items()}
    if "offset" in fields:
        fields["offset"] = tuple(fields["offset"])
    return Calibration(**fields)


def write_calibration(folder: Path, calibration: Calibration) -> None:
    """What `np.savez` writes on Unix. It would note the system, and so change the digest."""
    with ZipFile(folder / CALIBRATION_FILE, "w") as archive:
        for name, array in to_arrays(calibration).items():
            member = ZipInfo(f"{name}.npy")
            member.create_system = ZIP_UNIX
            with archive.open(member, "w", force_zip64=True) as file:
                np.save(file, array)


def read_calibration(folder: Path) -> Calibration | None:
    if not (folder / CALIBRATION_FILE).exists():
        return None
    with np.load(folder / CALIBRATION_FILE) as stored:
        return from_arrays(dict(stored))
