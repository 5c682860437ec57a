"""The copy of a method's code that is kept with its weights, so that they outlive any edit."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from scatterbench.plugin.source import HARNESS, SourceCode, is_installed

CODE_FOLDER = "code"
QUOTED_NAME = re.compile(rb"""["']/?(\w[\w./ -]{0,200})["']""")


class Snapshot:
    """Make it before training, since the code may be edited in the meantime."""

    def __init__(self, source: SourceCode) -> None:
        self._source, self._loaded = source, set(sys.modules)
        self._code = {
            n: file.read_bytes() for n, file in source.files.items() if file.suffix == ".py"
        }

    def write(self, entry: Path) -> None:
        root = self._source.root
        found = (*self._imported_by_computed_name(), *self._named_in_code())
        beside = {
            f.relative_to(root).as_posix(): f
            for f in found
            if f.is_relative_to(root) and f.is_file()
        }
        for name, file in {**beside, **self._source.files}.items():
            (copy := entry / CODE_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            if name in self._code:
                copy.write_bytes(self._code[name])
            else:
                shutil.copyfile(file, copy)

    def _imported_by_computed_name(self) -> Iterator[Path]:
        for name in sys.modules.keys() - self._loaded if self._code else ():
            file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            ours = file.is_relative_to(self._source.root) and not file.is_relative_to(HARNESS)
            if ours and not is_installed(file):
                yield file

    def _named_in_code(self) -> Iterator[Path]:
        """Such as a configuration that the code finds from its own `__file__`."""
        for name, code in self._code.items():
            if b"__file__" not in code:
                continue
            words = {word.decode() for word in QUOTED_NAME.findall(code)}
            homes = {self._source.root, self._source.files[name].parent}
            folders = {*homes, *(h / w for h in homes for w in words if (h / w).is_dir())}
            yield from (Path(os.path.normpath(f / word)) for f in folders for word in words)
