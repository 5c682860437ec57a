"""Digests and writes that a crash cannot leave half done."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def digest(value: object) -> str:
    """A short, stable digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derive_seed(*parts: object) -> int:
    """A 32-bit seed for one component, independent of every other component's."""
    return int(digest(parts)[:8], 16)


def nearby(path: Path) -> Path:
    """The path from the working folder, if it lies under it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def as_file_name(selector: str) -> str:
    """`name[a=1,b=2]` as `name_a=1_b=2`, which needs no quotes in a shell."""
    return re.sub(r"[^\w.=-]+", "_", selector.removesuffix("]"))[:120]


def disguised(text: str) -> str:
    """For results, which get published: an absolute path with a digest in place of its folder."""
    path = Path(text)
    return f"folder-{digest(str(path.parent))[:6]}/{path.name}" if path.is_absolute() else text


def anonymous(text: str) -> str:
    """`text` with each absolute path cut to its last part, since results get published."""
    text = text.replace(str(Path.cwd()) + "/", "/").replace(str(Path.home()) + "/", "/")
    quoted = re.sub(r"""(?<=['"])/(?:[^/'"]+/)*(?=[^/'"]*['"])""", "", text)
    return re.sub(r"(?<![\w./:])/(?:[^/\s]+/)*(?=\w)", "", quoted)[:1000]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        yield path  # /dev/null or a pipe must be written to, never replaced.
        return
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
