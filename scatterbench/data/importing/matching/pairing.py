"""Matches the entries of two sources by the fields that name them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.matching import numbering
from scatterbench.data.importing.matching.patterns import (
    FIELDS,
    Fields,
    natural_order,
    unused_fields,
)
from scatterbench.data.importing.reader import FileEntry, Reader
from scatterbench.data.importing.wording import some
from scatterbench.errors import InputError

Key = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Match:
    """Entries whose frames correspond one for one, or a sequence and its one target."""

    fields: Fields
    inputs: Sequence[FileEntry]
    targets: Sequence[FileEntry]


def bundle(
    entries: Sequence[FileEntry], across: Collection[str] = ("frame",)
) -> dict[Key, list[FileEntry]]:
    """Groups of the entries that differ only in the fields `across`, ordered by those."""
    named: dict[Key, FileEntry] = {}
    for entry in entries:
        if (other := named.setdefault(_key(entry.fields, FIELDS), entry)) is not entry:
            advice = (
                f"mark what tells them apart: {unused_fields(FIELDS, {*entry.fields} - {'id'})}"
            )
            if other.path.with_suffix("") == entry.path.with_suffix("") and other.key == entry.key:
                advice = f"name one type of file, as in '*{entry.path.suffix}'"
            raise InputError(
                f"Duplicate id: {other} and {entry} have the same name ({_name(entry)}). "
                f"Remove one, or {advice}."
            )
    kept = [field for field in FIELDS if field not in across]
    bundles: dict[Key, list[FileEntry]] = {}
    for entry in sorted(
        entries, key=lambda e: [natural_order(e.fields.get(f, "")) for f in across]
    ):
        bundles.setdefault(_key(entry.fields, kept), []).append(entry)
    return bundles


def match_entries(
    inputs: Sequence[FileEntry],
    targets: Sequence[FileEntry],
    noun: str,
    notes: list[str],
    skip_unpaired: bool = False,
) -> list[Match]:
    """Give each input its target. `noun` is what messages call an input."""
    inputs, targets = _without(inputs, targets), _without(targets, inputs)
    shared = set(inputs[0].fields) & set(targets[0].fields)
    renamed: Sequence[Sequence[FileEntry]] = inputs, targets
    for field in sorted(shared & {"id", "frame"}):
        renamed = numbering.by_counter(renamed[0], renamed[1], field) or renamed
    matches, lonely, unused = _match(renamed[0], renamed[1], shared, noun)
    if (lonely or unused) and not (skip_unpaired and matches) and _is_in_parts(inputs, targets):
        renamed, shared = (inputs, targets), shared - {"id"}
        matches, lonely, unused = _match(inputs, targets, shared, noun)
        notes.append("The files are parts of one recording, so frames were paired in order.")
    if renamed[0] is not inputs:
        notes.append("The two sides are named differently, so files were paired by their numbers.")
    doubt = numbering.compare_ranges(inputs, targets, shared, noun) if lonely or unused else ""
    for left, lacks in ((lonely, "target"), (unused, noun)):
        if left and not (skip_unpaired and matches):
            if not matches:
                advice = (
                    f"No names match: {inputs[0]} is {_name(inputs[0])}, and {targets[0]} is "
                    f"{_name(targets[0])}. Put {{id}} on just the part that names the object."
                )
            elif doubt:
                advice = f"{doubt}. Check that both count alike, and add or remove files."
            else:
                advice = (
                    "Add the missing files. If you know that equal names belong together, and no "
                    "lost frame has shifted the later ones, --skip-unpaired leaves these out."
                )
            raise InputError(f"There is no {lacks} for {some(left)}. {advice}")
        if left:
            notes.append(f"Left out, for want of a {lacks}: {some(left)}.")
    return matches


def _match(
    inputs: Sequence[FileEntry], targets: Sequence[FileEntry], shared: Collection[str], noun: str
) -> tuple[list[Match], list[FileEntry], list[FileEntry]]:
    """The matches by the fields `shared`, the inputs left over, and the targets left over."""
    across = ("frame",) if "id" in shared else ("id", "frame")
    by_name: dict[Key, tuple[Key, list[FileEntry]]] = {}
    for key, entries in bundle(targets, across).items():
        other = by_name.setdefault(_key(dict(key), shared), (key, entries))[1]
        if other is not entries:
            raise InputError(
                f"Duplicate id: both {other[0]} and {entries[0]} are the target of one {noun}. "
                f"Give the {noun} source the same fields as the targets."
            )
    matches, lonely = [], []
    for key, entries in bundle(inputs, across).items():
        target_key, partners = by_name.get(_key(dict(key), shared), ((), []))
        if "frame" in shared:
            frames = {e.fields["frame"] for e in entries} & {p.fields["frame"] for p in partners}
            lonely += [e for e in entries if e.fields["frame"] not in frames]
            entries, partners = (
                [e for e in s if e.fields["frame"] in frames] for s in (entries, partners)
            )
        elif not partners:
            lonely += entries
        if partners:
            if "id" not in shared:
                entries, partners = numbering.in_order(entries), numbering.in_order(partners)
            matches.append(Match(dict(target_key + key), entries, partners))
    used = {entry for match in matches for entry in match.targets}
    return matches, lonely, [entry for entry in targets if entry not in used]


def _is_in_parts(inputs: Sequence[FileEntry], targets: Sequence[FileEntry]) -> bool:
    """Whether a side with far fewer files holds stacks, and both sides are numbered."""
    if any(set(side[0].fields) & {"id", "frame"} != {"id"} for side in (inputs, targets)):
        return False
    fewer, more = sorted(
        (max(bundle(s, ("id",)).values(), key=len) for s in (inputs, targets)), key=len
    )
    if 2 * len(fewer) - 1 > len(more) or not all(map(numbering.is_numbered, (fewer, more))):
        return False
    with suppress(InputError), Reader(Layout("")) as reader:
        return len(list(islice(reader.frames(fewer[0]), 2))) > 1
    return True  # It may need the user's axes. If it is damaged, loading it says so.


def _name(entry: FileEntry) -> str:
    return ", ".join(f"{field} {text}" for field, text in _key(entry.fields, FIELDS)) or "unnamed"


def _key(fields: Mapping[str, str], wanted: Collection[str]) -> Key:
    return tuple((name, fields[name]) for name in FIELDS if name in wanted and name in fields)


def _without(entries: Sequence[FileEntry], others: Sequence[FileEntry]) -> Sequence[FileEntry]:
    """In one folder, `{id}.bmp` also matches what `Target_{id}.bmp` is meant for."""
    taken = set(others)
    return [e for e in entries if e not in taken] if taken < set(entries) else entries
