"""What workers are asked to do: the stages of a job, and importing a plugin's code."""

from collections.abc import Callable
from typing import Any

from scatterbench.runs import checking, fitting, reporting
from scatterbench.runs.inference import stage
from scatterbench.runs.job import Job
from scatterbench.runs.loading import load_target
from scatterbench.runs.workbench import Workbench
from scatterbench.training.acceleration import keep_freed_memory
from scatterbench.training.pacing import Monitor

STAGES: dict[str, Callable[..., Any]] = {
    "train": fitting.train,
    "check": checking.check,
    "reconstruct": stage.reconstruct,
    "time": stage.time_alone,
}


def run_stage(monitor: Monitor, name: str, job: Job, *arguments: Any) -> Any:
    if name == "report":
        return reporting.report(job, monitor, *arguments)
    # A given method runs in its owner's process.
    if job.settings.accelerate and job.method.given is None:
        keep_freed_memory()
    return STAGES[name](Workbench(job, monitor), *arguments)


def load_all(monitor: Monitor, targets: list[str]) -> None:
    for target in targets:
        load_target(target)
