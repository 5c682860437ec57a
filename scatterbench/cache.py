"""The cache: one folder for each finished piece of work, found by a key over its inputs."""

import json
import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from scatterbench.files import digest, file_digest, write_text

FORMAT = 1
MANIFEST = "entry.json"
UNFINISHED = ".unfinished"

Metadata = Mapping[str, Any]


def cache_root() -> Path:
    """`$SCATTERBENCH_CACHE`, or the user's cache folder."""
    chosen = os.environ.get("SCATTERBENCH_CACHE") or platformdirs.user_cache_dir("scatterbench")
    return Path(chosen).expanduser().absolute()


@dataclass(frozen=True)
class CacheEntry:
    """A finished piece of work: its files, and the metadata that its builder returned."""

    path: Path
    label: str
    created: float
    metadata: Metadata
    hashes: Mapping[str, str]

    @property
    def digest(self) -> str:
        """Covers the files' content, so that later stages follow what was really made."""
        return digest(dict(self.hashes))

    @property
    def used(self) -> float:
        """When it was made, or last marked as used."""
        with suppress(OSError):
            return (self.path / MANIFEST).stat().st_mtime
        return self.created

    def mark_used(self) -> None:
        os.utime(self.path / MANIFEST)


def read_entry(path: Path) -> CacheEntry | None:
    """The entry in a folder, or None if it is absent or damaged."""
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        files = manifest["files"]
        intact = manifest["format"] == FORMAT and all(
            _stamp(path / name) == file["stamp"] or file_digest(path / name) == file["sha256"]
            for name, file in files.items()
        )
        hashes = {name: file["sha256"] for name, file in files.items()}
        entry = CacheEntry(path, manifest["label"], manifest["created"], manifest["facts"], hashes)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return entry if intact else None


def obtain(
    path: Path,
    label: str,
    build: Callable[[Path], Metadata],
    usable: Callable[[CacheEntry], bool] = lambda entry: True,
    while_waiting: Callable[[], None] = lambda: None,
) -> CacheEntry:
    """The entry at `path`, built first if need be. Of several processes, only one builds it.

    `build` fills a folder. What an interrupted build left there is still there for the next,
    which is how checkpoints survive; names that start with a dot are dropped at the end.
    """
    if (entry := read_entry(path)) and usable(entry):
        return entry
    with locked(path, while_waiting):
        if (entry := read_entry(path)) and usable(entry):
            return entry
        folder = path.with_suffix(UNFINISHED)
        folder.mkdir(exist_ok=True)
        metadata = build(folder)
        if _seal(folder, label, metadata) == (entry and entry.hashes):
            # The same files again: another run may be reading those that are there.
            _seal(path, label, metadata)
            shutil.rmtree(folder)
        else:
            shutil.rmtree(path, ignore_errors=True)
            folder.rename(path)
        for scratch in path.glob(".*"):
            scratch.unlink()
        if (entry := read_entry(path)) is None:
            raise OSError(f"{path} was damaged while it was being written")
        return entry


def remove(folder: Path) -> bool:
    """Delete an entry, finished or not, unless a run is making it right now."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(folder.with_suffix(".lock"), timeout=0):
            shutil.rmtree(folder, ignore_errors=True)
    except Timeout:
        return False
    return True


def locked(path: Path, while_waiting: Callable[[], None]) -> Any:
    """A context that holds the lock beside `path`. The system frees a killed holder's lock."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_suffix(".lock"))
    while True:
        try:
            return lock.acquire(timeout=0.2)
        except Timeout:
            while_waiting()


def _seal(folder: Path, label: str, metadata: Metadata) -> dict[str, object]:
    files = {
        file.relative_to(folder).as_posix(): {"stamp": _stamp(file), "sha256": file_digest(file)}
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not file.name.startswith(".") and file != folder / MANIFEST
    }
    manifest = {
        "format": FORMAT,
        "label": label,
        "created": time.time(),
        "facts": metadata,
        "files": files,
    }
    write_text(folder / MANIFEST, json.dumps(manifest))
    return {name: file["sha256"] for name, file in files.items()}


def _stamp(file: Path) -> list[int]:
    # An untouched file need not be hashed again.
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]
