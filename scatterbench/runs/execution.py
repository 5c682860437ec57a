"""Carries out requests on this machine. Work that is cached starts no process."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from queue import SimpleQueue

from scatterbench.cache import Entry
from scatterbench.errors import ScatterbenchError, Stopped, describe
from scatterbench.runs import keys, store
from scatterbench.runs.job import Job, Request
from scatterbench.runs.machine import Device, environment
from scatterbench.runs.processes import in_worker
from scatterbench.runs.store import Run
from scatterbench.training.pacing import Monitor

TASKS = "scatterbench.runs.tasks"

# Gives the monitor for one request.
Monitors = Callable[[Request], Monitor]


def by_training(requests: Sequence[Request]) -> list[list[int]]:
    """The positions of the requests, grouped so that no two groups train the same weights."""
    groups: dict[object, list[int]] = {}
    for position, request in enumerate(requests):
        method = request.method
        shared = (method.spec.target, tuple(method.training_options.items()), request.seed)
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
    surroundings = cache(environment)

    def job_on(device: Device, request: Request) -> Job:
        return Job(
            **vars(request),
            device=device,
            environment=surroundings(device, request.settings.accelerate),
        )

    # All at once, so that after an interruption no old work can pass for redone.
    for request, device in product(requests, devices):
        _discard_old_work(job_on(device, request))

    def run_group(positions: list[int]) -> None:
        device = free.get()
        failed_trainings: dict[object, str] = {}
        try:
            for position in positions:
                job = job_on(device, requests[position])
                runs[position] = _run_job(job, monitors(job), failed_trainings)
        finally:
            free.put(device)

    with ThreadPoolExecutor(len(devices)) as pool:
        list(pool.map(run_group, by_training(requests)))
    return [runs[position] for position in range(len(requests))]


def _discard_old_work(job: Job) -> None:
    """Every later stage's key follows the weights, so new weights redo them all."""
    settings = job.settings
    if job.suite.error or not (settings.redo_before or settings.retime_before):
        return
    slot = keys.weights_slot(job)
    slot.discard(settings.redo_before)
    if weights := slot.find():
        keys.timing_slot(job, weights).discard(settings.retime_before)


def _run_job(job: Job, monitor: Monitor, failed_trainings: dict[object, str]) -> Run:
    if cause := job.method.error or job.suite.error:
        return store.publish_failure(job, cause)
    try:
        weights = _weights(job, monitor, failed_trainings)
        outputs = _cached_outputs(job, weights) or in_worker(
            monitor, f"{TASKS}:predict", job, weights, device=job.device.name
        )
        report = keys.report_slot(job, outputs).find()
        return store.publish(job, report or in_worker(monitor, f"{TASKS}:report", job, outputs))
    except Stopped:
        return store.stopped(job)
    except (ScatterbenchError, OSError) as error:
        return store.publish_failure(job, describe(error))
    finally:
        monitor.progress("", 0, 0)


def _weights(job: Job, monitor: Monitor, failed_trainings: dict[object, str]) -> Entry:
    slot = keys.weights_slot(job)
    if slot.path in failed_trainings:
        raise ScatterbenchError(failed_trainings[slot.path])
    try:
        return slot.find() or in_worker(monitor, f"{TASKS}:train", job, device=job.device.name)
    except ScatterbenchError as error:
        # Suites that share these weights need not wait for the same failure again.
        failed_trainings[slot.path] = describe(error)
        raise


def _cached_outputs(job: Job, weights: Entry) -> keys.Outputs | None:
    timing = keys.timing_slot(job, weights).find()
    found = {
        name: entry
        for name, split in job.suite.sets.items()
        if (entry := keys.reconstructions_slot(job, weights, split).find())
    }
    complete = len(found) == len(job.suite.sets)
    return keys.Outputs(weights, found, timing) if timing and complete else None
