"""`cache list` and `cache clear`. Imported datasets are the user's, and are never cleared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scatterbench.cache import UNFINISHED, cache_root, read_entry, remove
from scatterbench.errors import unknown

KINDS = (
    "data",
    "weights",
    "checks",
    "behaviours",
    "reconstructions",
    "scores",
    "timings",
    "reports",
    "specs",
    "classes",
    "digests",
    "devices",
    "shares",
)

CLEARED_MARK = ".cleared"


@dataclass(frozen=True)
class CacheItem:
    kind: str
    label: str
    bytes: int
    path: Path


def list_cache(kinds: Sequence[str] = ()) -> list[CacheItem]:
    """List what the cache holds.

    Args:
        kinds: Only these kinds of entry, such as "data", "weights" or "reconstructions".

    Returns:
        An item for each entry, with its `kind`, `label`, size in `bytes`, and `path`.
    """
    for kind in set(kinds) - set(KINDS):
        raise unknown("kind of cache entry", kind, KINDS)
    # Only folders named by a key are ours: $SCATTERBENCH_CACHE may hold other things too.
    return [
        _item(kind, folder)
        for kind in dict.fromkeys(kinds or KINDS)
        for folder in sorted((cache_root() / kind).glob("[0-9a-f]" * 24 + "*"))
        if folder.is_dir() and folder.name[24:] in ("", UNFINISHED)
    ]


def clear_cache(kinds: Sequence[str] = ()) -> list[CacheItem]:
    """Delete cached work, except what a run is making now. Results and imported datasets stay.

    `reconstruct` and `export` need a result's weights, so without them it must be trained again.

    Args:
        kinds: Only these kinds of entry, as in `list_cache`. By default, all.

    Returns:
        The entries that were deleted.
    """
    if items := list_cache(kinds):
        (cache_root() / CLEARED_MARK).touch()
    return [item for item in items if remove(item.path)]


def last_cleared() -> float:
    """When the cache was last cleared, so that a run that lost its files can say why."""
    mark = cache_root() / CLEARED_MARK
    return mark.stat().st_mtime if mark.exists() else 0.0


def _item(kind: str, folder: Path) -> CacheItem:
    entry = None if folder.suffix == UNFINISHED else read_entry(folder)
    label = entry.label if entry else "(unfinished)" if folder.suffix else "(damaged)"
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return CacheItem(kind, label, size, folder)
