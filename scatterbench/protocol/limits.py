"""How large a file that came from someone else may be. docs/verifying.md states the limits."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

from scatterbench.errors import InputError, describe

# A result takes about 45 bytes an image, and an import holds at most a million images.
MAX_RESULT_BYTES = 256 << 20
# Unpacked. The largest pictures of one set take 2.5 MB.
MAX_GALLERY_BYTES = 256 << 20
# Two billion float32 parameters.
MAX_WEIGHTS_BYTES = 8 << 30
# The most that a protocol buffer can hold.
MAX_ONNX_BYTES = 2 << 30
# The tests behind ranks take a score to its fourth power, which must not overflow.
LARGEST_NUMBER = 1e60


def check_size(path: Path, size: int, limit: int, kind: str) -> None:
    if size > limit:
        raise InputError(
            f"{path} holds {size / 2**20:,.0f} MiB, past the limit of {limit >> 20:,} MiB "
            f"for {kind}."
        )


def check_weights_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    check_size(path, path.stat().st_size, MAX_WEIGHTS_BYTES, "weights")


@contextmanager
def open_npz(path: Path) -> Iterator[ZipFile]:
    """The archive, with nothing unpacked yet. Damage that the block meets is an `InputError`."""
    # zipfile's RuntimeError is for encryption, and a false header can ask for any amount of memory.
    damage = (BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError, TokenError, OSError)
    try:
        with ZipFile(path) as archive:
            yield archive
    except (*damage, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged or is not an .npz of plain arrays ({describe(error)})."
        ) from error
