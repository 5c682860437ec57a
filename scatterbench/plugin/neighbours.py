"""Where a file's imports lead in its repository, found without running it."""

import ast
import stat
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

# How far above a file's own package its repository's top folder may be.
LEVELS_ABOVE = 3


@dataclass(frozen=True)
class Import:
    """`from ..a.b import c` has the level 2, the module ("a", "b") and the names ("c",)."""

    level: int
    module: tuple[str, ...]
    names: tuple[str, ...] = ()

    def files(self, folder: Path) -> list[Path]:
        """The files that it runs if it starts from the folder; none if it would fail there."""
        place = folder.joinpath(*self.module)
        ends = [place] * bool(self.module) + [place / name for name in self.names]
        found = [file for end in ends for file in _module_files(end)]
        depths = range(not self.level, max(len(self.module), 1))
        on_the_way = (folder.joinpath(*self.module[:depth], "__init__.py") for depth in depths)
        return found and [*found, *filter(Path.is_file, on_the_way)]


@dataclass(frozen=True)
class Neighbourhood:
    """What a file needs in order to import.

    `path` goes before `sys.path`. `package` is the highest folder that its relative imports treat
    as a package, and `relatives` are the file and all that they reach.
    """

    path: list[Path]
    package: Path
    relatives: list[Path]

    @property
    def root(self) -> Path:
        """The folder that holds them all."""
        return min(*self.path, self.package, key=_depth)


def import_root(file: Path) -> Path:
    """The nearest folder above the file that is not a package."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def neighbourhood(file: Path, is_library: Callable[[str], bool]) -> Neighbourhood:
    """An import that `import_root` cannot serve is sought beside the file, and then above it."""
    home = import_root(file)
    candidates = list(dict.fromkeys([home, *_repository(file, home)]))
    path, package, relatives = [home], file.parent, [file]
    inits = [folder / "__init__.py" for folder in file.parents if _depth(folder) > _depth(home)]
    queue, named_from = [file, *inits], None
    for current in queue:
        for wanted in imports_of(current):
            reached = []
            if 0 < wanted.level < len(current.parents):
                start = current.parents[wanted.level - 1]
                reached = wanted.files(start)
                if reached and current in (*relatives, *inits):
                    package = min(package, start, key=_depth)
                    relatives += reached
            elif not wanted.level and wanted.module[0] not in sys.stdlib_module_names:
                folder = next(filter(wanted.files, candidates), None)
                if folder and (folder == home or not is_library(wanted.module[0])):
                    reached = wanted.files(folder)
                    path.append(folder)
                    if file.is_relative_to(folder / wanted.module[0]):
                        named_from = folder
            queue += [found for found in reached if found not in queue]
    path = [folder for folder in candidates if folder in path]
    if named_from:
        # It names its own folder, so it is run from there. unet/unet.py must not hide unet/.
        hiding = f"{file.relative_to(named_from).parts[0]}.py"
        path = [named_from, *(f for f in path if f != named_from and not (f / hiding).exists())]
    return Neighbourhood(path, package, relatives)


def imports_of(file: Path) -> tuple[Import, ...]:
    return parse(file.read_bytes())[1] if file.suffix == ".py" else ()


@lru_cache(maxsize=1024)
def parse(code: bytes) -> tuple[str, tuple[Import, ...]]:
    """A digest of what the code does, and what it imports."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        return sha256(code).hexdigest(), ()  # Running it reports this, in its own row.
    imports = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            imports += [Import(0, tuple(alias.name.split("."))) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = tuple(node.module.split(".")) if node.module else ()
            imports.append(Import(node.level, module, tuple(alias.name for alias in node.names)))
    return sha256(ast.dump(tree).encode()).hexdigest(), tuple(imports)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Every statement under `node`. Docstrings are taken out of the tree on the way."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(node, field, [])
        block[:] = [child for child in block if not _does_nothing(child)]
        for child in block:
            yield child
            yield from _statements(child)


def _does_nothing(statement: ast.AST) -> bool:
    constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return constant or isinstance(statement, ast.Pass)


def _module_files(place: Path) -> list[Path]:
    """An import minds case where the disk does not: `from models import UNet` runs no unet.py."""
    forms = {place.name: place / "__init__.py", f"{place.name}.py": Path(f"{place}.py")}
    return [
        file
        for name, file in forms.items()
        if file.is_file() and any(other.name == name for other in place.parent.iterdir())
    ]


def _repository(file: Path, home: Path) -> Iterator[Path]:
    for folder in file.parents[: _depth(file) - _depth(home) + LEVELS_ABOVE]:
        # Anyone may put a module in a shared folder such as /tmp.
        if folder.stat().st_mode & stat.S_ISVTX:
            return
        yield folder
        if (folder / ".git").exists():
            return


def _depth(path: Path) -> int:
    return len(path.parts)
