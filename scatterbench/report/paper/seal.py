"""A digest in a figure's metadata. One that was edited since, and kept that, is the user's own."""

import hashlib
import re
import zlib
from pathlib import Path

UNSEALED = f"scatterbench figure {'0' * 16}"
# In a PNG, the four bytes that follow are its chunk's checksum.
SEAL = re.compile(rb"(scatterbench figure )[0-9a-f]{16}(.{4})", re.DOTALL)
LARGEST_FIGURE = 256 << 20


def sealed(figure: bytes) -> bytes:
    """The figure with its digest in place of the zeros of `UNSEALED`."""
    if not (seal := SEAL.search(figure)):
        return b""
    before, after = figure[: seal.start()], figure[seal.end() :]
    text = seal[1] + hashlib.sha256(before + after).hexdigest()[:16].encode()
    is_png = figure.startswith(b"\x89PNG")
    tail = zlib.crc32(b"tEXtSoftware\0" + text).to_bytes(4) if is_png else seal[2]
    return before + text + tail + after


def is_our_figure(path: Path) -> bool:
    with path.open("rb") as file:
        content = file.read(LARGEST_FIGURE)
    return sealed(content) == content
