"""Each network's training step and inference, beside plain eager float32 in the same run."""

import math
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import click
import numpy as np
import torch

import scatterbench as sb
from scatterbench.data.catalog import load_registry
from scatterbench.plugin.source import source_of
from scatterbench.prediction.predictor import Predictor
from scatterbench.prediction.stopwatch import warmed_up
from scatterbench.progress import Monitor
from scatterbench.protocol.timing import sample_calls
from scatterbench.runs.plan.methods import choose_methods
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.loading import factory, load_target
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.samples import Clips, to_tensor

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import plain_dynaflownet

# Method, preset, frame size and training steps.
Case = tuple[str, str, tuple[int, int], int]

NETWORKS = ("glimpse[path=local]", "glimpse[path=dense]", "pix2pix", "cyclegan", "bbdm", "unet")
CASES: list[Case] = [
    ("dynaflownet", "quick", (64, 64), 40),
    ("dynaflownet[steps=1]", "paper", (64, 64), 4),
    *((name, "quick", (64, 64), 30) for name in NETWORKS),
    ("glimpse-stream[path=local,clip_steps=12]", "quick", (64, 64), 1),
    ("dynaflownet[steps=1]", "quick", (120, 168), 8),
    ("glimpse[path=local]", "quick", (120, 168), 10),
]
BATCH, CLIP_FRAMES, SECONDS = 16, 8, 1.0
FIGURES = ("Training step", "Batch 1", f"Batch {BATCH}, a frame")


def measure(case: Case, device: str, accelerated: bool) -> list[float]:
    """`FIGURES` in milliseconds. The frames are noise, since their content costs nothing."""
    selector, preset, size, steps = case
    [choice] = choose_methods([selector], load_registry(), preset, source_of, Monitor())
    options = {**choice.options, "train_steps": steps}
    method = factory(load_target(choice.spec.target), options)(sb.Geometry(size, size)).to(device)
    if choice.spec.name == "dynaflownet" and not accelerated:
        method.network.forward = partial(plain_dynaflownet.velocity, method.network)
    acceleration = Acceleration(torch.device(device), accelerated, notify=print)
    # The plain network must outlast the release that ends a training loop.
    if not accelerated:
        acceleration.release = lambda networks: None

    frames = np.random.default_rng(0).random((2, 64, *size), np.float32)
    pairs = sb.Pairs(*frames, {"sequence": np.arange(64) // CLIP_FRAMES})
    samples = dict.fromkeys(("train", "val"), sb.Samples(pairs, acceleration.device))
    samples["train_clips"] = Clips(pairs, acceleration.device)
    ends: list[float] = []

    def note_the_time(stage: str, done: int, total: int) -> None:
        ends.append(training.history().seconds)

    with tempfile.TemporaryDirectory() as folder:
        training = sb.Training(
            method, samples, 0, acceleration, Checkpoints(Path(folder)), Monitor(note_the_time)
        )
        method.fit(training)
    figures = [1e3 * median(np.diff(ends))]
    predictor = Predictor(method, to_tensor(frames[0, :1]), acceleration, 0)
    for batch in (1, BATCH):
        call = warmed_up(predictor, frames[0], batch, SECONDS)
        figures.append(median(sample_calls(call, SECONDS, fewest=3)) / batch)
    return figures


def alone(case: Case, device: str, accelerated: bool) -> list[float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, case, device, accelerated).result()


def spell(milliseconds: float) -> str:
    return f"{milliseconds:,.{max(0, 2 - math.floor(math.log10(milliseconds)))}f}"


@click.command(help=__doc__)
@click.option("--method", "methods", multiple=True, help="In place of the usual cases.")
@click.option("--preset", default="quick")
@click.option("--steps", default=40, help="On CUDA, 10,000 or more brings in compilation.")
@click.option("--device", default="cpu")
def main(methods: tuple[str, ...], preset: str, steps: int, device: str) -> None:
    print("Milliseconds: plain → accelerated (ratio)\n")
    print(f"| Method | Preset | Frame | {' | '.join(FIGURES)} |\n{'|---' * 6}|")
    for case in [(method, preset, (64, 64), steps) for method in methods] or CASES:
        both = zip(alone(case, device, False), alone(case, device, True), strict=True)
        cells = " | ".join(f"{spell(a)} → {spell(b)} ({a / b:.1f}×)" for a, b in both)
        print(f"| `{case[0]}` | {case[1]} | {case[2][0]}×{case[2][1]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
