"""A set's reconstructions in the cache, and how a result finds its own."""

from pathlib import Path

import numpy as np

from scatterbench.cache import MANIFEST, CacheEntry, read_entry
from scatterbench.data.mapping import bounded
from scatterbench.data.pairs import Frames
from scatterbench.protocol.result import Result

FRAMES_FILE = "reconstructions.float32"


def open_reconstructions(entry: CacheEntry) -> Frames:
    return bounded(np.memmap(entry.path / FRAMES_FILE, "<f4", "r", shape=entry.metadata["shape"]))


def find_reconstructions(result: Result, set_name: str, cache: Path) -> Frames | None:
    """Found by their content, so they are the very frames that were scored. They are unclipped."""
    wanted, data = result.reconstructions.get(set_name), result.protocol.sets[set_name]
    manifests = cache.glob(f"reconstructions/*/{MANIFEST}") if wanted else ()
    for manifest in (file for file in manifests if f'"{wanted}"'.encode() in file.read_bytes()):
        entry = read_entry(manifest.parent)
        if entry and entry.hashes[FRAMES_FILE] == wanted and entry.metadata["shape"][0] == data.n:
            return open_reconstructions(entry)
    return None
