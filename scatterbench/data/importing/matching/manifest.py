"""CSV manifests: a row for each pair of files."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from scatterbench.data.importing.matching.pairing import Match, bundle
from scatterbench.data.importing.matching.patterns import FIELDS, plain_name, split_key
from scatterbench.data.importing.reader import FileEntry, naming
from scatterbench.data.importing.splitting import name_splits
from scatterbench.data.importing.wording import some
from scatterbench.errors import InputError

SIDES = ("speckle", "target")
DELIMITERS = ",;\t|"


def read_manifest(path: Path, split_names: Mapping[str, str], notes: list[str]) -> list[Match]:
    """The pairs that a manifest lists. Its paths are relative to its own folder."""
    rows = [_pair(path, line, row) for line, row in _rows(path, notes)]
    if not rows:
        raise InputError(f"{path} lists no pairs.")
    # Ids are copied into results, which must not show where the files were kept.
    common = Path(os.path.commonpath([speckle.path.absolute().parent for speckle, _ in rows]))
    sides: tuple[list[FileEntry], list[FileEntry]] = ([], [])
    for speckle, target in rows:
        name = str(replace(speckle, path=speckle.path.absolute().relative_to(common)))
        for side, entry in zip(sides, (speckle, target), strict=True):
            side.append(replace(entry, fields={"id": _slashed(name), **entry.fields}))
    try:
        speckles, targets = (bundle(name_splits(side, split_names)) for side in sides)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return [Match(dict(key), entries, targets[key]) for key, entries in speckles.items()]


def _pair(path: Path, line: int, row: Mapping[str, str]) -> list[FileEntry]:
    where = f"{path}, line {line}"
    if empty := [column for column, value in row.items() if not value]:
        raise InputError(f"{where}: the {empty[0]} cell is empty.")
    if "frame" in row and "id" not in row:
        raise InputError(f"{path}: a frame column needs an id column to name each sequence.")
    fields = {name: plain_name(row[name]) for name in FIELDS if name in row}
    if not fields.get("frame", "0").isdecimal():
        raise InputError(f"{where}: the frame {row['frame']!r} is not a whole number.")
    entries = []
    for side in SIDES:
        name, key = split_key(_slashed(row[side]))
        # macOS writes an accent as a character of its own, and other systems do not.
        spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
        if not (file := next(filter(Path.is_file, map(path.parent.joinpath, spellings)), None)):
            raise InputError(f"{where}: there is no file {path.parent / name}.")
        entries.append(FileEntry(file, key, fields))
    return entries


def _rows(path: Path, notes: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    with naming(path):
        content = path.read_bytes()
    try:
        text = content.decode("utf-8-sig")
        rows, header = _from_header(text, path)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} ({error}). Save it as CSV UTF-8.") from None
    columns = {name: header.index(name) for name in (*SIDES, *FIELDS) if name in header}
    if repeated := [name for name in columns if header.count(name) > 1]:
        raise InputError(f"{path} has more than one {repeated[0]} column.")
    if others := [name for name in header if name and name not in columns]:
        notes.append(f"Columns of {path} that were not used: {some(others, 10)}.")
    for name in set(columns) - set(SIDES):
        if not any(any(cells[columns[name] : columns[name] + 1]) for _, cells in rows):
            del columns[name]
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: there are more cells than column names.")
        cells += [""] * (len(header) - len(cells))
        if any(cells) and [cell.lower() for cell in cells[: len(header)]] != header:
            yield line, {name: cells[index] for name, index in columns.items()}


def _from_header(text: str, path: Path) -> tuple[list[tuple[int, list[str]]], list[str]]:
    """The rows below the header, and the header. The header shows which delimiter is in use."""
    for delimiter in DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        for cells in reader:
            header = [cell.strip().lower() for cell in cells]
            if set(SIDES) <= set(header):
                return [(reader.line_num, [cell.strip() for cell in row]) for row in reader], header
    raise InputError(f"{path} has no header row with the columns speckle and target.")


def _slashed(path: str) -> str:
    # A manifest made on Windows has backslashes.
    return path.replace("\\", "/")
