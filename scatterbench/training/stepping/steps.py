"""Takes one loop's steps, or skips to a checkpoint of them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import psutil
from torch import Tensor, nn

from scatterbench.errors import Outdated
from scatterbench.files import digest
from scatterbench.progress import Pacer
from scatterbench.training.aids.selection import Selection
from scatterbench.training.aids.settings import Aids
from scatterbench.training.graphs import Graphed, graphed
from scatterbench.training.replay.checkpoints import OPENING_STEPS, Opening
from scatterbench.training.replay.python_state import PythonState
from scatterbench.training.replay.sketches import Sketch, sketch
from scatterbench.training.samples import Batch, Step
from scatterbench.training.stepping.batches import Batches
from scatterbench.training.stepping.history import History, LossWindow, stacked
from scatterbench.training.stepping.state import FitState
from scatterbench.training.stepping.validation import Validation
from scatterbench.training.tensor_files import load_tensors, plain_copies, under

CURVE_POINTS = 100
# In bytes. A step that writes more has saved a file.
LONGEST_PRINT = 512


class Loop:
    """One call of `Training.loop`."""

    def __init__(
        self,
        fit: FitState,
        step: Step,
        steps: int,
        batches: Batches,
        keep: Sequence[nn.Module],
        validate: bool,
        replayable: bool,
    ) -> None:
        self._fit, self._step, self._steps, self._batches = fit, step, steps, batches
        self._checkpoints, self._optimisers = fit.checkpoints, fit.optimisers
        self._selection = Selection(fit.method, fit.aids if validate else Aids())
        self._parts: list[Any] = [fit.method, *self._optimisers, *keep, self._selection]
        optimised = (parameter for made in self._optimisers for parameter in made.parameters)
        self.python = PythonState(step, [fit.method, *keep], optimised)
        self._run_step = graphed(self._losses, fit.acceleration, replayable, trains=True)
        self._window, self._done = LossWindow(), 0
        self._names: list[str] = []
        self._validation = Validation(fit, self.python, batches)
        if validate:
            self._validation.prepare(steps)

    def run(self) -> None:
        before = self._fit.history.steps
        self._take_all_steps()
        if self._done < self._steps:
            self._fit.acceleration.notify(
                f"It stopped early, after {self._done:,} of {self._steps:,} steps."
            )
        if (best := self._selection.adopt()) is not None:
            self._fit.history.best_step = before + best

    @property
    def _is_over(self) -> bool:
        return self._done == self._steps or self._selection.out_of_patience

    @property
    def _next_may_be_last(self) -> bool:
        """A finished loop's checkpoint must be from just before its last step."""
        may_stop = (
            self._done + 1 in self._validation.plan.steps and self._selection.has_one_chance_left
        )
        return may_stop or self._done + 1 == self._steps

    def _take_all_steps(self) -> None:
        fit, opening = self._fit, self._opening()
        if not any(self._checkpoints.agreeing(fit.loops, opening)):
            written = _bytes_written()
            while self._done < min(OPENING_STEPS, self._steps):
                self._take_step()
            wrote = _bytes_written() - written > LONGEST_PRINT
            opening = replace(opening, after=self._sketch(), wrote=wrote)
        self.python.settle()
        if self._done == self._steps:
            return
        if checkpoint := self._checkpoints.find(fit.loops, opening):
            opening = self._skip_to(checkpoint, opening)
        # Known from the steps so far, which were a graph's warm-up, or else from the checkpoint.
        # A step may put a module in eval mode, which its graph then keeps just as the step would.
        if self.python.changed_names - {"training"} and isinstance(self._run_step, Graphed):
            fit.acceleration.notify("Its step keeps state in Python, so no graph is used.")
            self._run_step = graphed(self._losses, fit.acceleration, traceable=False)
        pace = Pacer(fit.monitor, "training", self._steps)
        while not self._is_over:
            if not (pace.is_save_due(self._done) or self._next_may_be_last):
                self._take_step(shown=True)
                continue
            tensors, metadata = self._snapshot()
            self._take_step(shown=True)
            fit.count_time()
            with pace.saving():
                self._checkpoints.save(opening, tensors, metadata | {"next": self._sketch()})
            fit.restart_clock()

    def _take_step(self, shown: bool = False) -> None:
        fit = self._fit
        batch = fit.begin_step(self._batches, self._steps, self._done)
        losses = self._run_step(*batch)[0].clone()
        self._window.rows.append((self._names, losses))
        self._done += 1
        fit.history.steps += 1
        self._selection.average.update(self._done)
        if validates := self._done in self._validation.plan.steps:
            self._selection.observe(self._validation.score(self._selection), self._done)
        if plots := self._done % math.ceil(self._steps / CURVE_POINTS) == 0 or self._is_over:
            self._window.add_point_to(fit.history)
        if shown and (validates or plots):
            fit.monitor.status(fit.history.latest())

    def _losses(self, speckle: Tensor, target: Tensor) -> list[Tensor]:
        losses = self._step(Batch(speckle, target))
        values = stacked(losses, speckle)
        self._names = list(losses)
        return [values]

    def _opening(self) -> Opening:
        words, numbers = self.python.settings(self._fit.varied)
        rates = [optimiser.plan(self._steps) for optimiser in self._optimisers]
        plan = digest([self._steps, self._batches.plan, rates, words])
        return Opening(plan, sketch(numbers), digest(self.python.environment()), self._sketch())

    def _snapshot(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        history = asdict(self._fit.count_time())
        nodes, python_tensors, unsaved = self.python.snapshot()
        if unsaved and self._done + 1 < self._steps:
            self._fit.acceleration.notify(
                f"A checkpoint cannot hold {', '.join(unsaved)}, so an interrupted training starts "
                "again. Keep the step's state in numbers, lists, dicts or tensors."
            )
        tensors = self._tensors() | {f"python/{name}": t for name, t in python_tensors.items()}
        metadata = {"done": self._done, "window": self._window.listed(), "history": history}
        acceleration = self._fit.acceleration
        metadata |= {"given_up": sorted(acceleration.given_up), "gpu": acceleration.gpu_model}
        snapshot = plain_copies(tensors), metadata | {"python": nodes, "unsaved": unsaved}
        self._fit.restart_clock()
        return snapshot

    def _skip_to(self, checkpoint: Path, opening: Opening) -> Opening:
        try:
            tensors, metadata = load_tensors(checkpoint)
            self.python.restore(metadata["python"], under("python", tensors))
            for index, part in enumerate(self._parts):
                part.load_state_dict(under(str(index), tensors))
        except Exception as error:
            raise Outdated([checkpoint], repr(error)) from error
        self._done, self._window = metadata["done"], LossWindow(metadata["window"])
        self._fit.history = History(**metadata["history"])
        self._fit.restart_clock()
        self._take_step()
        self._checkpoints.confirm(metadata, self._sketch())
        return replace(Opening(**metadata["opening"]), environment=opening.environment)

    def _tensors(self) -> dict[str, Tensor]:
        states = enumerate(part.state_dict() for part in self._parts)
        return {f"{i}/{name}": tensor for i, state in states for name, tensor in state.items()}

    def _sketch(self) -> Sketch:
        return sketch(self._tensors())


def _bytes_written() -> int:
    """By this process. macOS keeps no count."""
    counts = psutil.Process().io_counters() if hasattr(psutil.Process, "io_counters") else None
    return getattr(counts, "write_chars", getattr(counts, "write_bytes", 0))
