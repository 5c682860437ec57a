"""What workers are asked to do: the three stages of a job, and importing a plugin's code."""

from dataclasses import asdict

from scatterbench.cache import Entry, Facts, cache_root
from scatterbench.plugin.source import Source
from scatterbench.runs import fitting, reporting
from scatterbench.runs.inference import stage
from scatterbench.runs.job import Job
from scatterbench.runs.keys import Outputs
from scatterbench.runs.loading import Factory, declared_options, load_target
from scatterbench.runs.watching import Watcher
from scatterbench.runs.workbench import Workbench
from scatterbench.training.acceleration import keep_freed_memory
from scatterbench.training.method import StreamMethod
from scatterbench.training.pacing import Monitor


def train(monitor: Monitor, job: Job, given: Factory | None = None) -> Entry:
    return fitting.train(_workbench(job, monitor, given))


def predict(monitor: Monitor, job: Job, weights: Entry, given: Factory | None = None) -> Outputs:
    return stage.predict(_workbench(job, monitor, given), weights)


def report(monitor: Monitor, job: Job, outputs: Outputs) -> Entry:
    return reporting.report(job, monitor, outputs)


def read_spec(monitor: Monitor, target: str, source: Source) -> Facts:
    """What a class in a file says of itself. Its defaults may come from files that it reads."""
    watcher = Watcher(source, [cache_root()])
    watcher.start()
    loaded = load_target(target)
    streams = isinstance(loaded, type) and issubclass(loaded, StreamMethod)
    return {
        "options": {name: asdict(option) for name, option in declared_options(loaded).items()},
        "uses": list(dict.fromkeys([*getattr(loaded, "uses", ()), *["history"] * streams])),
        "summary": (vars(loaded).get("__doc__") or "").strip().partition("\n")[0],
        "watched": watcher.files(),
    }


def load_all(monitor: Monitor, targets: list[str]) -> None:
    for target in targets:
        load_target(target)


def _workbench(job: Job, monitor: Monitor, given: Factory | None) -> Workbench:
    # A given method runs in its owner's process.
    if job.settings.accelerate and given is None:
        keep_freed_memory()
    return Workbench(job, monitor, given)
