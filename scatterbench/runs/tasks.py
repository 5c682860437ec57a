"""What workers are asked to do: the three stages of a job, and importing a plugin's code."""

from scatterbench.cache import Entry
from scatterbench.runs import fitting, reporting
from scatterbench.runs.inference import stage
from scatterbench.runs.job import Job
from scatterbench.runs.keys import Outputs
from scatterbench.runs.loading import Factory, load_target
from scatterbench.runs.workbench import Workbench
from scatterbench.training.acceleration import keep_freed_memory
from scatterbench.training.pacing import Monitor


def train(monitor: Monitor, job: Job, given: Factory | None = None) -> Entry:
    return fitting.train(_workbench(job, monitor, given))


def predict(monitor: Monitor, job: Job, weights: Entry, given: Factory | None = None) -> Outputs:
    return stage.predict(_workbench(job, monitor, given), weights)


def report(monitor: Monitor, job: Job, outputs: Outputs) -> Entry:
    return reporting.report(job, monitor, outputs)


def load_all(monitor: Monitor, targets: list[str]) -> None:
    for target in targets:
        load_target(target)


def _workbench(job: Job, monitor: Monitor, given: Factory | None) -> Workbench:
    # A given method runs in its owner's process.
    if job.settings.accelerate and given is None:
        keep_freed_memory()
    return Workbench(job, monitor, given)
