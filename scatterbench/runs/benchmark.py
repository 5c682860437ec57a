"""`run`: train, score and time methods on suites."""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from operator import index
from pathlib import Path
from typing import Any

from scatterbench.cache import cache_root
from scatterbench.errors import InputError, Stopped, unknown
from scatterbench.machine import find_devices, passed_over
from scatterbench.progress import Monitor
from scatterbench.protocol.result import Result
from scatterbench.runs.executors.display import make_display
from scatterbench.runs.executors.local import execute
from scatterbench.runs.executors.stopping import Stop, deferring_signals
from scatterbench.runs.job import Request, RunSettings
from scatterbench.runs.plan.methods import NamedMethod
from scatterbench.runs.plan.planning import default_preset, make_plan, settle_preset
from scatterbench.runs.plan.start import find_start
from scatterbench.runs.publishing import Run

EXECUTORS = ("local", "slurm")


class Runs(list[Run]):
    """What `run` returns: a list with a `Run` for each method, suite and seed that you named.

    Attributes:
        controls: The runs of the controls that you did not name, which join every run.
    """

    def __init__(self, runs: Iterable[Run] = (), controls: Iterable[Run] = ()) -> None:
        super().__init__(runs)
        self.controls = list(controls)

    @property
    def exit_code(self) -> int:
        """1 if any run failed, controls included; otherwise 75 if any stopped; otherwise 0."""
        statuses = {run.status for run in (*self, *self.controls)}
        if "failed" in statuses:
            return 1
        return Stopped.exit_code if "stopped" in statuses else 0

    def _repr_html_(self) -> str:
        import pandas

        table = pandas.DataFrame(map(_main_figures, [*self, *self.controls]))
        style = {"classes": "mathjax_ignore tex2jax_ignore", "float_format": "{:.4g}".format}
        return table.to_html(index=False, na_rep="", **style)


def _main_figures(run: Run) -> dict[str, object]:
    line: dict[str, object] = {"method": run.method, "suite": run.suite, "seed": run.seed}
    line["status"] = run.status
    if result := run.result:
        metric, line["data"] = result.protocol.rank_by, result.protocol.origin_in_words
        line["suite"] = result.protocol.title
        for name in result.protocol.sets if result.sets else ():
            line[f"{metric} on {name}"] = result.sets[name].summary[metric].mean
        if result.timing:
            line["latency (ms)"] = result.timing.latency_ms.median
    return line


def run(
    method: NamedMethod | Sequence[NamedMethod],
    suite: str | Sequence[str] = "generalization",
    *,
    test_on: str | Sequence[str] = (),
    options: Mapping[str, object] | None = None,
    start_from: str | Path | Result | Run | None = None,
    seed: int | Sequence[int] = 0,
    data_seed: int = 0,
    preset: str | None = None,
    device: str = "auto",
    accelerate: bool = True,
    jobs: int | None = None,
    max_minutes: float | None = None,
    force: bool = False,
    reuse: bool = False,
    retime: bool = False,
    executor: str = "local",
    slurm: Mapping[str, str] | None = None,
    results: str | Path = "results",
    progress: bool = True,
    announce: Callable[[str], None] | None = None,
) -> Runs:
    """Train, score and time every method on every suite with every seed.

    Each run writes a result file, and finished work is reused (docs/cache.md). A method that fails
    does not raise: its run has the status "failed". After Ctrl-C, SIGTERM or `max_minutes` the
    work so far is saved, and the same call continues it.

    Args:
        method: One selector or several: a name, "name[steps=1|2]", "file.py:Class" or "all". Or a
            class itself, from a script or a notebook (docs/training.md).
        suite: One suite or several: a name, "fidelity[depth=1|2]" or "all". Add ".val" to the
            name to score on validation data.
        test_on: Score the weights from `suite` on these suites' sets, in place of its own.
        options: Values for every method named, as in `{"width": 32, "ema": "0|0.99"}`.
        start_from: Fine-tune these weights: a run, a result, its file, or a `.safetensors` file.
        seed: One training seed or several.
        data_seed: The seed of simulated data.
        preset: "smoke", "quick" or "paper". By default "paper" with CUDA, unless a GPU has under
            12 GB, and otherwise "quick".
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". "auto" takes CUDA if there is any.
        accelerate: False for plain PyTorch in float32 (docs/performance.md).
        jobs: How many trainings run at once. By default, as many as save time (docs/running.md).
        max_minutes: Save and stop after this long. Unfinished runs have the status "stopped".
        force: Train, score and time again, even if the work is cached.
        reuse: Trust cached work without checking that the code still behaves as it did.
        retime: Time again, even if a timing is cached.
        executor: "local", or "slurm" to submit jobs and wait for them (docs/clusters.md).
        slurm: Options for sbatch, by name.
        results: The folder for the result files.
        progress: Whether to show progress on standard error.
        announce: Gets the opening line, which names the preset, in place of standard error.

    Returns:
        A `Run` for each method, suite and seed.

    Example:
        ```python
        [run] = sb.run("ridge", "fiber", preset="smoke")
        print(run.status, run.path, run.result.sets["rho-1.0"].summary["pcc"].mean)
        ```
    """
    started, stop = time.time(), Stop.after(max_minutes)
    methods, seeds = _several(method), list(map(index, _several(seed)))
    if not methods or not seeds:
        raise InputError("Name at least one method and one seed.")
    if executor not in EXECUTORS:
        raise unknown("executor", executor, EXECUTORS)
    if slurm and executor != "slurm":
        raise InputError("Slurm settings need --executor slurm.")
    if jobs is not None and (jobs := index(jobs)) < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    if executor == "slurm":
        if jobs:
            raise InputError("--jobs is for this machine. On Slurm, each training is a job.")
        jobs = 1
    chosen_preset = settle_preset(preset, device, executor)
    reuse, folder = reuse and not force, Path(results).absolute()
    settings = RunSettings(
        chosen_preset, accelerate, cache_root(), folder, started, force, retime, reuse, jobs
    )
    _require_writable(settings.cache, "the cache", "Set SCATTERBENCH_CACHE to another folder")
    display = make_display(progress)

    monitor = partial(display.monitor, stopping=stop)

    def monitor_for(request: Request) -> Monitor:
        """Jobs that may run at once have a line each."""
        several = len({one.suite.protocol.title for one in requests}) > 1
        where = f" on {request.suite.protocol.title}" * several
        return monitor(request.method.label + where + f", seed {request.seed}" * (len(seeds) > 1))

    plan = make_plan(
        methods,
        _several(suite),
        chosen_preset,
        index(data_seed),
        Monitor(note=monitor("").note),
        reuse,
        test_on=_several(test_on),
        options=options,
        start=None if start_from is None else find_start(start_from),
    )
    _require_writable(folder, "the results folder", "Choose another with --results")
    for line in passed_over(device).values() if executor == "local" else ():
        monitor("").note(line)
    if announce or progress:
        place = "Slurm" if executor == "slurm" else str(find_devices(device)[0].hardware)
        reason = "" if preset else f" (the default {default_preset(device, executor)[1]})"
        (announce or monitor("").note)(f"Preset {chosen_preset}{reason}, on {place}")
    with closing(display):
        requests = plan.requests(seeds, settings, display.monitor(""))
        display.progress("", "", 0, 0)
        with (
            deferring_signals(stop, partial(display.note, "", how_to_continue(force))),
            closing(display),
        ):
            if executor == "slurm":
                from scatterbench.runs.executors.slurm import submit

                runs = submit(requests, device, stop, slurm or {}, monitor(""))
            else:
                runs = execute(requests, find_devices(device)[:jobs], monitor_for)
    asked = {choice.label for choice in plan.methods}
    return Runs((r for r in runs if r.method in asked), (r for r in runs if r.method not in asked))


def _require_writable(folder: Path, what: str, remedy: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not tempfile, which on Windows answers a refusal by trying one name after another.
        (probe := folder / f".{uuid.uuid4().hex}").touch()
        probe.unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write to {what}, {folder}: {error.strerror}. {remedy}."
        ) from error


def how_to_continue(forced: bool) -> str:
    return f"Stopped. The same command{', without --force,' if forced else ''} continues from here."


def _several(given: object) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    return list(dict.fromkeys(given))
