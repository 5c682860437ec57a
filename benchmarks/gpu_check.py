"""All that needs a GPU: the CUDA tests, and each method accelerated against plain, with its speed.

It writes one report, with no paths in it, that can be sent to the maintainers.
"""

import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import click
import numpy as np

import scatterbench as sb
from scatterbench.cache import cache_root
from scatterbench.data.pairs import as_float
from scatterbench.errors import Stopped, describe
from scatterbench.machine import Device, environment, find_devices, passed_over
from scatterbench.plugin.options import Preset
from scatterbench.prediction.agreement import MOST_DECIBELS
from scatterbench.prediction.predictor import Predictor
from scatterbench.prediction.stopwatch import measure
from scatterbench.progress import Monitor
from scatterbench.protocol.metrics import psnr
from scatterbench.protocol.result import Timing
from scatterbench.runs.job import Job, Request, RunSettings
from scatterbench.runs.plan.planning import make_plan
from scatterbench.runs.stages.context import StageContext
from scatterbench.training import loop
from scatterbench.training.method import BaseMethod
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.samples import Clips, Samples, examples_of
from scatterbench.workers.processes import GRACE_SECONDS, in_worker

ROOT = Path(__file__).parents[1]
CUDA_TESTS = "tests/training/test_acceleration.py"
# A method is tried on the first of these that it applies to.
SUITES = ("generalization", "diffuser", "fiber", "bent-fiber-live")
# Compiling takes minutes, so only these are compiled, after all the others have had their turn.
COMPILED = ("glimpse[path=local]", "dynaflownet")
MOST = {"train_steps": 24, "clip_steps": 12, "steps": 10}
SCORED_FRAMES, TIMING_SECONDS = 32, 0.2
TESTS_SECONDS, METHOD_SECONDS = 100, 45
COLUMNS = ("Method", "Verdict", "PSNR", "Step, ms", "Batch 1, ms", "Frames/s", "Precision", "Notes")


def compare(monitor: Monitor, jobs: list[Job], compiled: bool) -> list[str]:
    """In a worker: a row's cells, but for its name and notes."""
    loop.COMPILE_FROM_STEPS = 0 if compiled else sys.maxsize
    for job in jobs[:-1]:
        try:
            return _compare(monitor, job, compiled)
        except sb.NotApplicable:
            continue
    return _compare(monitor, jobs[-1], compiled)


def _compare(monitor: Monitor, job: Job, compiled: bool) -> list[str]:
    def context(accelerate: bool) -> StageContext:
        settings = replace(job.settings, accelerate=accelerate)
        return StageContext(replace(job, settings=settings), monitor)

    _, plain_step, _ = _train(context(False))
    accelerated = context(True)
    trained, step, precision = accelerated.acceleration.fitting(lambda: _train(accelerated))
    figures = [_infer(context(accelerate), trained, compiled) for accelerate in (False, True)]
    (plain_score, plain), (score, fast) = figures
    return [
        # These frames are more than those that the fast path proved itself on.
        "agrees" if abs(score - plain_score) <= 2 * MOST_DECIBELS else "DIFFERS",
        f"{plain_score:.3f} → {score:.3f}",
        f"{plain_step:.3g} → {step:.3g}" if step else "",
        f"{plain.latency_ms.median:.3g} → {fast.latency_ms.median:.3g}",
        f"{plain.throughput_fps:,.0f} → {fast.throughput_fps:,.0f}",
        f"{precision}, {fast.precision}",
    ]


def _train(context: StageContext) -> tuple[BaseMethod, float, str]:
    """The trained method, the median milliseconds of its steps, and their precision."""
    method, ends = context.new_method(), list[float]()
    samples = {
        name: (Clips if name.endswith("_clips") else Samples)(split.pairs(), context.device)
        for name, split in context.job.training_data.items()
    }
    monitor = replace(context.monitor, progress=lambda *_: ends.append(training.history().seconds))
    with tempfile.TemporaryDirectory() as folder:
        checkpoints = Checkpoints(Path(folder))
        training = sb.Training(method, samples, 0, context.acceleration, checkpoints, monitor)
        method.fit(training)
    return method, 1e3 * median(np.diff(ends)) if ends[1:] else 0.0, training._precision


def _infer(context: StageContext, trained: BaseMethod, compiled: bool) -> tuple[float, Timing]:
    method, val = context.new_method(), context.job.suite.training["val"].pairs()
    method.load_state_dict(trained.state_dict())
    examples, targets = examples_of(val.speckle), examples_of(val.target)
    predictor = Predictor(method, examples, context.acceleration, 0, compiled, True, targets)
    timing = measure(predictor, val.speckle, TIMING_SECONDS)
    stills = predictor.groups(min(len(val), SCORED_FRAMES), [])
    scores = [
        psnr(image.clip(0, 1), target)
        for group in stills
        for numbers, images in predictor.reconstruct(val.speckle, group)
        for image, target in zip(images, as_float(val.target[numbers]), strict=True)
    ]
    return fmean(scores), timing


def jobs_of(selector: str, preset: Preset, device: Device) -> list[Job]:
    """The preset's network, for a few steps on the data of `smoke`."""
    [choice] = make_plan([selector], SUITES, preset, 0, Monitor()).methods
    few = {name: min(choice.options[name], MOST[name]) for name in MOST.keys() & choice.options}
    choice = replace(choice, options={**choice.options, **few})
    settings = RunSettings(preset, True, cache_root(), Path(), time.time(), False, False, False)
    suites = make_plan([selector], SUITES, "smoke", 0, Monitor()).prepare(Monitor())
    return [Request(choice, suite, 0, settings).on(device) for suite in suites]


def row(selector: str, preset: Preset, device: Device, compiled: bool, until: float) -> list[str]:
    notes: list[str] = []
    monitor = Monitor(note=notes.append, stopping=lambda: time.monotonic() > until)
    try:
        monitor.stop_if_asked()
        jobs = jobs_of(selector, preset, device)
        cells = in_worker(monitor, "gpu_check:compare", jobs, compiled, device=device.name)
    except Stopped:
        cells = ["out of time"]
    except sb.NotApplicable as reason:
        cells, notes = ["does not apply"], [describe(reason)]
    except sb.ScatterbenchError as error:
        cells, notes = ["FAILED"], [*notes, describe(error)]
    cells += [""] * (len(COLUMNS) - 2 - len(cells))
    said = " ".join(" ".join(dict.fromkeys(notes)).replace("|", "\\|").split())
    return [f"`{selector}`" + ", compiled" * compiled, *cells, said]


def cuda_tests(seconds: float) -> tuple[bool, str]:
    """Whether they passed, and what pytest said."""
    command = [sys.executable, "-m", "pytest", "-k", "cuda", "--quiet", "--tb=line", "--color=no"]
    try:
        ran = subprocess.run([*command, CUDA_TESTS], cwd=ROOT, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired as expired:
        return False, f"{(expired.stdout or b'').decode(errors='replace')}\nOut of time."
    return not ran.returncode, (ran.stdout + ran.stderr).decode(errors="replace").strip()


def without_paths(text: str) -> str:
    """Each absolute path is cut to its file's name."""
    # These may have spaces in them, or end in the user's name.
    known = [str(p) for p in (cache_root(), ROOT, sys.prefix, Path.home()) if Path(p).name]
    for folder in sorted(known, key=len, reverse=True):
        text = text.replace(folder, "/…/…")
    return re.sub(r"""(?<![\w.])(?:[A-Za-z]:|\.\.)?(?:[/\\]+[^\s/\\'"|]+)+[/\\]""", "", text)


@click.command(help=__doc__)
@click.option("--device", "name", default="cuda", help="With cpu, only this script is checked.")
@click.option("--preset", default="paper")
@click.option("--method", "methods", multiple=True, help="In place of all.")
@click.option("--minutes", default=10.0, help="What has not ended by then is reported as such.")
@click.option("--out", default="gpu-report.md", type=click.Path(path_type=Path))
def main(name: str, preset: Preset, methods: tuple[str, ...], minutes: float, out: Path) -> None:
    started = time.monotonic()
    end = started + 60 * minutes - GRACE_SECONDS
    out.write_text("# GPU check\n", "utf-8")

    def report(*lines: str) -> None:
        text = without_paths("\n".join(lines))
        print(text, flush=True)
        with out.open("a", encoding="utf-8") as file:
            print(text, file=file)

    try:
        device = find_devices(name)[0]
    except sb.ScatterbenchError as error:
        report("", describe(error))
        sys.exit(error.exit_code)
    here = environment(device, True)
    versions = ", ".join(f"{library} {version}" for library, version in here.versions.items())
    report("", f"{device.hardware}; {here.system}; {versions}.", *passed_over(name).values())
    passed, said = cuda_tests(min(TESTS_SECONDS, 60 * minutes))
    report("", "## CUDA tests", "", "```", said, "```", "", f"## Plain → accelerated, in {preset}")
    report("", f"| {' | '.join(COLUMNS)} |", "|---" * len(COLUMNS) + "|")
    usual = [spec.name for spec in sb.list_specs("methods") if spec.role == "method"]
    cases = [(selector, False) for selector in methods or usual]
    for selector, compiled in cases + [(selector, True) for selector in methods[:1] or COMPILED]:
        until = end if compiled else min(end, time.monotonic() + METHOD_SECONDS)
        cells = row(selector, preset, device, compiled, until)
        passed &= cells[1] in ("agrees", "does not apply")
        report(f"| {' | '.join(cells)} |")
    report("", f"It took {time.monotonic() - started:.0f} s.")
    print(f"The report is in {out}.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
