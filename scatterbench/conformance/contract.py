"""The conformance checks themselves. Each returns what is wrong, or None."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch

from scatterbench.conformance.made_up import first_pairs, in_colour, made_up_pairs
from scatterbench.data.library import StoredSplit
from scatterbench.data.pairs import Pairs
from scatterbench.errors import MethodError, NotApplicable
from scatterbench.prediction.soundness import Probe
from scatterbench.progress import Monitor
from scatterbench.runs.job import ChosenMethod
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.loading import Factory, factory, load_target
from scatterbench.training.loop import Training
from scatterbench.training.method import BaseMethod, Geometry
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.samples import Clips, Samples
from scatterbench.training.seeding import seed_everything
from scatterbench.training.tensor_files import load_tensors, save_tensors
from scatterbench.workers.serving import explain

CPU = torch.device("cpu")
USUAL, AWKWARD = Geometry((64, 64), (64, 64)), Geometry((44, 38), (21, 26))


class BriefTraining:
    """A method trained for a moment on a few pairs."""

    def __init__(self, build: Factory, pairs: Pairs, with_clips: bool) -> None:
        self.build, self.pairs, self.with_clips = build, pairs, with_clips
        self.geometry = Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration)
        self.method = self.train()
        self.probe = self.probe_of(self.method)
        self.output = self.probe.output

    def train(self) -> BaseMethod:
        seed_everything(CPU, "check")
        method = self.build(self.geometry)
        samples = dict.fromkeys(("train", "val"), Samples(self.pairs, CPU))
        if self.with_clips:
            samples |= dict.fromkeys(("train_clips", "val_clips"), Clips(self.pairs, CPU))
        with tempfile.TemporaryDirectory() as folder:
            plain, checkpoints = Acceleration(CPU, False), Checkpoints(Path(folder))
            method.fit(Training(method, samples, 0, plain, checkpoints, Monitor()))
        return method

    def probe_of(self, method: BaseMethod) -> Probe:
        return Probe(method, self.pairs.speckle, CPU, 0)


def finite_output(trial: BriefTraining) -> str | None:
    ordinary = trial.probe.frames
    extremes = torch.stack([torch.zeros_like(ordinary[0]), torch.ones_like(ordinary[0])])
    for frames, kind in ((ordinary, "Ordinary"), (extremes, "Black or white")):
        if not trial.probe.images(frames).isfinite().all():
            return f"{kind} frames give NaN or infinity."
    return None


def repeatable(trial: BriefTraining) -> str | None:
    if problem := trial.probe.does_not_repeat():
        return problem
    if not trial.probe.agree(trial.output, trial.probe_of(trial.train()).output):
        return "Training again with the same seed gives other images."
    return None


def saves_and_loads(trial: BriefTraining) -> str | None:
    seed_everything(CPU, "another start")
    fresh = trial.build(trial.geometry)
    with tempfile.TemporaryDirectory() as folder:
        save_tensors(Path(folder, "weights"), trial.method.state_dict(), {})
        fresh.load_state_dict(load_tensors(Path(folder, "weights"))[0])
    return trial.probe_of(fresh).differs_from(trial.output)


def inputs_untouched(trial: BriefTraining) -> str | None:
    given = trial.probe.frames.clone()
    trial.probe.predictor(given, range(len(given)))
    return None if given.equal(trial.probe.frames) else "The speckle is changed in place: clone it."


CHECKS: dict[str, Callable[[BriefTraining], str | None]] = {
    "finite output": finite_output,
    "repeatable": repeatable,
    "saves and loads": saves_and_loads,
    "independent of the batch": lambda trial: trial.probe.depends_on_batch(),
    "on the targets' scale": lambda trial: trial.probe.on_another_scale(trial.pairs),
    "inputs untouched": inputs_untouched,
}


def _has_matrix(pairs: Pairs) -> bool:
    return pairs.calibration is not None and pairs.calibration.psfs is None


def run_checks(
    monitor: Monitor, choice: ChosenMethod, split: StoredSplit | None
) -> dict[str, str | None]:
    """A worker's task. Without the right shapes on ordinary frames, nothing else is checked.

    The frames are those of `split`, or else made up in two geometries, and in colour for a method
    that declares it.
    """
    build = factory(load_target(choice.spec.target), choice.options, cache(monitor.note))
    with_clips, calibrated = ("clips" in choice.spec.uses, "medium" in choice.spec.uses)

    def train_on(candidates: Iterable[Pairs]) -> BriefTraining:
        """On the first pairs that it applies to."""
        for pairs in candidates:
            try:
                return BriefTraining(build, pairs, with_clips)
            except NotApplicable as error:
                reason = error
        raise NotApplicable(f"It does not apply to these frames: {reason}")

    try:
        given = [first_pairs(split.pairs(calibrated))] if split else None
        trial = train_on(given or made_up_pairs(USUAL, calibrated))
    except MethodError as error:
        return {"shapes": str(error)}
    problems: dict[str, str | None] = {"shapes": None}
    try:
        with suppress(NotApplicable):
            if split is None:
                train_on(made_up_pairs(AWKWARD, calibrated))
    except Exception as error:
        cause = explain(error, monitor)
        problems["shapes"] = f"with speckle {AWKWARD.speckle} and targets {AWKWARD.target}: {cause}"
    if split is None and trial.method.colour:
        usable = (p for p in made_up_pairs(USUAL, calibrated) if not _has_matrix(p))
        try:
            with suppress(NotApplicable):
                problems["colour"] = train_on(map(in_colour, usable)).probe.depends_on_batch()
        except Exception as error:
            problems["colour"] = str(explain(error, monitor))
    for name, check in CHECKS.items():
        try:
            problems[name] = check(trial)
        except Exception as error:
            problems[name] = str(explain(error, monitor))
    return problems
