"""The counter in a file's name, and what two sides' counters say about how they pair."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from scatterbench.data.importing.matching.patterns import FIELDS
from scatterbench.data.importing.reader import FileEntry
from scatterbench.errors import InputError

Group = tuple[str, ...]

_DATE = r"(?:\d{4}\D?\d\d\D?\d\d|\d\d\D\d\d\D\d{4})\D{0,4}"
# 235901, but not a padded counter; or 23-59-01, but not the end of a date and a counter.
_CLOCK = r"(?!000)(?:[0-2]\d|[6-9])(?:[0-5]\d){2}|(?<!\d{4}\D)[0-2]?\d(?:[-_.: hm][0-5]\d){2}"
# A time of day or Unix time. The number after it is a fraction of a second, or a counter.
_TIME = re.compile(rf"(?<!\d)(?:1\d{{9}}|(?:{_DATE})?(?:{_CLOCK}))(?:[-_.]?(\d{{3,9}}))?(?!\d)")


def counters(entries: Sequence[FileEntry], field: str) -> list[int]:
    """The number that counts the entries, under any prefix or beside a timestamp. Empty if none."""
    rows = _numbers(entries, field)
    if not (varying := _varying(rows)):
        return []
    if len(varying) > 1:
        groups = _grouped(entries, rows, field, FIELDS)
        varying = [i for i in varying if all(_counts(set(group), i) for group in groups.values())]
    # Seconds can pass for a counter, but they skip numbers and seldom start at 0.
    columns = [[row[i] for row in rows] for i in varying]
    return min(columns, key=lambda column: (max(column) - min(column), min(column)), default=[])


def by_counter(
    inputs: Sequence[FileEntry], targets: Sequence[FileEntry], field: str
) -> list[list[FileEntry]] | None:
    """Both sides named by their counters, so that `7` pairs with `Image_7`, if no names match."""
    sides = inputs, targets
    if {e.fields[field] for e in inputs} & {e.fields[field] for e in targets}:
        return None
    numbers = [counters(side, field) for side in sides]
    # Among several numbers, another may be the one that names the target.
    plain = all(len(_varying(_numbers(side, field))) == 1 for side in sides)
    if not all(numbers) or not (plain or set(numbers[0]) == set(numbers[1])):
        return None
    return [
        [replace(e, fields={**e.fields, field: str(n)}) for e, n in zip(side, ns, strict=True)]
        for side, ns in zip(sides, numbers, strict=True)
    ]


def is_numbered(entries: Sequence[FileEntry]) -> bool:
    return len(entries) == 1 or bool(counters(entries, "id") or _part_numbers(entries))


def in_order(entries: Sequence[FileEntry]) -> list[FileEntry]:
    """Files as the consecutive frames or parts of one stack, if their names say which each is."""
    if len(entries) == 1 or "id" not in entries[0].fields:
        return list(entries)
    _refuse_times(entries, "id")
    if not (numbers := counters(entries, "id") or _part_numbers(entries)):
        raise InputError(
            f"Cannot pair {entries[0]} and {entries[1]} with the frames of a stack: their names "
            "do not show their order. Mark the number that does with {id}, as in '*_{id}.png'."
        )
    ordered = sorted(zip(numbers, entries, strict=True), key=lambda pair: pair[0])
    for expected, (number, entry) in enumerate(ordered, min(*numbers, 1)):
        if number != expected:
            raise InputError(
                f"Cannot pair {entry} with the frames of a stack: the files must be numbered from "
                f"0 or 1 without gaps, and this one is number {number} in place of {expected}."
            )
    return [entry for _, entry in ordered]


def _refuse_times(entries: Sequence[FileEntry], field: str) -> None:
    """Part of a time can pass for a number, and one second for both a frame and the next target."""
    names = list(dict.fromkeys(entry.fields[field] for entry in entries))
    after = [int(time[1] or 0) for time in map(_TIME.search, names) if time]
    counted = 2 * sum(b - a == 1 for a, b in pairwise(after)) >= len(after)
    if not counted and 2 * len({_TIME.sub("", name) for name in names}) <= len(names):
        raise InputError(
            f"Cannot pair {entries[0]} and the rest: they are named by times, which do not say "
            "what was shown. Number the files, or list the pairs in a manifest."
        )


def _part_numbers(entries: Sequence[FileEntry]) -> list[int]:
    """Recorders number a file only once the first is full: rec.tif, then rec_1 or rec_X2."""
    first = min((entry.fields["id"] for entry in entries), key=len)
    later = re.compile(rf"{re.escape(first.removesuffix('.ome'))}\D+([0-9]+)\D*")
    numbers = {m[0]: int(m[1]) for entry in entries if (m := later.fullmatch(entry.fields["id"]))}
    if len(numbers) != len(entries) - 1:
        return []
    numbers[first] = 0 if 1 in numbers.values() else 1
    return [numbers[entry.fields["id"]] for entry in entries]


def compare_ranges(
    inputs: Sequence[FileEntry], targets: Sequence[FileEntry], shared: Collection[str], noun: str
) -> str:
    """Refuse sides that do not count, or count from different starts.

    If they only may, a sentence that says so.
    """
    doubt = ""
    for field in (name for name in ("id", "frame") if name in shared):
        _refuse_times(inputs, field)
        _refuse_times(targets, field)
        ours, theirs = (_grouped(s, counters(s, field), field, shared) for s in (inputs, targets))
        for group in (group for group in ours if group in theirs):
            low, high = min(ours[group]), max(ours[group])
            target_low, target_high = min(theirs[group]), max(theirs[group])
            if low == target_low:
                continue
            doubt = (
                f"The {noun} files{f' of {group[-1]}' if group else ''} are numbered {low} to "
                f"{high}, and the targets {target_low} to {target_high}"
            )
            shifted = low - target_low == high - target_high and low < high
            if shifted or ({low, target_low} == {0, 1} and high != target_high):
                offset = "one" if abs(low - target_low) == 1 else abs(low - target_low)
                raise InputError(
                    f"{doubt}: they are off by {offset}, so equal numbers may not belong "
                    "together. Renumber one side, or list the pairs in a manifest."
                )
    return doubt


def _grouped(
    entries: Sequence[FileEntry], values: Sequence[Any], field: str, among: Collection[str]
) -> dict[Group, list[Any]]:
    """The entries' values, by the wider fields within which `field` counts."""
    wider = [name for name in FIELDS[: FIELDS.index(field)] if name in among]
    groups: dict[Group, list[Any]] = {}
    for entry, value in zip(entries, values, strict=False):
        group = tuple(entry.fields[name] for name in wider if name in entry.fields)
        groups.setdefault(group, []).append(value)
    return groups


def _numbers(entries: Sequence[FileEntry], field: str) -> list[tuple[int, ...]]:
    """The numbers in each name, if the names differ in nothing else."""
    pieces = [re.split(r"([0-9]+)", entry.fields[field]) for entry in entries]
    alike = len({tuple(parts[::2]) for parts in pieces}) == 1
    return [tuple(map(int, parts[1::2])) for parts in pieces] if alike else []


def _varying(rows: Sequence[tuple[int, ...]]) -> list[int]:
    columns = list(zip(*rows, strict=True))
    return [i for i, column in enumerate(columns) if len(set(column)) > 1 or len(columns) == 1]


def _counts(rows: Collection[tuple[int, ...]], column: int) -> bool:
    """Whether a column never repeats, and the other numbers rise with it, as a timestamp's do."""
    rest = [row[:column] + row[column + 1 :] for row in sorted(rows, key=lambda row: row[column])]
    return len({row[column] for row in rows}) == len(rows) and rest == sorted(rest)
