"""How well `quick` runs use an idle CPU. Name the measurements to take, or none for all."""

import subprocess
import sys
import time
from functools import partial
from statistics import fmean
from typing import Any

import click
from commands import run, scratch

import scatterbench as sb

# Runs a method with some seeds and further flags. Gives the seconds, and the runs.
Timed = partial[tuple[float, list[dict[str, Any]]]]


def timed(
    steps: int | None, suite: str, method: str, seeds: range, *flags: str
) -> tuple[float, list[dict[str, Any]]]:
    selector = f"{method}[train_steps={steps}]" if steps else method
    words = ["--method", selector, "--suite", suite, "--preset", "quick", "--device", "cpu"]
    began = time.perf_counter()
    runs = run(*words, *(f"--seed={seed}" for seed in seeds), *flags)
    return time.perf_counter() - began, runs


def psnr(runs: list[dict[str, Any]]) -> float:
    sets = (sb.load_result(one["path"]).sets for one in runs)
    return fmean(next(iter(scored.values())).summary["psnr"].mean for scored in sets)


def demo(timed: Timed, method: str) -> str:
    seconds, _ = timed("dynaflownet", range(1))
    mean = psnr(timed("dynaflownet", range(3))[1])
    return f"{seconds:.0f} s from an empty cache; {mean:.2f} dB over three seeds"


def glimpse(timed: Timed, method: str) -> str:
    _, runs = timed("glimpse", range(1))
    return f"{runs[0]['train_seconds']:.0f} s of training, to {psnr(runs):.2f} dB"


def four(timed: Timed, method: str) -> str:
    run("--method", "black", "--suite", timed.args[1], "--preset", "quick", "--device", "cpu")
    in_turns, _ = timed(method, range(4), "--jobs", "1")
    together, _ = timed(method, range(4, 8))
    return (
        f"{in_turns:.0f} s with --jobs 1, {together:.0f} s by default: {in_turns / together:.2f}×"
    )


def busy(timed: Timed, method: str) -> str:
    def training(seed: int, *flags: str) -> float:
        return timed(method, range(seed, seed + 1), *flags)[1][0]["train_seconds"]

    idle = training(0)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            usual, stubborn = training(1), training(2, "--jobs", "1")
        finally:
            neighbour.kill()
    return (
        f"{idle:.1f} s of training when idle. Beside one busy core {usual / idle:.2f}× that, "
        f"and {stubborn / idle:.2f}× with --jobs 1"
    )


MEASUREMENTS = {measure.__name__: measure for measure in (demo, glimpse, four, busy)}


@click.command(help=f"{__doc__} For batches, run acceleration.py.")
@click.argument("names", nargs=-1, type=click.Choice(list(MEASUREMENTS)))
@click.option("--steps", type=int, help="Shorten every training to this many steps.")
@click.option("--method", default="dynaflownet", help="For `four` and `busy`.")
@click.option("--suite", default="generalization")
def main(names: tuple[str, ...], steps: int | None, method: str, suite: str) -> None:
    for name in names or MEASUREMENTS:
        with scratch():
            print(f"{name}: {MEASUREMENTS[name](partial(timed, steps, suite), method)}", flush=True)


if __name__ == "__main__":
    main()
