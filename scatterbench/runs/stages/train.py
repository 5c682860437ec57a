"""The training stage: `fit` runs, and its weights turn out to be cached ones or are stored."""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from torch.nn.parameter import is_lazy

from scatterbench.cache import CacheEntry, Metadata, locked
from scatterbench.errors import Outdated
from scatterbench.files import disguised
from scatterbench.plugin.options import Value, preset_values
from scatterbench.plugin.specs import EACH_CHANNEL
from scatterbench.prediction.inspection import convolutions, intensity_of
from scatterbench.prediction.predictor import Predictor
from scatterbench.prediction.soundness import Probe
from scatterbench.prediction.validation import TwinValidator
from scatterbench.protocol.result import TrainingRecord
from scatterbench.runs.job import WEIGHTS_FILE, Fitted, Job, Mismatch
from scatterbench.runs.stages import keys
from scatterbench.runs.stages.context import StageContext
from scatterbench.runs.stages.snapshot import Snapshot
from scatterbench.runs.stages.start import load_start
from scatterbench.runs.stages.threads import as_trained
from scatterbench.training.acceleration import HALF, Acceleration, cpu_has_bfloat16
from scatterbench.training.adapting.channels import EachChannel
from scatterbench.training.aids.settings import Aids
from scatterbench.training.loop import Training
from scatterbench.training.method import BaseMethod, StreamMethod
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.replay.sketches import (
    Sketch,
    difference,
    rounding,
    sketch,
    trained_alike,
)
from scatterbench.training.samples import Clips, Samples, to_tensor
from scatterbench.training.seeding import has_drawn, preserving_generators
from scatterbench.training.weights import save_weights

# From this many multiply-adds a value, bfloat16 is faster on a CPU (docs/performance.md).
WIDE = 200


def train(
    context: StageContext, excluded: Collection[Path], only: CacheEntry | None = None
) -> Fitted | Mismatch:
    """After a `Mismatch`, call it again in a new process, with those checkpoints `excluded`.

    With `only`, nothing is trained: the answer is whether the code still leads to those weights.
    """
    job, trainings = context.job, keys.trainings(context.job)
    with locked(trainings.in_progress, context.monitor.wait):
        finished = [only] if only else trainings.finished()
        if finished and job.trusts_cache:
            return Fitted.of(finished[0])
        finished = [entry for entry in finished if as_trained(job, entry).device == job.device]
        context.monitor.progress("checking its cached training" if finished else "training", 0, 0)
        snapshot = Snapshot(job.method.source)

        def fit() -> tuple[BaseMethod, Training, Checkpoints]:
            checkpoints = Checkpoints(
                trainings.in_progress,
                [entry.path for entry in finished],
                excluded,
                context.cpu,
                trusted=job.method.spec.self_contained,
                check_only=only is not None,
            )
            try:
                return *_fit(context, checkpoints), checkpoints
            except Exception as error:
                # Skipped steps may have been meant to leave something behind, such as a file.
                missed = checkpoints.skipped if isinstance(error, FileNotFoundError) else []
                if skipped := [*checkpoints.relied_on, *missed]:
                    raise Outdated(skipped, type(error).__name__) from error
                raise

        try:
            method, training, checkpoints = context.acceleration.fitting(fit)
            record, state = _record(context, method, training), sketch(method.state_dict())
            weights = _confirmed(finished, state, checkpoints)
        except Outdated as outdated:
            return Mismatch(outdated.checkpoints, outdated.observed)
        if weights is None:
            metadata = {
                "training": record.model_dump(),
                "state": state,
                "cpu": context.cpu,
                "seconds_outside_loops": context.seconds - training.seconds_in_loops,
            }
            return _store(context, method, metadata, checkpoints, snapshot)
        weights.mark_used()
        _tidy(checkpoints)
        return Fitted(weights, job.method.options, _output(context, method))


def _fit(context: StageContext, checkpoints: Checkpoints) -> tuple[BaseMethod, Training]:
    method = context.new_method()
    load_start(context, method)
    if _is_wide(context, method):
        context.acceleration.half_on_cpu = True
        if not cpu_has_bfloat16():
            # Checkpoints record this, so that the training stays in float32 on any other CPU.
            context.acceleration.given_up |= {HALF}
    samples = {
        name: (Clips if name.endswith("_clips") else Samples)(split.pairs(), context.device)
        for name, split in context.job.training_data.items()
    }
    seed, acceleration = context.job.seed, context.acceleration
    chosen: Mapping[str, Any] = context.job.method.aids
    aids, validator = Aids(**chosen), _validator(context)
    training = Training(
        method, samples, seed, acceleration, checkpoints, context.monitor, aids, validator
    )
    method.fit(training)
    training._require_aids_used()
    return method, training


def _is_wide(context: StageContext, method: BaseMethod) -> bool:
    """Whether bfloat16 would pay on a CPU. A count decides, since a clock would not repeat."""
    job, layers = context.job, convolutions(method.networks())
    if not (context.cpu and job.settings.accelerate) or job.settings.preset == "smoke":
        return False
    if "train_steps" not in job.method.options:
        return False
    if all(layer.weight[0].numel() < WIDE for layer in layers if not is_lazy(layer.weight)):
        return False
    plain, frame = Acceleration(context.device, False), job.suite.training["val"].pairs().speckle
    # On a twin, which may change as it predicts. One that cannot predict yet stays in float32.
    with preserving_generators(), suppress(Exception):
        twin = context.new_method(_usual_options(job))
        call = partial(Predictor, twin, to_tensor(frame[:1]), plain, job.seed)
        return (intensity_of(twin.networks(), call) or 0) >= WIDE
    return False


def _usual_options(job: Job) -> dict[str, Value]:
    """Other options share the weights and their curve, which must not depend on who came first."""
    usual = preset_values(job.method.spec.options, job.settings.preset)
    return {**job.method.options, **usual, **job.method.training_options}


def _validator(context: StageContext) -> TwinValidator:
    job, data = context.job, context.job.training_data
    clips = data["val_clips"].pairs() if "val_clips" in data else None
    return TwinValidator(
        lambda: context.new_method(_usual_options(job)),
        data["val"].pairs(),
        clips,
        context.acceleration,
        job.seed,
    )


def _record(context: StageContext, method: BaseMethod, training: Training) -> TrainingRecord:
    return TrainingRecord(
        **asdict(training.history()),
        parameters=sum(parameter.numel() for parameter in method.parameters()),
        peak_memory_mb=context.acceleration.peak_memory_mb,
        random=training._seed_was_read
        or bool(getattr(method, "noise_shape", ()))
        or has_drawn(context.device, context.job.seed, "initialisation"),
        precision=training._precision,
        hardware=context.job.device.hardware,
    )


def _confirmed(
    finished: Sequence[CacheEntry], state: Sketch, checkpoints: Checkpoints
) -> CacheEntry | None:
    """The cached weights that `fit` has just arrived at. Without any, it must have made its own."""
    for entry in finished:
        tolerance = rounding(checkpoints.cpu, entry.metadata["cpu"])
        if checkpoints.relied_on:
            replayed = any(path.parent == entry.path for path in checkpoints.relied_on)
            if replayed and trained_alike(entry.metadata["state"], state, tolerance):
                return entry
        elif difference(entry.metadata["state"], state) <= tolerance:
            return entry
    if checkpoints.relied_on or checkpoints.check_only:
        raise Outdated(checkpoints.relied_on, state)
    return None


def _store(
    context: StageContext,
    method: BaseMethod,
    metadata: Mapping[str, object],
    checkpoints: Checkpoints,
    snapshot: Snapshot,
) -> Fitted:
    choice = context.job.method
    target = choice.spec.target.replace(os.sep, "/")
    texts = [value for value in choice.options.values() if isinstance(value, str)]

    def build(folder: Path) -> Metadata:
        save_weights(folder / WEIGHTS_FILE, method)
        snapshot.write(folder)
        for checkpoint in () if choice.spec.self_contained else checkpoints.used:
            shutil.copyfile(checkpoint, folder / checkpoint.name)
        return {
            **metadata,
            "target": target.removeprefix(f"{choice.source.root.as_posix()}/"),
            "paths": {disguised(text): text for text in texts},
            "uses": ["history"] * isinstance(method, StreamMethod)
            + [EACH_CHANNEL] * isinstance(method, EachChannel),
            "options": choice.options,
            "output": _output(context, method),
        }

    weights = context.obtain(keys.trainings(context.job).free_slot(), build)
    _tidy(checkpoints)
    return Fitted.of(weights)


def _output(context: StageContext, method: BaseMethod) -> Sketch | None:
    """None if it cannot predict: the weights are stored all the same, and the checks say why."""
    frames = context.job.suite.training["val"].pairs().speckle
    with suppress(Exception):
        return Probe(method, frames, context.device, context.job.seed).output
    return None


def _tidy(checkpoints: Checkpoints) -> None:
    """Other checkpoints in the folder are of other behaviours, which may yet be resumed."""
    for path in (*checkpoints.used, *checkpoints.excluded):
        if path.parent == checkpoints.folder:
            path.unlink(missing_ok=True)
    with suppress(OSError):
        checkpoints.folder.rmdir()
