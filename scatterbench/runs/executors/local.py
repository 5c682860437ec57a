"""Carries out requests on this machine. Cached work that can be trusted starts no process."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import product
from queue import SimpleQueue
from typing import Any

from scatterbench.errors import MethodError, NotApplicable, ScatterbenchError, Stopped, describe
from scatterbench.machine import Device
from scatterbench.progress import Monitor
from scatterbench.runs import publishing
from scatterbench.runs.housekeeping import last_cleared
from scatterbench.runs.job import Fitted, Job, Request
from scatterbench.runs.publishing import Run
from scatterbench.runs.stages import keys
from scatterbench.runs.stages.pipeline import Pipeline
from scatterbench.workers.processes import in_worker

STAGE_TASK = "scatterbench.runs.stages.tasks:run_stage"
CLEARED = "The cache was cleared during the run. Run the same command again."

# Gives the monitor for one request.
Monitors = Callable[[Request], Monitor]


def by_training(requests: Sequence[Request]) -> list[list[int]]:
    """The positions of the requests, grouped so that no two groups train the same weights."""
    groups: dict[object, list[int]] = {}
    for position, request in enumerate(requests):
        method = request.method
        data = [split.metadata["digest"] for split in request.suite.training.values()]
        inputs = repr([method.training_options, method.aids, data])
        shared = (method.spec.target, inputs, request.seed)
        # The controls take seconds, and need no cluster job each.
        groups.setdefault(shared if method.spec.role == "method" else None, []).append(position)
    return list(groups.values())


def execute(
    requests: Sequence[Request], devices: Sequence[Device], monitors: Monitors
) -> list[Run]:
    """One run for each request, in order. Each device takes one group at a time."""
    runs: dict[int, Run] = {}
    free: SimpleQueue[Device] = SimpleQueue()
    for device in devices:
        free.put(device)

    # All at once, so that after an interruption no old work can pass for redone.
    for request, device in product(requests, devices):
        # Every later stage's key follows the weights, so new weights redo them all.
        if request.settings.force and not request.suite.error:
            keys.trainings(request.on(device)).discard(request.settings.started)

    def run_group(positions: list[int]) -> None:
        device = free.get()
        fits: dict[object, Fitted | ScatterbenchError] = {}
        try:
            for position in positions:
                job = requests[position].on(device)
                runs[position] = _run_job(job, monitors(job), fits)
        finally:
            free.put(device)

    pool = ThreadPoolExecutor(len(devices))
    try:
        for group in [pool.submit(run_group, positions) for positions in by_training(requests)]:
            while not group.done():
                wait([group], 0.1)  # On Windows, a wait without a limit does not hear Ctrl-C.
            group.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return [runs[position] for position in range(len(requests))]


def _run_job(job: Job, monitor: Monitor, fits: dict[object, Fitted | ScatterbenchError]) -> Run:
    if cause := job.method.error or job.suite.error:
        return publishing.publish_failure(job, cause)

    def call(stage: str, *arguments: object) -> Any:
        device = "cpu" if stage == "report" else job.device.name
        return in_worker(monitor, STAGE_TASK, stage, *arguments, device=device)

    try:
        return publishing.publish(job, Pipeline(job, monitor, call, fits).report())
    except Stopped:
        return publishing.stopped(job)
    except NotApplicable as reason:
        return publishing.skipped(job, describe(reason))
    except (ScatterbenchError, OSError) as error:
        cleared = last_cleared() > job.settings.started and not isinstance(error, MethodError)
        return publishing.publish_failure(job, CLEARED if cleared else describe(error))
    finally:
        monitor.progress("", 0, 0)
