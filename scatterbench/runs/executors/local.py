"""Carries out requests on this machine. Cached work that can be trusted starts no process."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import product
from queue import SimpleQueue
from typing import Any

from scatterbench.errors import MethodError, NotApplicable, ScatterbenchError, Stopped, describe
from scatterbench.machine import Device
from scatterbench.progress import Monitor
from scatterbench.runs import publishing
from scatterbench.runs.executors.sharing import (
    free_threads,
    may_have_company,
    sharing,
    training_name,
)
from scatterbench.runs.executors.together import train_together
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
# By the positions of their requests.
Group = dict[int, Pipeline]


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
    """One run for each request, in order."""
    # All at once, so that after an interruption no old work can pass for redone.
    for request, device in product(requests, devices):
        # Every later stage's key follows the weights, so new weights redo them all.
        if request.settings.force and not request.suite.error:
            keys.trainings(request.on(device)).discard(request.settings.started)

    def pipelines(positions: list[int], device: Device) -> Group:
        fits: dict[object, Fitted | ScatterbenchError] = {}
        jobs = {position: requests[position].on(device) for position in positions}
        return {position: _pipeline(job, monitors(job), fits) for position, job in jobs.items()}

    groups = [partial(pipelines, positions) for positions in by_training(requests)]
    if devices[0].name == "cpu":
        runs = _in_threads([partial(_on_cpu, [group(devices[0]) for group in groups])], 1)
    else:
        runs = _in_turns(groups, devices)
    return [runs[position] for position in range(len(requests))]


def _on_cpu(groups: Sequence[Group]) -> dict[int, Run]:
    """The controls, then the trainings that have company, and then all the rest alone."""
    pipelines = {position: pipeline for group in groups for position, pipeline in group.items()}
    controls = {i: one for i, one in pipelines.items() if one.job.method.spec.role != "method"}
    runs = _run_group(controls)
    with sharing(list(pipelines.values())) as shares:
        first: dict[str, Pipeline] = {}
        for pipeline in pipelines.values() if shares else ():
            if may_have_company(pipeline.job) and (name := training_name(pipeline.job)) in shares:
                pipeline.threads = partial(int, shares[name].threads)
                first.setdefault(name, pipeline)
        train_together([(pipeline, shares[name]) for name, pipeline in first.items()])
        return runs | _run_group({i: one for i, one in pipelines.items() if i not in runs})


def _in_turns(
    groups: Sequence[Callable[[Device], Group]], devices: Sequence[Device]
) -> dict[int, Run]:
    """Each device takes one group at a time."""
    free: SimpleQueue[Device] = SimpleQueue()
    for device in devices:
        free.put(device)

    def take_turn(group: Callable[[Device], Group]) -> dict[int, Run]:
        device = free.get()
        try:
            return _run_group(group(device))
        finally:
            free.put(device)

    return _in_threads([partial(take_turn, group) for group in groups], len(devices))


def _in_threads(work: Sequence[Callable[[], dict[int, Run]]], count: int) -> dict[int, Run]:
    """Never in the main one: Slurm's signal raises there, and would end a worker that is saving."""
    runs: dict[int, Run] = {}
    pool = ThreadPoolExecutor(count)
    try:
        for turn in [pool.submit(piece) for piece in work]:
            while not turn.done():
                wait([turn], 0.1)  # On Windows, a wait without a limit does not hear Ctrl-C.
            runs |= turn.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return runs


def _pipeline(
    job: Job, monitor: Monitor, fits: dict[object, Fitted | ScatterbenchError]
) -> Pipeline:
    def call(stage: str, *arguments: object) -> Any:
        device = "cpu" if stage == "report" else job.device.name
        return in_worker(pipeline.monitor, STAGE_TASK, stage, *arguments, device=device)

    pipeline = Pipeline(job, monitor, call, fits, threads=partial(free_threads, job, monitor))
    return pipeline


def _run_group(group: Group) -> dict[int, Run]:
    return {position: _run_job(pipeline.job, pipeline) for position, pipeline in group.items()}


def _run_job(job: Job, pipeline: Pipeline) -> Run:
    if cause := job.method.error or job.suite.error:
        return publishing.publish_failure(job, cause)
    try:
        return publishing.publish(job, pipeline.report())
    except Stopped:
        return publishing.stopped(job)
    except NotApplicable as reason:
        return publishing.skipped(job, describe(reason))
    except (ScatterbenchError, OSError) as error:
        cleared = last_cleared() > job.settings.started and not isinstance(error, MethodError)
        return publishing.publish_failure(job, CLEARED if cleared else describe(error))
    finally:
        pipeline.monitor.progress("", 0, 0)
