"""Catches what reading a method's source cannot: computed imports, and files that it opens."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scatterbench.files import file_digest, write_text
from scatterbench.plugin.source import HARNESS, Source, is_installed

JOURNAL = ".watched.json"
# From another working folder, the same code may open other files.
WORKING_FOLDER = "<working folder>"
BOOKKEEPING = ("__pycache__", ".egg-info", ".dist-info")


def unchanged(watched: Mapping[str, str], root: Path) -> bool:
    return all(_state(name, root) == state for name, state in watched.items())


def _state(name: str, root: Path) -> str:
    if name == WORKING_FOLDER:
        return os.path.relpath(Path.cwd(), root)
    try:
        return file_digest(root / name) if (root / name).is_file() else "absent"
    except OSError:
        return "unreadable"


class Watcher:
    """Notes the local modules loaded from now on, and the files read beside the method or under
    the working folder. An audit hook cannot be removed, so `start` is for workers only."""

    def __init__(self, source: Source, ignored: Sequence[Path]) -> None:
        self._root = source.root
        self._folders = (source.root, Path.cwd())
        self._ignored = (*ignored, HARNESS, Path(os.__file__).parent)
        self._ignored += tuple(map(Path, ("/dev", "/proc", "/sys")))
        self._known_files = set(source.files.values())
        self._known_modules = set(sys.modules)
        self._started = False
        self._opened: list[tuple[str, int]] = []
        self._watched: dict[str, str] = {}
        self._journal: Path | None = None

    def start(self) -> None:
        self._started = True
        sys.addaudithook(self._on_event)

    def guard(self, folder: Path) -> None:
        """Empty `folder` of half-done work if a file that it rested on has changed since."""
        self._journal = folder / JOURNAL
        try:
            earlier = json.loads(self._journal.read_bytes())
        except (OSError, ValueError):
            earlier = None
        if earlier is not None and unchanged(earlier, self._root):
            self._watched |= earlier
        else:
            shutil.rmtree(folder)
            folder.mkdir()
        write_text(self._journal, json.dumps(self._watched))

    def files(self) -> dict[str, str]:
        """Each file's digest, by its path from the method's folder. Cheap when nothing is new."""
        if not self._started:
            return {}
        found = [os.path.relpath(file, self._root) for file in self._new_files()]
        if found:
            self._watched |= {name: _state(name, self._root) for name in (*found, WORKING_FOLDER)}
        if found and self._journal and self._journal.parent.exists():
            write_text(self._journal, json.dumps(self._watched))
        return dict(self._watched)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            self._opened.append((os.fspath(arguments[0]), arguments[2]))

    def _new_files(self) -> Iterator[Path]:
        opened, self._opened = self._opened, []
        candidates = []
        for name, flags in opened:
            file = Path(name).absolute()
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._known_files.add(file)  # The method's own output, such as a log.
            elif _names_a_file(name) and any(_plainly_under(file, f) for f in self._folders):
                candidates.append(file)
        if len(sys.modules) != len(self._known_modules):
            modules = [sys.modules[name] for name in sys.modules.keys() - self._known_modules]
            self._known_modules = set(sys.modules)
            places = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
            candidates += [Path(p) for p in places if p and Path(p).is_file() and not _generated(p)]
        for file in candidates:
            foreign = is_installed(file) or any(map(file.is_relative_to, self._ignored))
            if not foreign and file not in self._known_files:
                self._known_files.add(file)
                yield file


def _names_a_file(name: str) -> bool:
    """Python also tries to open `<string>`, and what editable installs put on the import path."""
    return not Path(name).name.startswith("<") and (name not in sys.path or Path(name).is_file())


def _plainly_under(file: Path, folder: Path) -> bool:
    if not file.is_relative_to(folder) or _generated(str(file)):
        return False
    parts = file.relative_to(folder).parts
    hidden = any(part.startswith(".") and part != ".." for part in parts)
    return not hidden and not any(part.endswith(BOOKKEEPING) for part in parts)


def _generated(place: str) -> bool:
    # torch writes and imports modules of its own, for compiled kernels.
    return any(mark in place for mark in ("torchinductor", ".triton", "_remote_module"))
