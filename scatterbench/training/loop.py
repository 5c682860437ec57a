"""What a method trains with: its data, its optimisers and the one training loop."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from torch import nn

from scatterbench.errors import MethodError
from scatterbench.progress import Monitor
from scatterbench.training.acceleration import RESIDENT_DATA, Acceleration
from scatterbench.training.adapting.channels import EachChannel
from scatterbench.training.aids.settings import Aids
from scatterbench.training.aids.validating import Validator
from scatterbench.training.graphs import is_replayable
from scatterbench.training.method import BaseMethod
from scatterbench.training.optimiser import Optimiser, Schedule, constant
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.samples import Samples, Step, examples_of
from scatterbench.training.seeding import seed_everything
from scatterbench.training.stepping.batches import Batches
from scatterbench.training.stepping.history import History
from scatterbench.training.stepping.rehearsal import Rehearsal
from scatterbench.training.stepping.state import FitState
from scatterbench.training.stepping.steps import Loop

# Compiling takes about two minutes, which a shorter run does not win back.
COMPILE_FROM_STEPS = 10_000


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
        self.device, self._seed_was_read, self.seconds_in_loops = acceleration.device, False, 0.0
        aids = aids or Aids()
        self.chooses_weights = aids.keep_best or aids.ema > 0
        self._precisions: set[str] = set()
        on_device = RESIDENT_DATA not in acceleration.given_up
        acceleration.resident_bytes = sum(s._settle(on_device) for s in set(samples.values()))
        acceleration.reset_peak_memory()
        self._fit = FitState(method, seed, acceleration, checkpoints, monitor, aids, validator)

    @property
    def seed(self) -> int:
        """The training seed. The global random generators are already seeded from it."""
        self._seed_was_read = True
        return self._fit.seed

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
            betas: Adam's decay rates for the mean of the gradient and of its square. The
                option `beta2` replaces the second.
            weight_decay: AdamW's decoupled decay. With 0 this is plain Adam.
            schedule: Maps the share of the loop that is done, in [0, 1), to a factor on the rate,
                as `linear_decay` does. By default the rate is constant. The option `cosine`
                replaces it (docs/training.md).
        """
        aids, acceleration = self._fit.aids, self._fit.acceleration
        betas = (betas[0], aids.beta2 or betas[1])
        falling = aids.cosine_schedule if aids.cosine else schedule

        def factor(done: float) -> float:
            return aids.warmth(done) * falling(done)

        made = Optimiser(parameters, learning_rate, betas, weight_decay, factor, acceleration)
        self._fit.optimisers.append(made)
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
        started, fit, acceleration = time.perf_counter(), self._fit, self._fit.acceleration
        fit.loops += 1
        fit.method.train()
        networks = fit.method.networks()
        compiled = acceleration.on_cuda and steps >= COMPILE_FROM_STEPS
        batches = Batches(samples or self.train, batch_size, unpaired, (self.seed, fit.loops))
        replayable = acceleration.graphs and is_replayable(fit.method)
        if acceleration.graphs and not replayable:
            acceleration.notify("It is not declared `replayable`, so its step is not a CUDA graph.")
        if (acceleration.on_gpu or acceleration.half) and steps:
            begin, modules = partial(fit.begin_step, batches, steps), [fit.method, *keep]
            self._prove(
                Rehearsal(step, begin, steps, networks, modules, fit.optimisers, acceleration),
                compiled,
                replayable,
            )
        acceleration.prepare(networks, compiled)
        self._precisions.add(acceleration.precision if networks else "float32")
        loop = Loop(fit, step, steps, batches, keep, validate, replayable)
        loop.run()
        fit.varied |= loop.python.changed_names
        acceleration.release(fit.method.eval().networks())
        seed_everything(self.device, self.seed, fit.loops, "after")
        self.seconds_in_loops += time.perf_counter() - started

    def history(self) -> History:
        """The steps taken, the seconds spent and the curves so far."""
        return self._fit.count_time()

    @property
    def _precision(self) -> str:
        """That of the networks in the loops so far."""
        return " and ".join(sorted(self._precisions)) or "float32"

    def _prove(self, rehearsal: Rehearsal, compiled: bool, replayable: bool) -> None:
        """Settle which parts of the acceleration this loop uses. A resumed one keeps its own."""
        acceleration = self._fit.acceleration
        earlier = self._fit.checkpoints.earlier(self._fit.loops)
        if parts := sorted(set(earlier.get("given_up", ())) - acceleration.given_up):
            acceleration.give_up(parts, "It goes on as its training began")
        # Steps that write files are never taken again, not even on another GPU.
        if earlier and (earlier["gpu"] == acceleration.gpu_model or earlier["opening"]["wrote"]):
            return
        if rehearsal.networks:
            acceleration.keep_detail_of(examples_of(self.train._pairs.speckle))
        with acceleration.outside_peak_memory():
            acceleration.timed_as_compilation(partial(rehearsal.settle, compiled, replayable))

    def _require_aids_used(self) -> None:
        """After `fit`: a row must not be named after an aid that did nothing."""
        fit, aids, scores = self._fit, self._fit.aids, self._fit.history.validation_psnr
        if (aids.cosine or aids.warmup or aids.beta2) and not (fit.optimisers and fit.loops):
            raise MethodError(
                "cosine, warmup and beta2 need `training.optimiser` and `training.loop`."
            )
        if aids.ema and not fit.loops:
            raise MethodError("ema needs a `fit` that calls `training.loop`.")
        if aids.follow_validation and all(score is None for score in scores):
            cause = "its images were never finite" if scores else fit.why_not_validated
            raise MethodError(f"keep_best and patience need a validation score, but {cause}.")
