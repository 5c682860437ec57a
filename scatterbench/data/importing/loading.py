"""Decodes matched entries into spools, and lists the pairs of frames that they hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from scatterbench.data.imported import Half
from scatterbench.data.importing.matching.pairing import Match
from scatterbench.data.importing.matching.patterns import natural_order
from scatterbench.data.importing.reader import FileEntry, Reader
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import counted, some
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError

Progress = Callable[[int, int], None]
Cut = Callable[[Frames, FileEntry], Sequence[Frames]]


@dataclass(frozen=True, slots=True)
class Pair:
    """A row of each spool. Pairs with one `name` show one object, under any condition."""

    input: int
    target: int
    name: str
    split: str | None
    condition: str | None
    frame: int | None

    def row(self, side: str) -> int:
        return self.target if side == "target" else self.input


def halves(frame: Frames, entry: object, speckle_half: Half) -> list[Frames]:
    """The speckle and the target of a side-by-side image."""
    if frame.shape[1] % 2:
        raise InputError(f"Cannot cut {entry} in half: it is {frame.shape[1]} pixels wide.")
    return np.hsplit(frame, 2)[:: 1 if speckle_half == "left" else -1]


class Side:
    """Decodes each entry once, however many pairs it is in.

    `cut` gives the part of a frame that goes to each of the `spools`.
    """

    def __init__(self, reader: Reader, *spools: Spool, cut: Cut = lambda whole, _: [whole]) -> None:
        self.reader, self.spool, self._spools, self._cut = reader, spools[0], spools, cut
        self._rows: dict[FileEntry, range] = {}

    def rows(self, entries: Sequence[FileEntry]) -> list[int]:
        for entry in entries:
            if entry not in self._rows:
                start = len(self.spool)
                for position, frame in enumerate(self.reader.frames(entry)):
                    for spool, part in zip(self._spools, self._cut(frame, entry), strict=True):
                        spool.append(part, entry, position)
                self._rows[entry] = range(start, len(self.spool))
        return [row for entry in entries for row in self._rows[entry]]


def load_pairs(
    matches: Sequence[Match],
    inputs: Side,
    targets: Side,
    sequences: bool = False,
    progress: Progress = lambda done, total: None,
) -> list[Pair]:
    """Every pair, by split, id and condition. With `sequences`, a stack runs in time."""
    order = ("split", "id", "condition")
    ordered = sorted(matches, key=lambda m: [natural_order(m.fields.get(f, "")) for f in order])
    pairs: list[Pair] = []
    for done, match in enumerate(ordered):
        progress(done, len(ordered))
        input_rows, target_rows = inputs.rows(match.inputs), targets.rows(match.targets)
        in_time = sequences or any("frame" in s[0].fields for s in (match.inputs, match.targets))
        if len(target_rows) > 1 and inputs is not targets:
            for entry, before in (inputs.reader.gaps | targets.reader.gaps).items():
                if entry in (*match.inputs, *match.targets):
                    raise InputError(
                        f"Cannot pair {entry} frame by frame: its timestamps show a dropped frame "
                        f"after frame {before:,}, which would shift every later pair. Save its "
                        "frames as files, each with the number of its partner."
                    )
        if in_time and len(target_rows) == 1:
            target_rows *= len(input_rows)
        if len(input_rows) != len(target_rows):
            raise InputError(_unequal_counts(match, len(input_rows), len(target_rows), inputs))
        split, condition = match.fields.get("split"), match.fields.get("condition")
        stem = [match.fields[field] for field in ("split", "id") if field in match.fields]
        one_object = in_time or (len(input_rows) == 1 and "id" in match.fields)
        for position, rows in enumerate(zip(input_rows, target_rows, strict=True)):
            name = "/".join(stem if one_object else [*stem, f"#{position + 1}"]) or "1"
            pairs.append(Pair(*rows, name, split, condition, position if in_time else None))
    return pairs


def _unequal_counts(match: Match, inputs: int, targets: int, side: Side) -> str:
    message = (
        f"Unequal counts: {counted(inputs, 'frame')} in {some(match.inputs)}, "
        f"but {targets:,} in {some(match.targets)}."
    )
    # Only an import has the flag.
    if targets == 1 and "id" in match.fields and side.spool.noun == "speckle":
        message += " If all of those frames show that one target, add --sequences."
    elif abs(inputs - targets) == 1:
        message += " They are off by one: look for a dark first frame, or for a lost one."
    return message
