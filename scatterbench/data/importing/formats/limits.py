"""Size limits, checked against a file's header before its content is read."""

import math
from collections.abc import Sequence

from scatterbench.data.importing.wording import spell_shape

MAX_FRAME_PIXELS = 8192 * 8192
MAX_FRAMES = 1_000_000
MAX_ARRAY_BYTES = 64 << 30
# SciPy can only read a MAT v5 variable whole.
MAX_WHOLE_BYTES = 1 << 30
BLOCK_BYTES = 32 << 20


class UnusableError(Exception):
    """What is wrong with a file. The reader that opened the file adds its name."""


def check_frames(count: int, shape: Sequence[int], itemsize: int) -> None:
    if math.prod(shape) > MAX_FRAME_PIXELS:
        raise UnusableError(
            f"a frame of {spell_shape(shape)} is past the limit of {MAX_FRAME_PIXELS:,} pixels"
        )
    if count > MAX_FRAMES:
        raise UnusableError(f"its {count:,} frames are past the limit of {MAX_FRAMES:,}")
    check_bytes(count * math.prod(shape) * itemsize, MAX_ARRAY_BYTES)


def check_bytes(size: int, limit: int, advice: str = "") -> None:
    if size > limit:
        raise UnusableError(
            f"its {size / 2**30:,.1f} GiB are past the limit of {limit >> 30} GiB{advice}"
        )
