"""Finds the files and arrays that a source names: a file, a folder or a pattern with fields."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from scatterbench.data.importing.formats import suffixes
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.reader import FileEntry, Reader, absent_key, naming
from scatterbench.data.importing.wording import some
from scatterbench.errors import InputError, unknown

FileSource = str | os.PathLike[str]
Fields = Mapping[str, str]

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "unseen": "unseen",
}
# Known split names are tried first, which places the edge in `{split}{id}`.
_FIELDS = {
    "split": f"(?i:{'|'.join(sorted(SPLIT_NAMES, key=len, reverse=True))})|.+?",
    "condition": ".+?",
    "id": ".+",
    "frame": r"\d+",
}
FIELDS = tuple(_FIELDS)
_USES = dict(zip(FIELDS, ("splits", "media", "objects", "exposures of one object"), strict=True))
_WILDCARD = re.compile(r"(\{\w+\}|\*)")
_KEYED = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, suffixes.KEYED))})):(.+)", re.IGNORECASE)
_LITTER = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx|@eadir|icon\r", re.IGNORECASE)


def plain_name(text: str) -> str:
    """A field's value as it is compared: 007 is 7, and so is a spreadsheet's 7.0."""
    if number := re.fullmatch(r"0*([0-9]+)(?:\.0+)?", text):
        return number[1]
    return unicodedata.normalize("NFC", text)


def unused_fields(fields: Iterable[str], used: Collection[str]) -> str:
    """For advice: what each of the fields is for, but those that a source has already."""
    return ", ".join(f"{{{f}}} for {_USES[f]}" for f in fields if f not in used)


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", text))]


def split_key(text: str) -> tuple[str, str | None]:
    """A path, and the `:KEY` after it. Other colons belong to the path."""
    if keyed := _KEYED.fullmatch(text):
        return keyed[1], keyed[2].strip("/")
    folder, _, key = text.rpartition(":")
    if (
        folder
        and re.fullmatch(r"\w.*", key)
        and Path(key).suffix.lower() not in (*suffixes.DATA, ".*")
        and Path(folder).is_dir()
        and not Path(text).exists()
    ):
        return folder, key.strip("/")
    return text, None


def find_entries(source: FileSource, notes: list[str]) -> list[FileEntry]:
    """What a source names, in natural order. Remarks on what was passed over join `notes`."""
    text, key = split_key(os.fspath(source))
    if not text:
        raise InputError("A source cannot be empty: give a file, a folder or a pattern.")
    pattern = Path(text).expanduser()
    matches = [(pattern, {})] if pattern.exists() else list(_walk(Path(), pattern.parts, {}))
    if not matches:
        raise InputError(_nothing_found(pattern))
    files: list[FileEntry] = []
    passed_over: list[Path] = []
    for path, fields in matches:
        if path.is_dir():
            inside = [path / name for name in _listing(path)]
            files += [_named(file, fields) for file in inside if _is_data(file)]
            passed_over += [file for file in inside if not _is_data(file)]
        elif path != pattern and not _is_data(path):
            passed_over.append(path)
        elif "*" in pattern.name and not {"id", "frame"} & set(fields):
            files.append(_named(path, fields))
        else:
            files.append(FileEntry(path, None, fields))
    # A film among other frame files is their preview.
    if stills := [file for file in files if file.path.suffix.lower() not in suffixes.VIDEO]:
        passed_over += [file.path for file in files if file.path.suffix.lower() in suffixes.VIDEO]
        files = stills
    if not files:
        raise InputError(_no_frames_in(pattern, passed_over, matches[0][1]))
    if odd := [file for file in files if set(file.fields) != set(files[0].fields)]:
        raise InputError(f"{pattern} matches both files and folders: see {files[0]} and {odd[0]}.")
    if passed_over:
        notes.append(f"Passed over what is not a frame file: {some(passed_over)}.")
    entries = [entry for file in files for entry in _with_keys(file, key)]
    plain = [replace(e, fields={k: plain_name(v) for k, v in e.fields.items()}) for e in entries]
    # A backslash sorts after capitals, and a slash before them.
    return sorted(plain, key=lambda entry: natural_order(str(entry).replace(os.sep, "/")))


def _walk(folder: Path, parts: tuple[str, ...], fields: Fields) -> Iterator[tuple[Path, Fields]]:
    if not parts:
        yield folder, fields
    elif not _WILDCARD.search(parts[0]):
        if (folder / parts[0]).exists():
            yield from _walk(folder / parts[0], parts[1:], fields)
    elif folder.is_dir():
        expression = _compile(unicodedata.normalize("NFC", parts[0]), fields, re.IGNORECASE)
        for name in _listing(folder):
            if match := expression.fullmatch(unicodedata.normalize("NFC", name)):
                yield from _walk(folder / name, parts[1:], {**fields, **match.groupdict()})


def _compile(pattern: str, known: Fields, flags: int = 0) -> re.Pattern[str]:
    """Only fields and `*` are special, so brackets and question marks mean themselves.

    Across a separator from a field, `*` takes all that it can: a whole timestamp, in `*_{id}`.
    """
    pieces, seen, parts = [], set(), _WILDCARD.split(pattern)
    for position, piece in enumerate(parts):
        name = piece[1:-1]
        if position % 2 == 0:
            pieces.append(re.escape(piece))
        elif piece == "*":
            pieces.append(".*" if parts[position + 1] else ".*?")
        elif name not in _FIELDS:
            raise unknown("field", piece, (f"{{{field}}}" for field in FIELDS))
        elif name in known:
            pieces.append(re.escape(known[name]))
        else:
            before_star = parts[position + 2 : position + 3] == ["*"]
            yields = name == "id" and before_star and parts[position + 1] not in ("", ".")
            expression = f"(?P<{name}>{_FIELDS[name]}{'?' * yields})"
            pieces.append(f"(?P={name})" if name in seen else expression)
            seen.add(name)
    return re.compile("".join(pieces), flags)


def _listing(folder: Path) -> list[str]:
    with naming(folder):
        return sorted(name for name in os.listdir(folder) if not _LITTER.fullmatch(name))  # noqa: PTH208


def _is_data(path: Path) -> bool:
    return path.suffix.lower() in suffixes.DATA


def _named(path: Path, fields: Fields) -> FileEntry:
    """A file is known by its own name: as an object, or as a frame if its folder is the object."""
    if "id" not in fields:
        return FileEntry(path, None, {**fields, "id": path.stem})
    return FileEntry(path, None, {"frame": path.stem, **fields})


def _with_keys(file: FileEntry, key: str | None) -> list[FileEntry]:
    if key is not None and file.path.suffix.lower() not in suffixes.KEYED:
        raise InputError(f"{file} has no named arrays, so :{key} does not apply to it.")
    if key is None or not _WILDCARD.search(key):
        return [replace(file, key=key)]
    _compile(key, file.fields)  # An unknown field is no fault of the file's.
    with naming(file), Reader(Layout("")) as reader:
        container = reader.container(file.path)
        expression = _compile(key.replace("/", container.separator), file.fields)
        matches = list(filter(None, map(expression.fullmatch, container.keys())))
        if not matches:
            raise absent_key(key, container)
    return [FileEntry(file.path, m[0], {**file.fields, **m.groupdict()}) for m in matches]


def _nothing_found(pattern: Path) -> str:
    if not _WILDCARD.search(str(pattern)):
        return f"{pattern} does not exist."
    for parent in pattern.parents:
        for folder, _ in _walk(Path(), parent.parts, {}):
            if folder.is_dir():
                held = some(_listing(folder), 5) or "nothing"
                return f"No file matches {pattern}. The folder {folder} holds {held}."
    return f"No file matches {pattern}."


def _no_frames_in(pattern: Path, passed_over: list[Path], used: Fields) -> str:
    message = f"{pattern} holds no {suffixes.NAMES} files."
    if not (folders := [path.name for path in passed_over if path.is_dir()]):
        return message
    message += f" Name one of its folders ({some(folders)})"
    if folders[0].lower() in SPLIT_NAMES:
        return f"{message}, or end the path with /{{split}} to read them all."
    if len(folders) > 1 and (fields := unused_fields(("condition", "id"), used)):
        message += f", or to read them all add a folder to the path: {fields}"
    return f"{message}."
