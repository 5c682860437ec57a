"""What workers are asked to do: the three stages of a job, and importing a plugin's code."""

from scatterbench.cache import Entry
from scatterbench.plugin.specs import MethodSpec
from scatterbench.runs import fitting, reporting
from scatterbench.runs.inference import stage
from scatterbench.runs.job import Job
from scatterbench.runs.keys import Outputs
from scatterbench.runs.loading import Factory, declared_options, load_target
from scatterbench.runs.workbench import Workbench
from scatterbench.training.method import StreamMethod
from scatterbench.training.pacing import Monitor


def train(monitor: Monitor, job: Job, given: Factory | None = None) -> Entry:
    return fitting.train(Workbench(job, monitor, given))


def predict(monitor: Monitor, job: Job, weights: Entry, given: Factory | None = None) -> Outputs:
    return stage.predict(Workbench(job, monitor, given), weights)


def report(monitor: Monitor, job: Job, outputs: Outputs) -> Entry:
    return reporting.report(job, monitor, outputs)


def read_spec(monitor: Monitor, target: str, name: str) -> MethodSpec:
    """The spec that a class in a file implies."""
    loaded = load_target(target)
    options = declared_options(loaded)
    streams = isinstance(loaded, type) and issubclass(loaded, StreamMethod)
    uses = [*getattr(loaded, "uses", ()), *(["history"] if streams else [])]
    summary = (vars(loaded).get("__doc__") or "").strip().partition("\n")[0]
    return MethodSpec(
        name=name, target=target, summary=summary, options=options, uses=tuple(dict.fromkeys(uses))
    )


def load_all(monitor: Monitor, targets: list[str]) -> None:
    for target in targets:
        load_target(target)
