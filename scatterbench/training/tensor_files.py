"""Tensors on disk, as safetensors: weights, and checkpoints of unfinished training."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from scatterbench.errors import InputError
from scatterbench.files import replacing

FORMAT = 1


def plain_copies(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """On the host, and neither tied nor channels-last, which safetensors refuses."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Those called `prefix/name`, by that name."""
    split = ((name.partition("/"), tensor) for name, tensor in tensors.items())
    return {name: tensor for (first, _, name), tensor in split if first == prefix}


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    # One metadata key, as several come out in a random order and would change the file's digest.
    header = {"scatterbench": json.dumps({"format": FORMAT, **metadata})}
    with replacing(path) as scratch:
        try:
            safetensors.torch.save_file(plain_copies(tensors), scratch, header)
        except safetensors.SafetensorError as error:
            # A full disk must be recognisable as one.
            if number := re.search(r"os error (\d+)", str(error)):
                code = int(number[1])  # On Windows it is no errno, and goes last.
                raise OSError(code, os.strerror(code), None, code) from error
            raise


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with _opened(path) as (file, metadata):
        return {name: file.get_tensor(name).clone() for name in file.keys()}, metadata  # noqa: SIM118


def load_metadata(path: Path) -> dict[str, Any]:
    """What `save_tensors` was told, without reading the tensors."""
    with _opened(path) as (_, metadata):
        return metadata


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})["scatterbench"])
            if metadata["format"] != FORMAT:
                raise InputError(
                    f"{path} needs a newer scatterbench (format {metadata['format']})."
                )
            yield file, metadata
    except (safetensors.SafetensorError, OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged or does not hold scatterbench weights.") from error
