"""Skips training that was done before, once the present code has been seen to repeat it.

Every loop takes its first steps anew. A checkpoint is used only if those steps went the same way,
and if the step after the checkpoint, taken again, ends where it ended then. Resuming a run and
checking a finished one are the same: a finished loop's checkpoint is from before its last step.
"""

import math
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from scatterbench.errors import InputError, Outdated
from scatterbench.training.replay.sketches import (
    SAME_CPU,
    Sketch,
    difference,
    rounding,
    trained_alike,
)
from scatterbench.training.tensor_files import load_metadata, save_tensors

OPENING_STEPS = 2


@dataclass(frozen=True)
class Opening:
    """How a loop begins: its `plan` and `settings`, and its tensors before and after some steps.

    If those steps `wrote` a file, they are never taken again: it may hold the best weights by now.
    """

    plan: str
    settings: Sketch
    environment: str
    before: Sketch
    after: Sketch | None = None
    wrote: bool = False

    def repeats(self, earlier: "Opening", tolerance: float) -> bool:
        return (
            self.plan == earlier.plan
            and difference(self.settings, earlier.settings) <= tolerance
            and trained_alike(self.before, earlier.before, tolerance)
            and (
                earlier.wrote
                if self.after is None
                else trained_alike(self.after, earlier.after or {}, tolerance)
            )
        )


@dataclass
class Checkpoints:
    """The checkpoints that one call of `fit` may use, and writes in `folder`.

    `finished` are the folders of earlier trainings that ran to their end. Those can confirm their
    own weights, but never lead to new ones. `excluded` checkpoints have failed already. `cpu` names
    this machine's arithmetic, and is None on a GPU. With `trusted` code, checkpoints from other
    hardware are taken as they are. With `check_only`, nothing new is trained.
    """

    folder: Path
    finished: Sequence[Path] = ()
    excluded: Collection[Path] = ()
    cpu: str | None = ""
    trusted: bool = False
    check_only: bool = False
    # One for each loop so far: read, or being written.
    used: list[Path] = field(default_factory=list)
    # The finished ones that the loops so far have agreed with.
    relied_on: list[Path] = field(default_factory=list)
    # Those that a loop has skipped to.
    skipped: list[Path] = field(default_factory=list)

    def find(self, loop: int, opening: Opening) -> Path | None:
        """A checkpoint of this loop that began in the same way."""
        agreeing = list(self.agreeing(loop, opening))
        if agreeing and agreeing[0].parent != self.folder:
            self.relied_on += agreeing
        elif self.relied_on or self.check_only:
            raise Outdated(self.relied_on, asdict(opening))
        self.skipped += agreeing[:1]
        self.used.append(
            agreeing[0] if agreeing else self.folder / f"loop{loop}-{uuid.uuid4().hex}"
        )
        return agreeing[0] if agreeing else None

    def earlier(self, loop: int) -> Mapping[str, Any]:
        """The metadata of a checkpoint of this loop, or nothing if there is none."""
        for path in (p for f in (self.folder, *self.finished) for p in f.glob(f"loop{loop}-*")):
            with suppress(InputError):
                if path not in self.excluded:
                    return load_metadata(path)
        return {}

    def confirm(self, metadata: Mapping[str, Any], after: Sketch) -> None:
        """Go on only if the step after the checkpoint has ended as it did then."""
        if not trained_alike(metadata["next"], after, self._tolerance(metadata)):
            raise Outdated(self.used[-1:], after)

    def save(
        self, opening: Opening, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]
    ) -> None:
        begun = {"opening": asdict(opening), "cpu": self.cpu, "threads": torch.get_num_threads()}
        save_tensors(self.used[-1], tensors, {**metadata, **begun})

    def agreeing(self, loop: int, opening: Opening) -> Iterator[Path]:
        # Finished ones first, once the training can only end by confirming one of them.
        folders = [*[self.folder] * (not (self.relied_on or self.check_only)), *self.finished]
        for path in (path for folder in folders for path in sorted(folder.glob(f"loop{loop}-*"))):
            with suppress(InputError):
                metadata = load_metadata(path)
                earlier = Opening(**metadata["opening"])
                # A job's number may change before it resumes, so variables count only afterwards.
                finished, same = path.parent != self.folder, opening.environment
                usable = earlier.environment == same if finished else not metadata["unsaved"]
                alike = opening.repeats(earlier, self._tolerance(metadata))
                if usable and alike and path not in self.excluded:
                    yield path

    def _tolerance(self, metadata: Mapping[str, Any]) -> float:
        tolerance = rounding(self.cpu, metadata["cpu"])
        return math.inf if self.trusted and tolerance > SAME_CPU else tolerance
