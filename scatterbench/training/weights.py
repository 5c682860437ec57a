"""A weights file: a method's `state_dict`, with the geometry that it must be built with."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from scatterbench.data.calibration import from_arrays, to_arrays
from scatterbench.training.method import BaseMethod, Geometry
from scatterbench.training.tensor_files import load_tensors, save_tensors

# No name in a `state_dict` starts with a dot.
CALIBRATION = ".calibration."


def save_weights(path: Path, method: BaseMethod) -> None:
    geometry = method.geometry
    arrays = to_arrays(geometry.medium.calibration) if geometry.medium else {}
    medium = {CALIBRATION + name: torch.tensor(array) for name, array in arrays.items()}
    sizes: dict[str, object] = {"speckle": geometry.speckle, "target": geometry.target}
    if geometry.channels > 1:
        sizes["channels"] = geometry.channels
    save_tensors(path, method.state_dict() | medium, sizes)


def load_weights(path: Path) -> tuple[dict[str, Tensor], Geometry]:
    tensors, sizes = load_tensors(path)
    medium = [name for name in tensors if name.startswith(CALIBRATION)]
    arrays = {name.removeprefix(CALIBRATION): tensors.pop(name).numpy() for name in medium}
    calibration = from_arrays(arrays) if arrays else None
    geometry = Geometry.of(sizes["speckle"], sizes["target"], calibration)
    return tensors, replace(geometry, channels=sizes.get("channels", 1))
