"""Moves imported datasets out of the system's cache folder, which cleaners delete.

0.2.0 stored them there, and its manual has users copy them there. A dataset is whole in one place
or the other at every moment.
"""

import filecmp
import itertools
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from scatterbench.cache import locked
from scatterbench.files import digest

WORK_FOLDER = ".migration"


def migrate(old: Path, new: Path, is_whole: Callable[[Path], bool]) -> list[Path]:
    """Move the datasets in `old` to `new`. Returns those that have to be read where they are."""
    work = new / WORK_FOLDER
    for folder in filter(is_whole, _waiting(old, new)):
        with suppress(OSError), locked(work / "lock", lambda: None):
            if folder in _waiting(old, new):  # Another process may have moved it meanwhile.
                place = _move(folder, new, work)
                print(f"The imported dataset {folder.name} is now {place}.", file=sys.stderr)
    for discarded in old.glob(".*.moved"):
        shutil.rmtree(discarded, ignore_errors=True)
    return _waiting(old, new)


def _waiting(old: Path, new: Path) -> list[Path]:
    waiting = []
    for folder in sorted(old.glob("[!.]*")):
        with suppress(OSError):
            linked = folder.resolve() == (new / folder.name).resolve()
            if folder.is_dir() and not linked and not _receipt(folder, new).exists():
                waiting.append(folder)
    return waiting


def _receipt(folder: Path, new: Path) -> Path:
    """Marks an original that could not be deleted, so that it does not undo a later removal."""
    status = folder.stat()
    return new / WORK_FOLDER / digest([str(folder), status.st_ino, status.st_mtime_ns])


def _move(folder: Path, new: Path, work: Path) -> Path:
    names = itertools.chain([folder.name], (f"{folder.name}-{n}" for n in itertools.count(2)))
    place = next(p for p in map(new.joinpath, names) if not p.exists() or _holds(p, folder))
    if not place.exists():
        if folder.is_symlink():
            place.symlink_to(folder.resolve(), target_is_directory=True)
        else:
            with suppress(OSError):  # Another file system, or a read-only one.
                return folder.rename(place)
            _copy(folder, work / "copy", place)
    try:
        if folder.is_symlink():
            folder.unlink()
        else:
            folder.rename(folder.with_name(f".{_receipt(folder, new).name}.moved"))
    except OSError:
        _receipt(folder, new).touch()
    return place


def _files(folder: Path) -> list[Path]:
    return [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]


def _holds(place: Path, folder: Path) -> bool:
    files = _files(folder)
    return len(filecmp.cmpfiles(folder, place, files, shallow=False)[0]) == len(files)


def _copy(folder: Path, scratch: Path, place: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    files = _files(folder)
    if sum((folder / file).stat().st_size for file in files) > shutil.disk_usage(place.parent).free:
        raise OSError(f"no room in {place.parent}")
    try:
        for file in files:
            (scratch / file).parent.mkdir(parents=True, exist_ok=True)
            # The original is about to go, so the copy must survive a power cut.
            with shutil.copyfile(folder / file, scratch / file).open("r+b") as copy:
                os.fsync(copy.fileno())
        scratch.rename(place)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
