"""What a recipe knows of a public set, and the checks that every download gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scatterbench.data.importing.formats.arrays import read_npy
from scatterbench.data.importing.formats.limits import UnusableError
from scatterbench.data.importing.matching.pairing import Match
from scatterbench.data.importing.reader import FileEntry, naming
from scatterbench.data.importing.wording import counted, some, spell_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError


@dataclass(frozen=True)
class Download:
    """What a folder holds. It is `whole` if nothing of the published set is missing."""

    matches: Sequence[Match]
    whole: bool
    psf: Frames | None = None


@dataclass(frozen=True)
class PublicSet:
    """`find` reads a folder's layout, and may add notes.

    `prepare` makes one RGB image of the frames of one file, speckle or target. Its values are
    final: uint8, or floats on which 1 is white. `steps` says in words what it does.
    """

    name: str
    pairs: int
    licence: str
    citation: str
    steps: str
    find: Callable[[Path, list[str]], Download]
    prepare: Callable[[Frames], Frames]


def pair(speckle: Path, target: Path, **fields: str) -> Match:
    """`fields` are the `split`, the object's `id`, and any `condition` and `category`."""
    return Match(fields, [FileEntry(speckle, None, fields)], [FileEntry(target, None, fields)])


def locate(folder: Path, *names: str) -> Path:
    """The first of these that the folder has."""
    for name in names:
        if (folder / name).exists():
            return folder / name
    held = some(sorted(path.name for path in visible(folder)), 6) or "nothing"
    raise InputError(f"{folder} has no {' or '.join(names)}. It holds {held}.")


def visible(folder: Path) -> list[Path]:
    with naming(folder):
        return [path for path in folder.iterdir() if not path.name.startswith(".")]


def downloaded(listed: Sequence[Match]) -> list[Match]:
    """The pairs whose files are there. Half of a pair is an error."""
    found = [match for match in listed if match.inputs[0].path.exists()]
    needed = {match.targets[0].path for match in found}
    lone = {}
    for match in listed:
        speckle, target = match.inputs[0].path, match.targets[0].path
        if speckle.exists() and not target.exists():
            lone[speckle] = f"{speckle} has no {target}"
        elif target.exists() and target not in needed:
            lone[target] = f"{target} has no {speckle}"
    if lone:
        raise InputError(f"{counted(len(lone), 'unpaired file')}: {some(lone.values(), 2)}.")
    return found


def require_array(path: Path, shape: tuple[int, ...], kind: type) -> None:
    """From the header alone, so that a fault shows before hours of reading."""
    with naming(FileEntry(path)), path.open("rb") as file:
        array = read_npy(file)
        require_frames(array.shape, array.dtype, [shape], kind)


def require_frames(
    shape: Sequence[int],
    dtype: np.dtype[np.generic],
    shapes: Sequence[tuple[int, ...]],
    kind: type,
) -> None:
    if tuple(shape) not in shapes or not np.issubdtype(dtype, kind):
        raise UnusableError(
            f"it is {spell_shape(shape)} {dtype}, but the recipe expects "
            f"{' or '.join(map(spell_shape, shapes))} {kind.__name__}"
        )


def alone(frames: Frames) -> Frames:
    """The image itself, if a file held just one."""
    return frames[0] if len(frames) == 1 else frames
