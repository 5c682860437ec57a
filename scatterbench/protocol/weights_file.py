"""An exported weights file: the cached one, with a card put into its safetensors header.

The card comes out again byte for byte, so the file keeps the digest that its result states.
"""

import hashlib
import json
import re
import shutil
from pathlib import Path
from typing import IO, NamedTuple

from scatterbench.errors import InputError
from scatterbench.protocol.limits import check_weights_size

# safetensors' own limit.
MAX_HEADER_BYTES = 100_000_000
_OPENING = b'{"__metadata__":{'
_CARD = re.compile(rb'"scatterbench_card":("(?:[^"\\]++|\\.)*+"),"scatterbench_seal":"(\w+)", *')


class WeightsFile(NamedTuple):
    """`sha256` is that of the file without its `card`, which is JSON if there is one."""

    sha256: str
    card: str | None


def write_with_card(weights: Path, sha256: str, card: str, out: Path) -> None:
    text = json.dumps(card).encode()
    added = b'"scatterbench_card":%b,"scatterbench_seal":"%b",' % (text, _seal(text, sha256))
    added += b" " * (-len(added) % 8)  # The tensors stay aligned.
    with weights.open("rb") as source, out.open("wb") as file:
        file.write(_with_length(_OPENING + added + _header(source).removeprefix(_OPENING)))
        shutil.copyfileobj(source, file)


def read_weights_file(path: Path) -> WeightsFile:
    check_weights_size(path)
    try:
        with path.open("rb") as file:
            header = _header(file)
            if card := _CARD.match(header, len(_OPENING)):
                header = header[: card.start()] + header[card.end() :]
            started = hashlib.sha256(_with_length(header))
            sha256 = hashlib.file_digest(file, lambda: started).hexdigest()
        if card and card[2] != _seal(card[1], sha256):
            raise InputError(f"{path} is damaged: it has changed since it was exported.")
        return WeightsFile(sha256, json.loads(card[1]) if card else None)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is damaged or does not hold scatterbench weights.") from error


def _header(file: IO[bytes]) -> bytes:
    length = int.from_bytes(file.read(8), "little")
    if length > MAX_HEADER_BYTES or not (header := file.read(length)).startswith(b"{"):
        raise ValueError("not safetensors")
    return header


def _with_length(header: bytes) -> bytes:
    return len(header).to_bytes(8, "little") + header


def _seal(card: bytes, sha256: str) -> bytes:
    return hashlib.sha256(card + sha256.encode()).hexdigest().encode()
