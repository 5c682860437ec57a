"""Puts an imported dataset in its place, whole or not at all, and removes one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scatterbench.cache import locked
from scatterbench.data.imported import imported_folder, imported_folders
from scatterbench.errors import InputError, unknown
from scatterbench.plugin.registry import Registry


def remove_dataset(name: str) -> None:
    """Delete an imported dataset. The files that it was imported from are not touched."""
    if name not in imported_folders():
        raise unknown("imported dataset", name, imported_folders())
    with _workspace(name) as work:
        imported_folder(name).rename(work / "removed")


@contextmanager
def staging(name: str, replace: bool, installed: Registry) -> Iterator[Path]:
    """An empty folder that becomes the dataset `name` if the block succeeds."""
    folder = imported_folder(name)
    if name in installed.datasets or name in installed.suites:
        raise InputError(f"A plugin has a dataset or suite named {name!r}. Choose another name.")
    with _workspace(name) as work:
        if folder.exists() and not replace:
            raise InputError(
                f"The dataset {name!r} already exists. Choose another name, or add --replace."
            )
        (work / "new").mkdir()
        yield work / "new"
        if folder.exists():
            folder.rename(work / "replaced")
        (work / "new").rename(folder)


@contextmanager
def _workspace(name: str) -> Iterator[Path]:
    work = imported_folder(name).with_name(f".{name}.work")
    with locked(work, lambda: None):
        # A killed import leaves its folder behind.
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)
