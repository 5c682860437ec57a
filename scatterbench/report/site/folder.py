"""Puts the site's files into a folder that may also hold its owner's."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from scatterbench.data.outputs import check_output
from scatterbench.files import file_digest, replacing, write_text

# Has a line for each file that we wrote. One that was since edited or copied is the owner's.
LEDGER = ".scatterbench-site"
PICTURES, TABLES = "pictures", "tables"
# The pages of 0.2.0, which kept no ledger, are known by this.
OLD_SIGNATURE = b'<meta name="generator" content="scatterbench">'


def write_files(folder: Path, files: Mapping[str, bytes], replace: bool) -> None:
    """Write them all or, if one would replace the owner's, none. Then remove our stale ones."""
    ledger = folder / LEDGER
    old = set(ledger.read_text("utf-8", "replace").splitlines()) if ledger.is_file() else set()
    new = {name: f"{hashlib.sha256(data).hexdigest()} {name}" for name, data in files.items()}
    parents = (folder, folder / PICTURES, folder / TABLES)
    held = {p.relative_to(folder).as_posix(): p for parent in parents for p in parent.glob("*")}
    named = {line.partition(" ")[2] for line in old} | files.keys()
    lines = {n: f"{file_digest(p)} {n}" for n, p in held.items() if n in named and p.is_file()}

    def is_ours(path: Path) -> bool:
        listed = lines.get(path.relative_to(folder).as_posix()) in old
        return listed or (path.parent == folder and path.suffix == ".html" and _is_old_page(path))

    changed = [name for name in files if lines.get(name) != new[name]]
    for name in changed:
        check_output(folder / name, [Path(name).suffix], is_ours, replace)
    stale = [p for name, p in held.items() if name not in files and p.is_file() and is_ours(p)]
    # First with both builds' files, so that a build that is cut short disowns none.
    _record(ledger, {*old, *new.values()})
    for name in changed:
        with replacing(folder / name) as scratch:
            scratch.write_bytes(files[name])
    for path in stale:
        path.unlink(missing_ok=True)
    _record(ledger, new.values())


def _record(ledger: Path, lines: Iterable[str]) -> None:
    write_text(ledger, "".join(f"{line}\n" for line in sorted(lines)))


def _is_old_page(path: Path) -> bool:
    with path.open("rb") as file:
        return OLD_SIGNATURE in file.read(200)
