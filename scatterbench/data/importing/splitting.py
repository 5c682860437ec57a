"""Decides which pairs train, validate and test, so that nothing tested has been trained on."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from scatterbench.data.importing.copies import Sketches
from scatterbench.data.importing.loading import Pair
from scatterbench.data.importing.matching.pairing import Match
from scatterbench.data.importing.matching.patterns import SPLIT_NAMES, natural_order
from scatterbench.data.importing.reader import FileEntry
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import counted, some
from scatterbench.errors import InputError, unknown
from scatterbench.files import digest

SPLITS = ("train", "val", "test", "unseen")
SKIP = "skip"
CARVED_SHARE = 0.1


def name_splits(entries: Sequence[FileEntry], names: Mapping[str, str]) -> list[FileEntry]:
    """Entries with `split` in its standard spelling, less those that `names` says to skip."""
    for chosen in names.values():
        if chosen not in (*SPLITS, SKIP):
            raise unknown("split", chosen, (*SPLITS, SKIP))
    roles = SPLIT_NAMES | {name.lower(): role for name, role in names.items()}
    named = []
    for entry in entries:
        if (split := entry.fields.get("split")) is None:
            named.append(entry)
        elif (role := roles.get(split.lower())) is None:
            raise InputError(
                f"The split of {entry} is {split!r}, which is not train, val or test. Say "
                f"which with --split-name NAME=train, or leave it out with NAME={SKIP}."
            )
        elif role != SKIP:
            named.append(replace(entry, fields={**entry.fields, "split": role}))
    if not named:
        raise InputError("--split-name leaves nothing to import.")
    return named


def check_unseen(matches: Sequence[Match], unseen: Collection[str]) -> None:
    conditions = dict.fromkeys(m.fields["condition"] for m in matches if "condition" in m.fields)
    if unseen and not conditions:
        raise InputError("--unseen needs {condition} in a source, or a condition column.")
    for condition in unseen:
        if condition not in conditions:
            raise InputError(
                f"There is no condition {condition!r} to hold out. "
                f"The conditions are: {some(conditions, 30)}."
            )
    if unseen and set(conditions) <= set(unseen):
        raise InputError("--unseen holds out every condition, which leaves none to train on.")


def find_objects(
    pairs: Sequence[Pair], targets: Spool, sketches: Sketches, speckles: Spool | None = None
) -> dict[str, str]:
    """The object for each name: names that share a frame, or whose targets are near copies.

    Near copies are sought in the targets' `sketches` alone, since speckles can look alike for any
    object, and unlike for one.
    """
    links: list[tuple[str, str]] = []
    for spool in filter(None, (speckles, targets)):
        owners: dict[bytes, str] = {}
        for pair, row in _not_blank(pairs, spool):
            links.append((pair.name, owners.setdefault(spool.fingerprints[row], pair.name)))
    distinct: dict[bytes, int] = {}
    for _, row in _not_blank(_as_recorded(pairs), targets):
        distinct.setdefault(targets.fingerprints[row], row)
    for first, second in sketches.one_object(list(distinct.values())):
        links.append((owners[targets.fingerprints[first]], owners[targets.fingerprints[second]]))
    return _leaders((pair.name for pair in pairs), links)


def find_frames(
    pairs: Sequence[Pair], speckles: Spool, objects: Mapping[str, str], sketches: Sketches
) -> list[bytes]:
    """A fingerprint for each speckle, shared by close ones of one object under one condition."""
    fingerprints = speckles.fingerprints
    distinct = {fingerprints[row]: (row, pair) for pair, row in _not_blank(pairs, speckles)}
    rows = [row for row, _ in distinct.values()]
    kinds = [f"{objects[pair.name]} {pair.condition}" for _, pair in distinct.values()]
    originals = dict(zip(distinct, sketches.originals(rows, kinds), strict=True))
    return [fingerprints[originals.get(own, row)] for row, own in enumerate(fingerprints)]


def _not_blank(pairs: Sequence[Pair], spool: Spool) -> list[tuple[Pair, int]]:
    """Pairs with their rows in a spool. Blank frames are alike without being of one object."""
    rows = ((pair, pair.row(spool.noun)) for pair in pairs)
    return [(pair, row) for pair, row in rows if spool.extremes[row][0] < spool.extremes[row][1]]


def _as_recorded(pairs: Sequence[Pair]) -> Sequence[Pair]:
    """Ids that run on across the splits are of one recording, which was dealt out to them."""
    ids = {pair.name: pair.name.removeprefix(f"{pair.split}/") for pair in pairs}
    if len(set(ids.values())) < len(ids):
        return pairs
    return sorted(pairs, key=lambda pair: natural_order(ids[pair.name]))


def _leaders(names: Iterable[str], links: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name, the one that stands for all that are linked to it."""
    leaders = {name: name for name in names}

    def leader(name: str) -> str:
        while leaders[name] != name:
            leaders[name] = name = leaders[leaders[name]]
        return name

    for first, second in links:
        leaders[leader(first)] = leader(second)
    return {name: leader(name) for name in leaders}


@dataclass
class Splitter:
    """Makes the splits that the source does not give. What it does is added to `notes`.

    Rows of `speckle` with equal `fingerprints` are copies of one frame.
    """

    speckle: Spool
    fingerprints: Sequence[bytes]
    objects: Mapping[str, str]
    seed: int
    keep_seen_objects: bool
    notes: list[str]
    _splits: dict[str, list[Pair]] = field(default_factory=dict)

    def split(self, pairs: Sequence[Pair], unseen: Collection[str]) -> dict[str, list[Pair]]:
        held = [p for p in pairs if p.condition in unseen or p.split == "unseen"]
        seen = [p for p in pairs if p.condition not in unseen and p.split != "unseen"]
        given = {s: [p for p in seen if p.split == s] for s in SPLITS if s != "unseen"}
        given = {split: members for split, members in given.items() if members}
        if len(given) < 2:
            self._make_all(seen, held)
        else:
            self._complete(given, held)
        if held and not self._splits["unseen"]:
            raise InputError("Nothing is left for unseen: no test object has a held-out condition.")
        if left_out := len(held) - len(self._splits["unseen"]):
            self.notes.append(
                f"Left out {counted(left_out, 'pair')} of the held-out conditions: "
                "unseen holds only test objects."
            )
        return {split: self._splits[split] for split in SPLITS if self._splits[split]}

    def _make_all(self, seen: list[Pair], held: list[Pair]) -> None:
        count = len(self._objects_in(seen))
        if count < 3:
            raise InputError(
                f"{self.speckle.entries[0]} and the rest show {counted(count, 'distinct object')}, "
                "but training, validation and testing need one each. Repeated exposures and the "
                "frames of a video show one object. If objects are meant to recur, give all three "
                "splits with {split}, and add --keep-seen-objects."
            )
        rest, test = self._carve(seen, count)
        train, val = self._carve(rest, count)
        used = self._objects_in(rest)
        unseen = [pair for pair in held if self.objects[pair.name] not in used]
        self._splits = {"train": train, "val": val, "test": test, "unseen": unseen}
        found = "Only one split was found" if seen and seen[0].split else "No splits were given"
        self.notes.append(f"{found}, so they were made by object, from seed {self.seed}.")

    def _complete(self, given: dict[str, list[Pair]], held: list[Pair]) -> None:
        tested = "test" if "test" in given else "val"
        for missing in {"train", "test"} - set(given):
            given[missing] = given.pop("val")
            self.notes.append(f"There is no {missing} split, so val serves as {missing}.")
        unseen = [pair for pair in held if pair.split in (tested, "unseen")]
        self._splits = {**given, "unseen": unseen}
        self._keep_out("train", "test", given["test"] + unseen)
        if "val" in given:
            self._keep_out("val", "test", given["test"] + unseen)
            self._keep_out("train", "validation", self._splits["val"])
        if not self._splits.get("val") and self._splits["train"]:
            count = len(self._objects_in(self._splits["train"]))
            self._splits["train"], self._splits["val"] = self._carve(self._splits["train"], count)
            self.notes.append(f"Validation was carved from training by object, seed {self.seed}.")
        if not self._splits["train"]:
            raise InputError(
                "Nothing is left to train on: training and validation need an object each that is "
                "not tested. If objects are meant to recur in the splits, add --keep-seen-objects."
            )

    def _keep_out(self, split: str, kind: str, protected: Sequence[Pair]) -> None:
        """Drop from a split what is also in `protected`. A sequence goes as a whole."""
        pairs, fingerprints = self._splits[split], self.fingerprints
        frames = {fingerprints[pair.input] for pair in protected}
        copies = {(p.name, p.condition) for p in pairs if fingerprints[p.input] in frames}
        objects = set() if self.keep_seen_objects else self._objects_in(protected)
        duplicates = [pair for pair in pairs if (pair.name, pair.condition) in copies]
        rest = [pair for pair in pairs if (pair.name, pair.condition) not in copies]
        self._splits[split], recurring = self._part(rest, objects)
        for dropped, cause in ((duplicates, "a duplicate of the frame"), (recurring, "the object")):
            if dropped:
                self.notes.append(
                    f"Kept {counted(len(dropped), 'pair')} out of {split}, because {cause} is also "
                    f"in the {kind} data: {some(dict.fromkeys(map(self._source, dropped)))}."
                )

    def _source(self, pair: Pair) -> str:
        _, stacked, position = pair.name.rpartition("#")
        entry = self.speckle.entries[pair.input]
        return f"{entry} (frame {position})" if stacked and position.isdecimal() else str(entry)

    def _objects_in(self, pairs: Sequence[Pair]) -> set[str]:
        return {self.objects[pair.name] for pair in pairs}

    def _carve(self, pairs: list[Pair], whole: int) -> tuple[list[Pair], list[Pair]]:
        """The rest, and a tenth of `whole` objects. A digest shuffles alike on every machine."""
        shuffled = sorted(self._objects_in(pairs), key=lambda name: digest([self.seed, name]))
        return self._part(pairs, set(shuffled[: max(1, round(CARVED_SHARE * whole))]))

    def _part(self, pairs: list[Pair], objects: set[str]) -> tuple[list[Pair], list[Pair]]:
        """The pairs of other objects, and those of these."""
        others = [pair for pair in pairs if self.objects[pair.name] not in objects]
        return others, [pair for pair in pairs if self.objects[pair.name] in objects]
