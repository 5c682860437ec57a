"""Keeps the objects that a method was trained on out of the sets of another suite."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scatterbench.cache import Metadata, cache_root, obtain
from scatterbench.data.library import StoredSplit, part_of
from scatterbench.data.pairs import Frames, as_float
from scatterbench.errors import InputError
from scatterbench.files import digest
from scatterbench.plugin.source import harness_digest
from scatterbench.protocol.result import LEFT_OUT


def without_seen(tested: StoredSplit, seen: Sequence[StoredSplit]) -> StoredSplit:
    """The split, less every object and sequence that shows a target of the `seen` splits."""

    def search(folder: Path) -> Metadata:
        return {"frames": np.flatnonzero(_leaks(tested, seen)).tolist()}

    code = harness_digest("runs/plan/leaks.py", "data/importing/copies.py")
    splits = [(split.metadata["digest"], bool(split.spec.folder)) for split in (tested, *seen)]
    place, label = cache_root() / "data" / digest([splits, code]), f"{tested.spec.name} objects"
    leaks = obtain(place, label, search).metadata["frames"]
    if len(leaks) == tested.metadata["n"]:
        raise InputError(
            f"Every object in the {tested.split} split of {tested.spec.name} is in the training "
            f"data of {seen[0].spec.name}, which leaves nothing to test on."
        )
    if not leaks:
        return tested
    kept = np.delete(np.arange(tested.metadata["n"]), leaks)
    return part_of(tested, {LEFT_OUT: len(leaks)}, lambda pairs: pairs.take(kept), leaks)


def _leaks(tested: StoredSplit, seen: Sequence[StoredSplit]) -> NDArray[np.bool_]:
    """Objects are known by their targets, since two datasets need not name them alike."""
    pairs = tested.pairs()
    old = {_fingerprint(one[0]): one for split in seen for one in _singly(split.pairs().target)}
    marks = [_fingerprint(frame) for frame in pairs.target]
    old.pop(b"", None)
    known = set(old)
    # A lab's second recording of an object differs in its noise. A simulator's does not.
    if any(split.spec.folder for split in (tested, *seen)):
        targets = zip(marks, _singly(pairs.target), strict=True)
        new = {mark: one for mark, one in targets if mark and mark not in old}
        known |= _near_copies(old, new)
    leaks = np.array([mark in known for mark in marks])
    objects: Any = pairs.labels["object"]
    leaks = np.isin(objects, objects[leaks])
    for sequence in pairs.sequences():
        leaks[sequence] = leaks[sequence].any()
    return leaks


def _singly(frames: Frames) -> list[Frames]:
    """Stacks of one frame. Unlike rows, slices of a large file give their memory back."""
    return [frames[index : index + 1] for index in range(len(frames))]


def _near_copies(old: dict[bytes, Frames], new: dict[bytes, Frames]) -> set[bytes]:
    """By the rule with which an import keeps an object in one split."""
    from scatterbench.data.importing.copies import Sketches

    sketches, marks = Sketches(), [*old, *new]
    for one in (*old.values(), *new.values()):
        sketches.add(one[0])
    links = sketches.one_object(range(len(marks)))
    return {marks[max(link)] for link in links if min(link) < len(old)}


def _fingerprint(target: Frames) -> bytes:
    """Equal for one picture in any stored type. A blank one shows no object, and has none."""
    levels = np.rint(as_float(target) * 255).astype(np.uint8)
    return hashlib.sha256(levels.tobytes()).digest() if np.ptp(levels) else b""
