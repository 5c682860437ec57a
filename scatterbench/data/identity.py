"""What a stored split holds now, as opposed to what it held when it was described."""

import sys
from contextlib import suppress
from pathlib import Path

from scatterbench.cache import Metadata, cache_root, obtain
from scatterbench.data.calibration import CALIBRATION_FILE
from scatterbench.data.pairs import LABELS_FILE, SPECKLE_FILE, TARGET_FILE, split_digest
from scatterbench.files import digest, file_digest

# Up to this size, reading the files again is as quick as looking their digests up.
SMALL_BYTES = 2**21

_read_by_this_process: dict[str, Metadata] = {}


def current_digests(folder: Path) -> tuple[str, ...]:
    """Of the frames, the labels and the calibration; empty if the files are gone or unreadable.

    Large files are read again only if the system says that they were written or replaced.
    Windows does not always say so: its ctime is the creation time, and a copy or a write through a
    memory map can leave the mtime. There each process reads them once.
    """
    calibration = list(folder.glob(CALIBRATION_FILE))

    def read(_: Path = folder) -> Metadata:
        medium = "".join(map(file_digest, calibration))
        return {"digests": [split_digest(folder), file_digest(folder / LABELS_FILE), medium]}

    try:
        files = [(folder / name).stat() for name in (SPECKLE_FILE, TARGET_FILE, LABELS_FILE)]
        files += [file.stat() for file in calibration]
        found = None
        if sum(file.st_size for file in files) > SMALL_BYTES:
            stamps = [(f.st_ino, f.st_ctime_ns, f.st_mtime_ns, f.st_size) for f in files]
            key = digest([str(folder), stamps])
            if sys.platform == "win32":
                found = _read_by_this_process[key] = _read_by_this_process.get(key) or read()
            else:
                with suppress(OSError):  # The cache may be read-only.
                    found = obtain(cache_root() / "digests" / key, folder.name, read).metadata
        return tuple((found or read())["digests"])
    except (OSError, ValueError, KeyError, TypeError):
        return "", "", ""
