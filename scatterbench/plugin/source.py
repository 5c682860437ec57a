"""The code behind a target, found without running it, so that an edit changes a cache key."""

import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from scatterbench.cache import cache_root
from scatterbench.files import digest, file_digest
from scatterbench.plugin.neighbours import import_root, imports_of, neighbourhood, parse

HARNESS = Path(__file__).parents[1]
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class SourceCode:
    """The local files that a target may run, and a digest of each installed library they import.

    `files` are named by their place under an import root, so a folder of copies under those names
    serves all their imports. `root` is the target's own. `digest` ignores comments, docstrings and
    layout.
    """

    root: Path
    files: Mapping[str, Path]
    libraries: Mapping[str, str]
    digest: str

    @property
    def key(self) -> str:
        return digest([self.digest, dict(self.libraries)])


def is_file_target(target: str) -> bool:
    return target.rpartition(":")[0].endswith(".py")


def source_of(target: str) -> SourceCode:
    """The target's whole package, and every local module and plugin that it imports."""
    location = target.rpartition(":")[0]
    search: list[Path] = []
    if is_file_target(target):
        file = Path(location)
        around, home = neighbourhood(file, is_library), import_root(file)
        root, search = around.root, around.path
        top = home / file.relative_to(home).parts[0]
        own = [*around.relatives, *(_files_under(top, "*.py").values() if top.is_dir() else ())]
        files = {path.relative_to(root).as_posix(): path for path in own}
    elif location.partition(".")[0] == HARNESS.name:
        root = HARNESS.parent
        files = {location: root / f"{location.replace('.', '/')}.py"}
    else:
        module = _find(location.partition(".")[0], [])
        files = _module_files(module, "*") if module else {}
        root = next((path.parents[name.count("/")] for name, path in files.items()), Path.cwd())
    libraries = _follow_imports(files, search)
    hashes = {name: code_digest(path) for name, path in files.items()}
    return SourceCode(root, files, libraries, digest(hashes))


def harness_digest(*patterns: str) -> str:
    """A digest of the harness's own files that match the patterns."""
    matches = {pattern: sorted(HARNESS.glob(pattern)) for pattern in patterns}
    for pattern in (pattern for pattern, files in matches.items() if not files):
        raise LookupError(f"A cache key lists {pattern}, which matches no file of the harness.")
    return digest([code_digest(file) for files in matches.values() for file in files])


def code_digest(file: Path) -> str:
    return parse(file.read_bytes())[0] if file.suffix == ".py" else file_digest(file)


@contextmanager
def importing_afresh(files: Iterable[str]) -> Iterator[None]:
    """In the block, the modules of these `SourceCode.files` load from disk and not from memory."""
    tops = {name.split("/")[0].removesuffix(".py") for name in files} - sys.stdlib_module_names

    def take_out() -> dict[str, ModuleType]:
        ours = [name for name in sys.modules if name.partition(".")[0] in tops]
        # A compiled extension cannot be loaded twice, and its package must go on holding it.
        compiled = {
            name.partition(".")[0]
            for name in ours
            if not (getattr(sys.modules[name], "__file__", "") or ".py").endswith(".py")
        }
        plain = [name for name in ours if name.partition(".")[0] not in compiled]
        return {name: sys.modules.pop(name) for name in plain}

    loaded = take_out()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(loaded)


def is_installed(path: Path) -> bool:
    """Whether an installer put it there: in site-packages, or anywhere with a record of it."""
    place = path.resolve()
    if not LIBRARY_FOLDERS.isdisjoint((*path.parts, *place.parts)):
        return True
    return any(_recorded(top) for top in (place, *place.parents[:-1]))


def is_library(name: str) -> bool:
    """Whether a module of this name is installed, whatever local code may hide it."""
    found = (PathFinder.find_spec(name, [folder]) for folder in sys.path)
    return any(module and module.origin and is_installed(Path(module.origin)) for module in found)


def is_stored_copy(path: Path) -> bool:
    """Whether it is in the code that was stored with some weights."""
    return path.is_relative_to(cache_root() / "weights")


def _follow_imports(files: dict[str, Path], search: list[Path]) -> dict[str, str]:
    """Add imported local modules to `files`, and return the digests of imported libraries."""
    libraries = {}
    seen = {HARNESS.name, "__main__", *sys.stdlib_module_names}
    if not search:
        seen |= {name.split("/")[0].removesuffix(".py") for name in files}
    queue = list(files.values())
    while queue:
        for name in {one.module[0] for one in imports_of(queue.pop()) if not one.level} - seen:
            seen.add(name)
            module = _find(name, search)
            if module is None or not (places := _places(module)):
                continue
            if is_installed(places[0]) and not name.startswith(f"{HARNESS.name}_"):
                libraries[name] = _library_digest(name, places[0])
            else:
                local = _module_files(module, "*.py")
                files.update(local)
                queue.extend(local.values())
    return libraries


def _find(name: str, search: list[Path]) -> ModuleSpec | None:
    beside = PathFinder.find_spec(name, list(map(str, search)))
    if beside and beside.origin:
        return beside
    # As in a real import, a folder without __init__.py yields to an installed package.
    elsewhere = importlib.util.find_spec(name)
    hides = elsewhere and elsewhere.origin and not is_stored_copy(Path(elsewhere.origin))
    return elsewhere if hides or not beside else beside


def _places(module: ModuleSpec) -> list[Path]:
    if module.submodule_search_locations is not None:
        return [Path(place) for place in module.submodule_search_locations]
    return [Path(module.origin)] if module.has_location and module.origin else []


def _module_files(module: ModuleSpec, pattern: str) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for place in _places(module):
        files |= _files_under(place, pattern) if place.is_dir() else {place.name: place}
    return files


def _files_under(package: Path, pattern: str) -> dict[str, Path]:
    named = {path.relative_to(package.parent).as_posix(): path for path in package.rglob(pattern)}
    return {
        name: path
        for name, path in sorted(named.items())
        if path.is_file() and "/." not in name and "__pycache__" not in name
    }


def _library_digest(name: str, place: Path) -> str:
    """From the hashes that the installer recorded, so a reinstall under one version shows too."""
    hashes = _recorded(place.resolve())
    return sha256(hashes).hexdigest()[:24] if hashes else f"{name}@{place.stat().st_mtime_ns}"


def _recorded(place: Path) -> bytes:
    """An installer's lines about a top-level package or module; none for local code."""
    try:
        records = _read_records(place.parent, place.parent.stat().st_mtime_ns)
    except OSError:
        return b""
    prefix = f"\n{place.name}{'/' if place.is_dir() else ','}".encode()
    line = re.compile(re.escape(prefix) + rb"[^\n]*sha256=[^\n]*")
    return b"".join(b"".join(line.findall(record)) for record in records if prefix in record)


@cache
def _read_records(site: Path, _changed: int) -> list[bytes]:
    return [b"\n" + record.read_bytes() for record in sorted(site.glob("*.dist-info/RECORD"))]
