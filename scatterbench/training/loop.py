"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from scatterbench.errors import MethodError
from scatterbench.files import derive_seed
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.checkpoint import Stateful, restore_checkpoint, save_checkpoint
from scatterbench.training.graphs import graphed
from scatterbench.training.method import BaseMethod
from scatterbench.training.optimiser import Optimiser, Schedule, constant
from scatterbench.training.pacing import Monitor, Pacer
from scatterbench.training.samples import Batch, Samples
from scatterbench.training.seeding import seed_everything

CURVE_POINTS = 100
# Compiling takes about two minutes, which a shorter run does not win back.
COMPILE_FROM_STEPS = 10_000

Step = Callable[[Batch], Mapping[str, Tensor]]


@dataclass
class History:
    """What training has cost and how its losses fell, across interruptions."""

    steps: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    loss_steps: list[int] = field(default_factory=list)
    losses: dict[str, list[float | None]] = field(default_factory=dict)

    def add_point(self, means: Mapping[str, float]) -> None:
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise MethodError(f"Training diverged: {name} was {mean} by step {self.steps}.")
            self.losses.setdefault(name, [None] * len(self.loss_steps))
        for name, curve in self.losses.items():
            curve.append(float(f"{means[name]:.5g}") if name in means else None)
        self.loss_steps.append(self.steps)


class Training:
    """What `fit` is given: the data, optimisers and the loop. It holds no test data.

    `train_clips` and `val_clips` are there for a method that declares "clips", on a suite that
    has them.
    """

    def __init__(
        self,
        method: BaseMethod,
        samples: Mapping[str, Samples],
        seed: int,
        acceleration: Acceleration,
        folder: Path,
        monitor: Monitor,
    ) -> None:
        self.train, self.val = samples["train"], samples["val"]
        self.train_clips, self.val_clips = samples.get("train_clips"), samples.get("val_clips")
        self.seed, self.device = seed, acceleration.device
        self._method, self._acceleration = method, acceleration
        self._folder, self._monitor = folder, monitor
        self._optimisers: list[Optimiser] = []
        self._loops = 0
        self._history = History()
        self._clock = time.perf_counter()

    def optimiser(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: float,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        schedule: Schedule = constant,
    ) -> Optimiser:
        """An AdamW that the loop schedules and checkpoints."""
        made = Optimiser(
            parameters, learning_rate, betas, weight_decay, schedule, self._acceleration
        )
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
    ) -> None:
        """Call `step` with `steps` shuffled batches. It returns named losses, for the curve.

        On CUDA the step is replayed as a graph, so whatever changes from step to step must be a
        tensor. The method and its optimisers are checkpointed; pass other such state in `keep`.
        With `unpaired`, targets are drawn independently of the speckle.
        """
        self._loops += 1
        self._method.train()
        self._acceleration.prepare(self._method.networks(), compiled=self._compiles(steps))
        parts: list[Stateful] = [self._method, *self._optimisers, *keep]
        path = self._folder / f".checkpoint-{self._loops}"
        window = _Window(step)
        first = 0
        if saved := restore_checkpoint(path, parts):
            first, window.names, window.rows = saved["done"], saved["names"], saved["window"]
            self._history, self._clock = History(**saved["history"]), time.perf_counter()

        def save(done: int) -> None:
            progress = {"done": done, "names": window.names, "window": window.listed()}
            save_checkpoint(path, parts, {**progress, "history": asdict(self.history())})
            self._clock = time.perf_counter()

        pace = Pacer(self._monitor, "training", steps, save)
        run_step = graphed(window.step, self._acceleration)
        for index in range(first, steps):
            # Seeded by its number, a step is the same whether or not the run was interrupted.
            seed_everything(self.device, self.seed, self._loops, index)
            for optimiser in self._optimisers:
                optimiser.set_progress(index / steps)
            batch = self._batch(samples or self.train, index, batch_size, unpaired)
            window.rows.append(run_step(*batch)[0].clone())
            self._history.steps += 1
            if (index + 1) % math.ceil(steps / CURVE_POINTS) == 0 or index + 1 == steps:
                self._history.add_point(window.drain())
            pace(index + 1)
        save(steps)
        self._acceleration.release(self._method.eval().networks())
        seed_everything(self.device, self.seed, self._loops, "after")

    def history(self) -> History:
        """The record so far."""
        self._acceleration.synchronize()
        now, compiling = time.perf_counter(), self._acceleration.compile_seconds
        self._history.seconds += max(now - self._clock - compiling, 0)
        self._history.compile_seconds += compiling
        self._clock, self._acceleration.compile_seconds = now, 0.0
        return self._history

    def _compiles(self, steps: int) -> bool:
        return self._acceleration.graphs and steps >= COMPILE_FROM_STEPS

    def _batch(self, samples: Samples, index: int, size: int, unpaired: bool) -> Batch:
        def draw(stream: str) -> Batch:
            seed = derive_seed(self.seed, self._loops, stream)
            epochs, places = np.divmod(np.arange(index * size, (index + 1) * size), len(samples))
            chosen = [
                _shuffled(seed, e, len(samples))[p] for e, p in zip(epochs, places, strict=True)
            ]
            return samples.take(np.array(chosen))

        batch = draw("pairs")
        return Batch(batch.speckle, draw("targets").target) if unpaired else batch


class _Window:
    """The losses since the last point of the curve. They stay on the device until then."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self.names: list[str] = []
        self.rows: list[Any] = []

    def step(self, speckle: Tensor, target: Tensor) -> list[Tensor]:
        losses = self._step(Batch(speckle, target))
        if not isinstance(losses, Mapping) or not losses:
            raise MethodError('A training step must return its losses, as in {"loss": loss}.')
        self.names = list(losses)
        return [torch.stack([loss.detach().float() for loss in losses.values()])]

    def listed(self) -> list[list[float]]:
        return [row.tolist() if isinstance(row, Tensor) else row for row in self.rows]

    def drain(self) -> dict[str, float]:
        means = np.mean(self.listed(), axis=0).tolist()
        self.rows = []
        return dict(zip(self.names, means, strict=True))


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> NDArray[Any]:
    return np.random.default_rng([seed, epoch]).permutation(count)
