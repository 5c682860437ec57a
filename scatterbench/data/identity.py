"""What a stored split holds now, as opposed to what it held when it was described."""

from contextlib import suppress
from pathlib import Path

from scatterbench.cache import Metadata, cache_root, obtain
from scatterbench.data.pairs import LABELS_FILE, SPECKLE_FILE, TARGET_FILE, split_digest
from scatterbench.files import digest, file_digest

# Up to this size, reading the files again is as quick as looking their digests up.
SMALL_BYTES = 2**21


def current_digests(folder: Path) -> tuple[str, str]:
    """Of the frames and of the labels; empty if the files are gone or unreadable.

    Large files are read again only if the system says that they were written or replaced.
    """

    def read(_: Path = folder) -> Metadata:
        return {"frames": split_digest(folder), "labels": file_digest(folder / LABELS_FILE)}

    try:
        files = [(folder / name).stat() for name in (SPECKLE_FILE, TARGET_FILE, LABELS_FILE)]
        found = None
        if sum(file.st_size for file in files) > SMALL_BYTES:
            key = digest([(f.st_ino, f.st_size, f.st_mtime_ns, f.st_ctime_ns) for f in files])
            with suppress(OSError):  # The cache may be read-only.
                found = obtain(cache_root() / "digests" / key, folder.name, read).metadata
        found = found or read()
    except (OSError, ValueError, KeyError, TypeError):
        return "", ""
    return found["frames"], found["labels"]
