"""Tensors on disk, as safetensors: weights, and checkpoints of unfinished training."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import safetensors.torch
import torch
from torch import Tensor

from scatterbench.errors import InputError
from scatterbench.files import replacing

FORMAT = 1


class Stateful(Protocol):
    def state_dict(self) -> Mapping[str, Tensor]: ...
    def load_state_dict(self, tensors: dict[str, Tensor], /) -> object: ...


def save_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    # Copies, since safetensors refuses tied or channels-last tensors.
    plain = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    # One metadata key, as several come out in a random order and would change the file's digest.
    metadata = {"scatterbench": json.dumps({"format": FORMAT, **facts})}
    with replacing(path) as scratch:
        try:
            safetensors.torch.save_file(plain, scratch, metadata)
        except safetensors.SafetensorError as error:
            # A full disk must be recognisable as one.
            if number := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(number[1]), os.strerror(int(number[1]))) from error
            raise


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            facts = json.loads((file.metadata() or {})["scatterbench"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged or does not hold scatterbench weights.") from error
    if facts["format"] != FORMAT:
        raise InputError(f"{path} needs a newer scatterbench (format {facts['format']}).")
    return tensors, facts


def save_checkpoint(path: Path, parts: Sequence[Stateful], facts: Mapping[str, Any]) -> None:
    tensors = {
        f"{index}/{name}": tensor
        for index, part in enumerate(parts)
        for name, tensor in part.state_dict().items()
    }
    save_tensors(path, tensors, facts)


def restore_checkpoint(path: Path, parts: Sequence[Stateful]) -> dict[str, Any] | None:
    """Load the parts and return the facts; None if there is no sound checkpoint to go on from."""
    try:
        tensors, facts = load_tensors(path)
    except InputError:
        return None
    for index, part in enumerate(parts):
        prefix = f"{index}/"
        part.load_state_dict(
            {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}
        )
    return facts
