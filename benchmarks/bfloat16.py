"""Trains on mist-digits in float32 and in bfloat16, whether or not a run would choose it."""

import tempfile
from functools import partial
from pathlib import Path

import click
import torch

import scatterbench as sb
from scatterbench.data.catalog import load_registry
from scatterbench.plugin.source import source_of
from scatterbench.prediction.inspection import intensity_of
from scatterbench.prediction.predictor import Predictor
from scatterbench.prediction.validation import TwinValidator
from scatterbench.progress import Monitor
from scatterbench.runs.plan.methods import choose_methods
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.loading import factory, load_target, new_method
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.samples import to_tensor

CPU, SQUARE, FRAMES = torch.device("cpu"), sb.Geometry((64, 64), (64, 64)), 128


@click.command(help=__doc__)
@click.argument("selectors", nargs=-1, required=True)
@click.option("--preset", default="paper")
@click.option("--steps", default=200)
@click.option("--seed", default=0)
def main(selectors: tuple[str, ...], preset: str, steps: int, seed: int) -> None:
    pairs = {split: sb.load_dataset("mist-digits", split) for split in ("train", "val")}
    samples = {split: sb.Samples(pairs[split], CPU) for split in pairs}
    plain, frame = Acceleration(CPU, enabled=False), to_tensor(pairs["val"].speckle[:1])
    for choice in choose_methods(selectors, load_registry(), preset, source_of, Monitor()):
        build = factory(load_target(choice.spec.target), {**choice.options, "train_steps": steps})
        fresh = partial(new_method, build, SQUARE, CPU, seed)
        twin = fresh()
        intensity = intensity_of(twin.networks(), partial(Predictor, twin, frame, plain, 0)) or 0
        print(f"{choice.label}: {intensity:.0f} multiply-adds a value")
        for half in (False, True):
            method, acceleration = fresh(), Acceleration(CPU, notify=print, half_on_cpu=half)
            with tempfile.TemporaryDirectory() as folder:
                saved = Checkpoints(Path(folder))
                training = sb.Training(method, samples, seed, acceleration, saved, Monitor())
                method.fit(training)
            took, weights = training.history(), method.state_dict()
            validator = TwinValidator(fresh, pairs["val"], None, plain, seed)
            validator.cost(weights)
            psnr, _ = validator.score(weights, FRAMES, 16, clips=False)
            step = 1e3 * took.seconds / took.steps
            print(f"  {acceleration.precision}: {step:.0f} ms a step, {psnr:.2f} dB", flush=True)


if __name__ == "__main__":
    main()
