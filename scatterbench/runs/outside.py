"""A job for what scatterbench did not train: a caller's model, or images from elsewhere."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from scatterbench.errors import InputError, ScatterbenchError
from scatterbench.machine import find_devices
from scatterbench.plugin.options import Preset
from scatterbench.progress import Monitor
from scatterbench.runs.benchmark import run
from scatterbench.runs.executors.display import make_display
from scatterbench.runs.job import ChosenMethod, Job, Request, RunSettings
from scatterbench.runs.plan.planning import make_plan


@contextmanager
def outside_job(
    method: ChosenMethod,
    suite: str,
    preset: Preset,
    results: str | Path,
    *,
    seed: int = 0,
    data_seed: int = 0,
    device: str = "cpu",
    accelerate: bool = True,
    progress: bool = True,
) -> Iterator[tuple[Job, Monitor]]:
    """It has a cache of its own, which ends with the block. The controls then join its board."""
    plan = make_plan([], [suite], preset, data_seed, Monitor())
    # On Windows, an error on its way out can still hold a file of the cache open.
    temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with temporary as scratch, closing(make_display(progress)) as display:
        monitor = display.monitor(method.label)
        prepared, *others = plan.prepare(monitor)
        if others:
            raise InputError(f"Name one suite at a time, not {suite}.")
        if prepared.error:
            raise ScatterbenchError(prepared.error)
        folder = Path(results).absolute()
        settings = RunSettings(preset, accelerate, Path(scratch), folder, time.time())
        yield Request(method, prepared, seed, settings).on(find_devices(device)[0]), monitor
    run(
        [control.label for control in plan.controls],
        suite,
        data_seed=data_seed,
        preset=preset,
        device=device,
        accelerate=accelerate,
        reuse=True,
        results=results,
        progress=progress,
    )
