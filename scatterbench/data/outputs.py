"""Keeps an output path from replacing a file that we did not write."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from scatterbench.errors import InputError

LONGEST_OWN_TEXT = 64 << 20


def check_output(
    path: Path, suffixes: Collection[str], is_ours: Callable[[Path], bool], replace: bool
) -> None:
    """Refuse another suffix, or a file that is not ours. An empty file has nothing to lose."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and this output is a file.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(filter(None, suffixes))}.")
    if path.is_file() and path.stat().st_size and not replace and not is_ours(path):
        raise InputError(f"{path} already exists. Choose another name, or add --replace.")


def has_form(pattern: str, path: Path) -> bool:
    """Whether a text file matches from end to end, so that one with additions does not."""
    with path.open(encoding="utf-8", errors="replace") as file:
        return re.fullmatch(pattern, file.read(LONGEST_OWN_TEXT)) is not None
