"""What workers are asked to do: the stages of a job, and importing a plugin's code."""

from collections.abc import Callable
from typing import Any

from scatterbench.progress import Monitor
from scatterbench.runs.job import Job
from scatterbench.runs.stages import check, predict, score, start, train
from scatterbench.runs.stages.context import StageContext
from scatterbench.training.loading import load_target

STAGES: dict[str, Callable[..., Any]] = {
    "start": start.misfit,
    "train": train.train,
    "check": check.check,
    "reconstruct": predict.reconstruct,
    "time": predict.time_alone,
}


def run_stage(monitor: Monitor, name: str, job: Job, *arguments: Any) -> Any:
    if name == "report":
        return score.report(job, monitor, *arguments)
    return STAGES[name](StageContext(job, monitor), *arguments)


def load_all(monitor: Monitor, targets: list[str]) -> None:
    for target in targets:
        load_target(target)
