"""Puts an imported dataset in its place, whole or not at all, and removes one."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from scatterbench.cache import locked
from scatterbench.data.imported import Recipe, imported_folder, imported_folders
from scatterbench.data.importing.loading import Pair
from scatterbench.data.importing.scaling import scaled, stored_type
from scatterbench.data.mapping import write_npy
from scatterbench.data.pairs import SPECKLE_FILE, TARGET_FILE, Frames
from scatterbench.errors import InputError, unknown
from scatterbench.files import as_file_name
from scatterbench.plugin.registry import Registry

_FILES = {"speckle": SPECKLE_FILE, "target": TARGET_FILE}


class StackWriter(ExitStack):
    """Scales each frame of a source, in turn, and writes it straight to its places in the splits.

    `side` is "speckle" or "target". Targets are clipped.
    """

    def __init__(
        self, folder: Path, splits: Mapping[str, Sequence[Pair]], side: str, recipe: Recipe
    ) -> None:
        super().__init__()
        self._recipe, self._clip, self._row = recipe, side == "target", 0
        self._places: dict[int, list[tuple[IO[bytes], int, int]]] = defaultdict(list)
        for split, pairs in splits.items():
            (folder / split).mkdir(exist_ok=True)
            file = self.enter_context((folder / split / _FILES[side]).open("wb"))
            write_npy(file, (), (len(pairs), *recipe.stored_shape), stored_type(recipe))
            for position, pair in enumerate(pairs):
                self._places[pair.row(side)].append((file, file.tell(), position))

    def write(self, frame: Frames) -> None:
        frame = scaled(frame, self._recipe, self._clip)
        for file, start, position in self._places.pop(self._row, ()):
            file.seek(start + position * frame.nbytes)
            file.write(frame.data)
        self._row += 1


def remove_dataset(name: str) -> None:
    """Delete an imported dataset. The files that it was imported from are not touched.

    Args:
        name: The name that it was imported under.
    """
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
    if sys.platform == "win32" and as_file_name(name) != name:
        raise InputError(f"Windows allows no folder named {name!r}. Choose another name.")
    with _workspace(name) as work:
        if folder.exists() and not replace:
            raise InputError(
                f"The dataset {name!r} already exists. Choose another name, or add --replace."
            )
        (work / "new").mkdir()
        yield work / "new"
        try:
            if folder.exists():
                folder.rename(work / "replaced")
            (work / "new").rename(folder)
        finally:  # The earlier import must not go with the workspace unless it was replaced.
            if (work / "replaced").exists() and not folder.exists():
                (work / "replaced").rename(folder)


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
