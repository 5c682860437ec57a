"""Sends requests to Slurm through submitit: one job for each set of weights to train."""

import getpass
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import submitit

from scatterbench.errors import InputError, ScatterbenchError, describe
from scatterbench.machine import find_devices
from scatterbench.progress import Monitor
from scatterbench.runs import publishing
from scatterbench.runs.executors.display import LogDisplay
from scatterbench.runs.executors.local import by_training, execute
from scatterbench.runs.executors.stopping import Stop
from scatterbench.runs.job import Request
from scatterbench.runs.publishing import Run
from scatterbench.workers.processes import GRACE_SECONDS

# sbatch's own options, which the user's replace.
DEFAULTS = {"time": "240", "cpus-per-task": "2", "mem": "8G"}
GPU_DEFAULTS = {"gres": "gpu:1", "mem": "32G"}
MOST_REQUEUES = 20
POLL_SECONDS = 1.0
# Long enough for a finished job's result to show on a shared file system.
QUEUE_SECONDS = 60.0


class Task:
    """What one cluster job does. It resumes from the cache, so a requeue just runs it again."""

    def __init__(self, requests: Sequence[Request], device: str, deadline: float) -> None:
        self.requests, self.device, self.deadline = requests, device, deadline
        self.stop = Stop(deadline)
        self.submitted = time.time()

    def __call__(self) -> list[Run]:
        display, devices = LogDisplay(), find_devices(self.device)[:1]

        def monitor(request: Request) -> Monitor:
            return display.monitor(request.method.label, self.stop)

        while True:
            runs = execute(self.requests, devices, monitor)
            # Slurm's SIGTERM makes the worker save and stop. Returning then would report a job
            # as over that Slurm is about to requeue, so work goes on until the kill.
            if self.stop() or all(run.status != "stopped" for run in runs):
                return runs

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit calls this on pre-emption or at the time limit, and then requeues.

        The worker saves while this process exits.
        """
        self.stop.requested = True
        return submitit.helpers.DelayedSubmission(Task(self.requests, self.device, self.deadline))


class Queue:
    """Notices killed jobs through squeue. submitit asks only sacct, which not all clusters have."""

    def __init__(self, jobs: Sequence[Any]) -> None:
        self._jobs = {job.job_id for job in jobs}
        self._absent: set[str] = set()
        self._lost: set[str] = set()
        self._asked = time.monotonic()

    def has_lost(self, job: Any) -> bool:
        """Whether the job was missing from the queue at both of the last two looks."""
        if time.monotonic() > self._asked + QUEUE_SECONDS:
            command = ["squeue", "--noheader", "--all", "--array", "--format=%i"]
            listed = subprocess.run(
                [*command, f"--user={getpass.getuser()}"], capture_output=True, text=True
            )
            absent = set() if listed.returncode else self._jobs - set(listed.stdout.split())
            self._lost, self._absent = absent & self._absent, absent
            self._asked = time.monotonic()
        return job.job_id in self._lost


def make_executor(folder: Path, device: str, settings: Mapping[str, str]) -> submitit.Executor:
    try:
        executor = submitit.SlurmExecutor(folder, max_num_timeout=MOST_REQUEUES)
    except RuntimeError as error:
        raise InputError("Slurm was not found here: srun is not on the PATH.") from error
    options = DEFAULTS | (GPU_DEFAULTS if device.startswith("cuda") else {})
    given = {name.strip("-").replace("_", "-"): value for name, value in settings.items()}
    if any(name.startswith("gpus") for name in given):
        options.pop("gres", None)
    options |= given
    if "mem-per-cpu" in options or "mem-per-gpu" in options:
        del options["mem"]
    extra = {name.replace("-", "_"): value or True for name, value in options.items()}
    executor.update_parameters(
        job_name="scatterbench", additional_parameters=extra | {"requeue": True}
    )
    return executor


def submit(
    requests: Sequence[Request],
    device: str,
    stop: Stop,
    settings: Mapping[str, str],
    monitor: Monitor,
) -> list[Run]:
    """Wait for the jobs. On Ctrl-C they are cancelled, and the same command continues them."""
    folder = requests[0].settings.cache / "slurm"
    executor, groups = make_executor(folder, device, settings), by_training(requests)
    tasks = [Task([requests[i] for i in group], device, stop.deadline) for group in groups]
    try:
        jobs = executor.submit_array(tasks)
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {describe(error)}") from error
    monitor.note(f"Submitted {len(jobs)} jobs, starting with {jobs[0].job_id}. Logs: {folder}")
    queue = Queue(jobs)
    while (done := sum(job.done() or queue.has_lost(job) for job in jobs)) < len(jobs):
        if stop.requested or time.time() > stop.deadline + 2 * GRACE_SECONDS:
            break
        monitor.progress("waiting for the cluster", done, len(jobs))
        time.sleep(POLL_SECONDS)
    runs: dict[int, Run] = {}
    for group, task, job in zip(groups, tasks, jobs, strict=True):
        runs |= dict(zip(group, _collect(task, job, queue.has_lost(job)), strict=True))
    return [runs[position] for position in range(len(requests))]


def _collect(task: Task, job: Any, lost: bool) -> list[Run]:
    if not (job.done() or lost):
        job.cancel(check=False)
        return [publishing.stopped(request) for request in task.requests]
    try:
        if not job.done():
            raise ScatterbenchError("It left the queue without a result.")
        return list(job.result())
    except (submitit.core.utils.UncompletedJobError, ScatterbenchError) as error:
        here = find_devices("cpu")[0]
        cause = f"The cluster job {job.job_id} did not finish: {describe(error)}"
        return [
            publishing.published(r, task.submitted) or publishing.publish_failure(r.on(here), cause)
            for r in task.requests
        ]
