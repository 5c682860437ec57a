"""`cache list` and `cache clear`. Imported datasets are the user's, and are never cleared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scatterbench.cache import UNFINISHED, cache_root, read_entry, remove
from scatterbench.errors import unknown

KINDS = ("data", "weights", "reconstructions", "scores", "timings", "reports", "specs", "devices")


@dataclass(frozen=True)
class CacheItem:
    kind: str
    label: str
    bytes: int
    path: Path


def list_cache(kinds: Sequence[str] = ()) -> list[CacheItem]:
    """What the cache holds, of the given kinds or of all."""
    return [_item(kind, folder) for kind, folder in _folders(kinds)]


def clear_cache(kinds: Sequence[str] = ()) -> list[CacheItem]:
    """Remove it, except what a run is making right now. Returns what was removed."""
    return [item for item in list_cache(kinds) if remove(item.path)]


def _folders(kinds: Sequence[str]) -> Iterator[tuple[str, Path]]:
    for kind in set(kinds) - set(KINDS):
        raise unknown("kind of cache entry", kind, KINDS)
    for kind in dict.fromkeys(kinds or KINDS):
        # Only folders named by a key are ours: $SCATTERBENCH_CACHE may hold other things too.
        for folder in sorted((cache_root() / kind).glob("[0-9a-f]" * 24 + "*")):
            if folder.is_dir() and folder.name[24:] in ("", UNFINISHED):
                yield kind, folder


def _item(kind: str, folder: Path) -> CacheItem:
    entry = None if folder.suffix == UNFINISHED else read_entry(folder)
    label = entry.label if entry else "(unfinished)" if folder.suffix else "(damaged)"
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return CacheItem(kind, label, size, folder)
