"""Which seeds of a method that is not self-contained are known to be one method.

Such a method may read a file or a variable that changes between two runs. Each checked seed has a
record, and seeds with the same `behaviour` in theirs share a row. A seed takes the behaviour of the
seed that was checked last, if that one can be shown to hold still, or is of the same command.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scatterbench.cache import Metadata, locked, obtain, read_entry
from scatterbench.files import digest
from scatterbench.runs.job import WEIGHTS_FILE, Fitted, Job
from scatterbench.runs.stages.keys import CacheSlot, Checked


@dataclass(frozen=True)
class SeedRecord:
    """One seed, as the command that started at `command` last saw it."""

    seed: int
    weights_key: str
    weights_sha256: str
    samples: dict[str, Any]
    behaviour: str
    command: float

    def holds_for(self, fitted: Fitted, samples: dict[str, Any]) -> bool:
        same = all(self.samples.get(split, sample) == sample for split, sample in samples.items())
        return same and self.weights_sha256 == fitted.weights.hashes[WEIGHTS_FILE]


class Behaviours:
    """The records of a job's method, options and training data."""

    def __init__(self, job: Job, slot: CacheSlot, while_waiting: Callable[[], None]) -> None:
        self._job, self._slot, self._wait = job, slot, while_waiting
        with locked(slot.path, while_waiting):
            records = self._read()
        self.own = next((record for record in records if record.seed == job.seed), None)
        self.latest = records[-1] if records else None
        self._confirmed: str | None = None
        self._refuted: set[str] = set()

    @property
    def witness(self) -> SeedRecord | None:
        """Another seed, whose check would tell whether this one may join it."""
        joined = self.own and self.latest and self.own.behaviour == self.latest.behaviour
        return None if joined else self.latest

    def learn(self, witness: SeedRecord, holds: bool) -> None:
        if holds:
            self._confirmed = witness.behaviour
        else:
            self._refuted.add(witness.behaviour)

    def settle(self, fitted: Fitted, samples: dict[str, Any]) -> Checked:
        """Record what this seed's check has found."""
        job, weights, own = self._job, fitted.weights, self.own
        sha256, command = weights.hashes[WEIGHTS_FILE], job.settings.started
        if own and own.holds_for(fitted, samples):
            samples = own.samples | samples
        elif own:
            self._refuted.add(own.behaviour)

        def add(folder: Path) -> Metadata:
            records = self._read()
            known = [record.behaviour for record in records[-1:] if record.command == command]
            known += filter(None, [self._confirmed, own.behaviour if own else None])
            new = digest([self._slot.path.name, sha256, samples])
            behaviour = next((name for name in known if name not in self._refuted), new)
            added = SeedRecord(job.seed, weights.path.name, sha256, samples, behaviour, command)
            others = (record for record in records if record.seed != job.seed)
            return {"records": [asdict(record) for record in (*others, added)]}

        entry = obtain(self._slot.path, self._slot.label, add, lambda entry: False, self._wait)
        return Checked(weights, samples, entry.metadata["records"][-1]["behaviour"])

    def _read(self) -> list[SeedRecord]:
        entry = read_entry(self._slot.path)
        return [SeedRecord(**record) for record in entry.metadata["records"]] if entry else []
