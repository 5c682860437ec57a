"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from scatterbench.errors import MethodError, Outdated, describe
from scatterbench.files import derive_seed, digest
from scatterbench.progress import Monitor, Pacer
from scatterbench.training.acceleration import RESIDENT_DATA, Acceleration
from scatterbench.training.adapting.channels import EachChannel
from scatterbench.training.aids.selection import Selection
from scatterbench.training.aids.settings import Aids
from scatterbench.training.aids.validating import ValidationPlan, Validator
from scatterbench.training.graphs import Graphed, graphed, is_replayable
from scatterbench.training.history import History, LossWindow, stacked
from scatterbench.training.method import BaseMethod
from scatterbench.training.optimiser import Optimiser, Schedule, constant
from scatterbench.training.replay.checkpoints import OPENING_STEPS, Checkpoints, Opening
from scatterbench.training.replay.python_state import PythonState
from scatterbench.training.replay.rehearsal import Rehearsal
from scatterbench.training.replay.sketches import Sketch, sketch
from scatterbench.training.samples import Batch, Clips, Samples, examples_of
from scatterbench.training.seeding import seed_everything
from scatterbench.training.tensor_files import load_tensors, plain_copies, under

CURVE_POINTS = 100
# Compiling takes about two minutes, which a shorter run does not win back.
COMPILE_FROM_STEPS = 10_000
# In bytes. A step that writes more has saved a file.
LONGEST_PRINT = 512

Step = Callable[[Batch], Mapping[str, Tensor]]


class Training:
    """What a method's `fit` is given: the data, optimisers and the loop. It holds no test data.

    Attributes:
        train: The training pairs, as `Samples`.
        val: The validation pairs, for any choice that the method has to make.
        train_clips: Short sequences, whose batches are N×T×1×H×W. None unless the method's `uses`
            has "clips" and the suite has them.
        val_clips: The same, for validation.
        device: Where the method and its batches are.
        chooses_weights: Whether `keep_best` or `ema` is on, so that each loop ends with the best or
            the averaged weights. A method that has an average of its own should then leave it out.
    """

    def __init__(
        self,
        method: BaseMethod,
        samples: Mapping[str, Samples],
        seed: int,
        acceleration: Acceleration,
        checkpoints: Checkpoints,
        monitor: Monitor,
        aids: Aids | None = None,
        validator: Validator | None = None,
    ) -> None:
        if isinstance(method, EachChannel):
            method, samples = method.grey, {name: s._by_channel() for name, s in samples.items()}
        self.train, self.val = samples["train"], samples["val"]
        self.train_clips, self.val_clips = samples.get("train_clips"), samples.get("val_clips")
        self._seed, self._seed_was_read, self.device = seed, False, acceleration.device
        self.seconds_in_loops = 0.0
        self._method, self._acceleration, self._monitor = method, acceleration, monitor
        self._checkpoints = checkpoints
        self._aids, self._validator = aids or Aids(), validator
        self.chooses_weights = self._aids.keep_best or self._aids.ema > 0
        self._why_not_validated = "no `training.loop` validates"
        # The Python names that earlier loops have changed, which are therefore no settings.
        self._varied: set[str] = set()
        self._optimisers: list[Optimiser] = []
        self._loops = 0
        self._precisions: set[str] = set()
        on_device = RESIDENT_DATA not in acceleration.given_up
        acceleration.resident_bytes = sum(s._settle(on_device) for s in set(samples.values()))
        acceleration.reset_peak_memory()
        self._history = History()
        self._clock = time.perf_counter()

    @property
    def seed(self) -> int:
        """The training seed. The global random generators are already seeded from it."""
        self._seed_was_read = True
        return self._seed

    def optimiser(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: float,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        schedule: Schedule = constant,
    ) -> Optimiser:
        """Make an AdamW that `loop` schedules and checkpoints. A GAN makes two.

        Args:
            parameters: What it updates. Those that need no gradient are left out.
            learning_rate: The rate, before the schedule's factor.
            betas: Adam's decay rates for the mean of the gradient and of its square.
            weight_decay: AdamW's decoupled decay. With 0 this is plain Adam.
            schedule: Maps the share of the loop that is done, in [0, 1), to a factor on the rate,
                as `linear_decay` does. By default the rate is constant. The option `cosine`
                replaces it (docs/training.md).
        """
        aids = self._aids
        falling = aids.cosine_schedule if aids.cosine else schedule

        def factor(done: float) -> float:
            return aids.warmth(done) * falling(done)

        made = Optimiser(parameters, learning_rate, betas, weight_decay, factor, self._acceleration)
        self._optimisers.append(made)
        return made

    def loop(
        self,
        step: Step,
        steps: int,
        batch_size: int,
        *,
        samples: Samples | None = None,
        unpaired: bool = False,
        keep: Sequence[nn.Module] = (),
        validate: bool = True,
    ) -> None:
        """Train: call `step` on shuffled batches, with validation, acceleration and checkpoints.

        The method is in training mode meanwhile, and in eval mode afterwards. A checkpoint holds
        the method, its optimisers, and the Python values that the step changes (docs/training.md).

        Args:
            step: Takes a `Batch`, updates the weights, and returns the losses to plot, as in
                `{"loss": loss}`.
            steps: How many times to call it.
            batch_size: Pairs in each batch.
            samples: What to draw from, such as `train_clips`. By default `train`.
            unpaired: Draw the targets independently of the speckle, as CycleGAN does.
            keep: Modules to checkpoint that are no part of the method, such as a discriminator.
            validate: False for a loop whose work the method's images do not show, such as a trial.
                It is then not validated, and `keep_best`, `patience` and `ema` leave it alone.
        """
        started = time.perf_counter()
        self._loops += 1
        self._method.train()
        acceleration, networks = self._acceleration, self._method.networks()
        compiled = acceleration.on_cuda and steps >= COMPILE_FROM_STEPS
        batches = _Batches(samples or self.train, batch_size, unpaired, (self.seed, self._loops))
        replayable = acceleration.graphs and is_replayable(self._method)
        if acceleration.graphs and not replayable:
            acceleration.notify("It is not declared `replayable`, so its step is not a CUDA graph.")
        if (acceleration.on_gpu or acceleration.half) and steps:
            begin = partial(self._begin_step, batches, steps)
            modules = [self._method, *keep]
            self._prove(
                Rehearsal(step, begin, steps, networks, modules, self._optimisers, acceleration),
                compiled,
                replayable,
            )
        acceleration.prepare(networks, compiled)
        self._precisions.add(acceleration.precision if networks else "float32")
        loop = _Loop(self, step, steps, batches, keep, validate, replayable)
        loop.run()
        self._varied |= loop.python.changed_names
        self._acceleration.release(self._method.eval().networks())
        seed_everything(self.device, self.seed, self._loops, "after")
        self.seconds_in_loops += time.perf_counter() - started

    def history(self) -> History:
        """The steps taken, the seconds spent and the curves so far."""
        self._acceleration.synchronize()
        now, compiling = time.perf_counter(), self._acceleration.compile_seconds
        self._history.seconds += max(now - self._clock - compiling, 0)
        self._history.compile_seconds += compiling
        self._clock, self._acceleration.compile_seconds = now, 0.0
        return self._history

    @property
    def _precision(self) -> str:
        """That of the networks in the loops so far."""
        return " and ".join(sorted(self._precisions)) or "float32"

    def _prove(self, rehearsal: Rehearsal, compiled: bool, replayable: bool) -> None:
        """Settle which parts of the acceleration this loop uses. A resumed one keeps its own."""
        acceleration = self._acceleration
        earlier = self._checkpoints.earlier(self._loops)
        if parts := sorted(set(earlier.get("given_up", ())) - acceleration.given_up):
            acceleration.give_up(parts, "It goes on as its training began")
        # Steps that write files are never taken again, not even on another GPU.
        if earlier and (earlier["gpu"] == acceleration.gpu_model or earlier["opening"]["wrote"]):
            return
        if rehearsal.networks:
            acceleration.keep_detail_of(examples_of(self.train._pairs.speckle))
        with acceleration.outside_peak_memory():
            acceleration.timed_as_compilation(partial(rehearsal.settle, compiled, replayable))

    def _begin_step(self, batches: "_Batches", steps: int, index: int) -> Batch:
        # Seeded by its number, a step is the same whether or not the run was interrupted.
        seed_everything(self.device, self.seed, self._loops, index)
        for optimiser in self._optimisers:
            optimiser.set_progress(index / steps)
        return batches[index]

    def _require_aids_used(self) -> None:
        """After `fit`: a row must not be named after an aid that did nothing."""
        aids, scores = self._aids, self._history.validation_psnr
        if (aids.cosine or aids.warmup) and not (self._optimisers and self._loops):
            raise MethodError("cosine and warmup need `training.optimiser` and `training.loop`.")
        if aids.ema and not self._loops:
            raise MethodError("ema needs a `fit` that calls `training.loop`.")
        if aids.follow_validation and all(score is None for score in scores):
            cause = "its images were never finite" if scores else self._why_not_validated
            raise MethodError(f"keep_best and patience need a validation score, but {cause}.")


class _Batches:
    """Each epoch shows every pair once. A batch depends on its number alone."""

    def __init__(self, samples: Samples, size: int, unpaired: bool, seed: tuple[int, int]) -> None:
        self._samples, self._unpaired, self._seed = samples, unpaired, seed
        self.plan = [len(samples), size, unpaired]
        self.size, self.clips = size, isinstance(samples, Clips)
        self.frames = size * samples.labels["object"][0].size

    def __getitem__(self, index: int) -> Batch:
        batch = self._draw(index, "pairs")
        return (
            Batch(batch.speckle, self._draw(index, "targets").target) if self._unpaired else batch
        )

    def _draw(self, index: int, stream: str) -> Batch:
        seed, count = derive_seed(*self._seed, stream), len(self._samples)
        epochs, places = np.divmod(np.arange(index * self.size, (index + 1) * self.size), count)
        chosen = [_shuffled(seed, e, count)[p] for e, p in zip(epochs, places, strict=True)]
        return self._samples.take(np.array(chosen))


class _Loop:
    """One call of `Training.loop`."""

    def __init__(
        self,
        training: Training,
        step: Step,
        steps: int,
        batches: _Batches,
        keep: Sequence[nn.Module],
        validate: bool,
        replayable: bool,
    ) -> None:
        self._training, self._step, self._steps, self._batches = training, step, steps, batches
        self._checkpoints, self._optimisers = training._checkpoints, training._optimisers
        self._selection = Selection(training._method, training._aids if validate else Aids())
        self._parts: list[Any] = [training._method, *self._optimisers, *keep, self._selection]
        optimised = (parameter for made in self._optimisers for parameter in made.parameters)
        self.python = PythonState(step, [training._method, *keep], optimised)
        self._run_step = graphed(self._losses, training._acceleration, replayable)
        self._window, self._done = LossWindow(), 0
        self._names: list[str] = []
        self._predicting_has_effects = False
        self._validation = self._plan_validation() if validate else ValidationPlan()

    def run(self) -> None:
        before = self._training._history.steps
        self._take_all_steps()
        if self._done < self._steps:
            self._training._acceleration.notify(
                f"It stopped early, after {self._done:,} of {self._steps:,} steps."
            )
        if (best := self._selection.adopt()) is not None:
            self._training._history.best_step = before + best

    @property
    def _is_over(self) -> bool:
        return self._done == self._steps or self._selection.out_of_patience

    @property
    def _next_may_be_last(self) -> bool:
        """A finished loop's checkpoint must be from just before its last step."""
        may_stop = self._done + 1 in self._validation.steps and self._selection.has_one_chance_left
        return may_stop or self._done + 1 == self._steps

    def _take_all_steps(self) -> None:
        training, opening = self._training, self._opening()
        if not any(self._checkpoints.agreeing(training._loops, opening)):
            written = _bytes_written()
            while self._done < min(OPENING_STEPS, self._steps):
                self._take_step()
            wrote = _bytes_written() - written > LONGEST_PRINT
            opening = replace(opening, after=self._sketch(), wrote=wrote)
        self.python.settle()
        if self._done == self._steps:
            return
        in_python = self.python.changed_names or opening.after is None
        if in_python and isinstance(self._run_step, Graphed):
            training._acceleration.notify("Its step keeps state in Python, so no graph is used.")
            self._run_step = graphed(self._losses, training._acceleration, traceable=False)
        if checkpoint := self._checkpoints.find(training._loops, opening):
            opening = self._skip_to(checkpoint, opening)
        pace = Pacer(training._monitor, "training", self._steps)
        while not self._is_over:
            if not (pace.is_save_due(self._done) or self._next_may_be_last):
                self._take_step(shown=True)
                continue
            tensors, metadata = self._snapshot()
            self._take_step(shown=True)
            training.history()
            with pace.saving():
                self._checkpoints.save(opening, tensors, metadata | {"next": self._sketch()})
            training._clock = time.perf_counter()

    def _take_step(self, shown: bool = False) -> None:
        training = self._training
        batch = training._begin_step(self._batches, self._steps, self._done)
        losses = self._run_step(*batch)[0].clone()
        self._window.rows.append((self._names, losses))
        self._done += 1
        training._history.steps += 1
        self._selection.average.update(self._done)
        if validates := self._done in self._validation.steps:
            self._validate()
        if plots := self._done % math.ceil(self._steps / CURVE_POINTS) == 0 or self._is_over:
            self._window.add_point_to(training._history)
        if shown and (validates or plots):
            training._monitor.status(training._history.latest())

    def _plan_validation(self) -> ValidationPlan:
        """The plan is empty if the method cannot predict yet."""
        training, deciding = self._training, self._training._aids.follow_validation
        if training._validator is None or not self._steps:
            return ValidationPlan()
        started = time.perf_counter()
        try:
            with self.python.undoing() as changed:
                cost = training._validator.cost(training._method.state_dict())
        except Exception as error:
            if deciding and isinstance(error, torch.OutOfMemoryError):
                raise
            training._why_not_validated = f"it cannot predict ({describe(error).rstrip('.')})"
            return ValidationPlan()
        self._predicting_has_effects = bool(changed)
        training._history.validation_seconds += time.perf_counter() - started
        return ValidationPlan.of(self._steps, self._batches.frames, cost, deciding)

    def _validate(self) -> None:
        """Every step is seeded anew, so the random numbers that this draws disturb nothing."""
        training, batches = self._training, self._batches
        assert training._validator
        training._acceleration.synchronize()
        started, weights = time.perf_counter(), self._selection.weights
        try:
            with self.python.undoing() if self._predicting_has_effects else nullcontext():
                score, frames = training._validator.score(
                    weights, self._validation.frames, batches.size, batches.clips
                )
        except Exception:
            # A curve is not worth a training, but a choice of weights must not hang on a mishap.
            if training._aids.follow_validation:
                raise
            score, frames = None, 0
        training._history.add_validation(score, frames, time.perf_counter() - started)
        self._selection.observe(score, self._done)

    def _losses(self, speckle: Tensor, target: Tensor) -> list[Tensor]:
        losses = self._step(Batch(speckle, target))
        values = stacked(losses, speckle)
        self._names = list(losses)
        return [values]

    def _opening(self) -> Opening:
        words, numbers = self.python.settings(self._training._varied)
        rates = [optimiser.plan(self._steps) for optimiser in self._optimisers]
        plan = digest([self._steps, self._batches.plan, rates, words])
        return Opening(plan, sketch(numbers), digest(self.python.environment()), self._sketch())

    def _snapshot(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        history = asdict(self._training.history())
        nodes, python_tensors, unsaved = self.python.snapshot()
        if unsaved and self._done + 1 < self._steps:
            self._training._acceleration.notify(
                f"A checkpoint cannot hold {', '.join(unsaved)}, so an interrupted training starts "
                "again. Keep the step's state in numbers, lists, dicts or tensors."
            )
        tensors = self._tensors() | {f"python/{name}": t for name, t in python_tensors.items()}
        metadata = {"done": self._done, "window": self._window.listed(), "history": history}
        acceleration = self._training._acceleration
        metadata |= {"given_up": sorted(acceleration.given_up), "gpu": acceleration.gpu_model}
        snapshot = plain_copies(tensors), metadata | {"python": nodes, "unsaved": unsaved}
        self._training._clock = time.perf_counter()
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
        self._training._history = History(**metadata["history"])
        self._training._clock = time.perf_counter()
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


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> NDArray[Any]:
    return np.random.default_rng([seed, epoch]).permutation(count)
