"""Digests and writes that a crash cannot leave half done."""

import hashlib
import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Windows takes these names for devices, whatever their suffix, and drops a final dot.
_RESERVED = re.compile(r"^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))|(?<=\.)$", re.IGNORECASE)
# A drive or a server, and then folders, which often hold spaces. `repr` doubles each backslash.
_WINDOWS_FOLDERS = re.compile(
    r"""(?<!\w)(?:[A-Za-z]:[\\/]+|(?<!\\)\\\\+\w[\w.$-]*\\+)(?:[^\\/:*?"<>|\n]+(?<! )[\\/]+)*"""
)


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
    """`name[a=1,b=2]` as `name_a=1_b=2`, which any system allows and no shell needs quoted."""
    return _RESERVED.sub("_", re.sub(r"[^\w.=-]+", "_", selector.removesuffix("]"))[:120])


def command_line(words: Iterable[str]) -> str:
    """The words as they are typed in this system's shell."""
    if sys.platform != "win32":
        return shlex.join(words)
    # cmd knows no single quotes, and `subprocess.list2cmdline` leaves '|' and ',' to the shell.
    return " ".join(
        word if re.fullmatch(r"[\w.:/\\-]+", word) else '"{}"'.format(word.replace('"', '""'))
        for word in words
    )


def disguised(text: str) -> str:
    """For results, which get published: an absolute path with a digest in place of its folder."""
    path = Path(text)
    return f"folder-{digest(str(path.parent))[:6]}/{path.name}" if path.root else text


def anonymous(text: str) -> str:
    """`text` with each absolute path cut to its last part, since results get published."""
    text = _WINDOWS_FOLDERS.sub("", text)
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
