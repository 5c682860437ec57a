"""Matches the entries of two sources by the fields that name them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from scatterbench.data.importing.patterns import FIELDS, Fields, natural_order, plain_name
from scatterbench.data.importing.reader import Entry
from scatterbench.data.importing.wording import some
from scatterbench.errors import InputError

Key = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Match:
    """Entries whose frames correspond one for one, or a sequence and its one target."""

    fields: Fields
    inputs: Sequence[Entry]
    targets: Sequence[Entry]


def bundle(
    entries: Sequence[Entry], across: Collection[str] = ("frame",)
) -> dict[Key, list[Entry]]:
    """Groups of the entries that differ only in the fields `across`, ordered by those."""
    named: dict[Key, Entry] = {}
    for entry in entries:
        if (other := named.setdefault(_key(entry.fields, FIELDS), entry)) is not entry:
            name = ", ".join(f"{field} {value}" for field, value in _key(entry.fields, FIELDS))
            raise InputError(
                f"Duplicate id: {other} and {entry} have the same name ({name or 'none'}). "
                "Remove one, or tell them apart with {split}, {condition} or {frame}."
            )
    kept = [field for field in FIELDS if field not in across]
    bundles: dict[Key, list[Entry]] = {}
    for entry in sorted(
        entries, key=lambda e: [natural_order(e.fields.get(f, "")) for f in across]
    ):
        bundles.setdefault(_key(entry.fields, kept), []).append(entry)
    return bundles


def match_entries(
    inputs: Sequence[Entry],
    targets: Sequence[Entry],
    noun: str,
    notes: list[str],
    skip_unpaired: bool = False,
) -> list[Match]:
    """Give each input its target. `noun` is what messages call an input."""
    inputs, targets = _without(inputs, targets), _without(targets, inputs)
    inputs, targets = _by_number_if_need_be(inputs, targets, notes)
    shared = set(inputs[0].fields) & set(targets[0].fields)
    across = ("frame",) if "id" in shared else ("id", "frame")
    by_name: dict[Key, tuple[Key, list[Entry]]] = {}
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
                _check_numbering(entries)
                _check_numbering(partners)
            matches.append(Match(dict(target_key + key), entries, partners))
    used = {entry for match in matches for entry in match.targets}
    unused = [entry for entry in targets if entry not in used]
    for left, lacks in ((lonely, "target"), (unused, noun)):
        if left and not (skip_unpaired and matches):
            advice = (
                "Add the missing files, or leave these out with --skip-unpaired."
                if matches
                else f"No names match: the first target is {targets[0]}. Mark the part that names "
                "have in common with {id}, as in 'folder/Image_{id}.png'."
            )
            raise InputError(f"There is no {lacks} for {some(left)}. {advice}")
        if left:
            notes.append(f"Left out, for want of a {lacks}: {some(left)}.")
    return matches


def _key(fields: Mapping[str, str], wanted: Collection[str]) -> Key:
    return tuple((name, fields[name]) for name in FIELDS if name in wanted and name in fields)


def _without(entries: Sequence[Entry], others: Sequence[Entry]) -> Sequence[Entry]:
    """In one folder, `{id}.bmp` also matches what `Target_{id}.bmp` is meant for."""
    taken = set(others)
    return [e for e in entries if e not in taken] if taken < set(entries) else entries


def _by_number_if_need_be(
    inputs: Sequence[Entry], targets: Sequence[Entry], notes: list[str]
) -> tuple[Sequence[Entry], Sequence[Entry]]:
    """Pair `7` with `Image_7` when no names match and each side differs only in one number."""
    ids = [{entry.fields.get("id", "") for entry in side} for side in (inputs, targets)]
    if ids[0] & ids[1] or not (numbers := [_numbers(names) for names in ids])[0] or not numbers[1]:
        return inputs, targets
    notes.append("The two sides are named differently, so files were paired by their numbers.")
    first, second = (
        [replace(e, fields={**e.fields, "id": number[e.fields["id"]]}) for e in side]
        for side, number in zip((inputs, targets), numbers, strict=True)
    )
    return first, second


def _numbers(names: Collection[str]) -> dict[str, str]:
    pieces = {name: re.split(r"([0-9]+)", name) for name in names}
    if len({tuple(parts[::2]) for parts in pieces.values()}) > 1:
        return {}
    columns = list(zip(*pieces.values(), strict=True))
    varying = [
        i for i in range(1, len(columns), 2) if len(set(columns[i])) > 1 or len(columns) == 3
    ]
    return {n: plain_name(p[varying[0]]) for n, p in pieces.items()} if len(varying) == 1 else {}


def _check_numbering(entries: Sequence[Entry]) -> None:
    """Files can stand against a stack only if their names say which frame each one is."""
    if len(entries) == 1 or "id" not in entries[0].fields:
        return
    first = 0 if entries[0].fields["id"] == "0" else 1
    for number, entry in enumerate(entries, first):
        if entry.fields["id"] != str(number):
            raise InputError(
                f"Cannot pair {entry} with a frame of a stack: the files must be numbered from "
                f"0 or 1 without gaps, and this one should be number {number}."
            )
