"""How a command's trainings share a CPU: how many run at once, and on how many threads each.

Threads change the rounding, so nothing here depends on how long a training takes or on the memory.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from scatterbench.cache import Metadata, obtain, remove
from scatterbench.files import digest
from scatterbench.progress import Monitor
from scatterbench.protocol.timing import own_cores
from scatterbench.runs.job import Job
from scatterbench.runs.stages import keys
from scatterbench.runs.stages.pipeline import Pipeline

# Of trainings that differ in length, the longest goes on alone with its share. With fewer threads
# than this, that costs more than the company saved.
LEAST_THREADS_IF_UNLIKE = 4
# A core counts as taken if it is this busy, in each of these spells of seconds.
TAKEN, SPELLS = 0.6, (0.2, 1.0, 1.0)


@dataclass(frozen=True)
class Share:
    """A training is one of at most `among` that run at once."""

    among: int
    threads: int


def free_threads(job: Job, monitor: Monitor) -> int:
    """Its threads, less the cores that other programs keep busy.

    Threads wait for each other after every operation, so one that shares a core holds up the rest.
    """
    threads, cores = job.device.hardware.threads, own_cores()
    if job.settings.jobs or job.device.name != "cpu" or not _is_long(job):
        return threads
    free = 1
    for seconds in SPELLS:
        if free >= threads:
            break
        loads = psutil.cpu_percent(seconds, percpu=True)
        busy = sum(loads[core] for core in cores if core < len(loads)) / 100
        free = max(free, len(cores) - int(busy + 1 - TAKEN))
    if free < threads:
        monitor.note(f"Other programs are busy, so training takes {free} of the {threads} cores.")
    return min(free, threads)


def divide(kinds: Mapping[str, object], threads: int, jobs: int | None) -> dict[str, Share]:
    """The share of each training that has company. Those of one kind take equally long."""

    def among(names: Sequence[str], count: int) -> dict[str, Share]:
        return dict.fromkeys(names, Share(count, max(1, threads // count))) if count > 1 else {}

    if jobs:
        return among(list(kinds), min(jobs, len(kinds)))
    alike = defaultdict(list)
    for name, kind in kinds.items():
        alike[kind].append(name)
    shares: dict[str, Share] = {}
    for names in alike.values():
        full = len(names) - len(names) % threads
        shares |= among(names[:full], threads) | among(names[full:], len(names) - full)
    rest = [name for name in kinds if name not in shares]
    return shares | among(rest, min(len(rest), threads // LEAST_THREADS_IF_UNLIKE))


@contextmanager
def sharing(pipelines: Sequence[Pipeline]) -> Iterator[dict[str, Share]]:
    """By `training_name`. Until a command has all its weights, it gets the same shares again."""
    settings, hardware = pipelines[0].job.settings, pipelines[0].job.device.hardware
    trainings = {training_name(one.job): one for one in pipelines if may_have_company(one.job)}
    if len(trainings) < 2:
        yield {}
        return

    def pending() -> dict[str, Pipeline]:
        return {name: one for name, one in trainings.items() if _is_pending(one.job)}

    def settle(folder: Path) -> Metadata:
        kinds = {name: _kind(one.job) for name, one in pending().items()}
        if len(kinds) < 2:
            return {}
        first = trainings[next(iter(kinds))]
        threads = free_threads(first.job, first.monitor)
        return {n: [s.among, s.threads] for n, s in divide(kinds, threads, settings.jobs).items()}

    path = settings.cache / "shares" / digest([list(trainings), settings.jobs, str(hardware)])
    if settings.force:
        remove(path)
    shares = obtain(path, "threads of a stopped run", settle).metadata if pending() else {}
    yield {name: Share(*share) for name, share in shares.items()}
    if not shares.keys() & pending().keys():
        remove(path)


def training_name(job: Job) -> str:
    return keys.trainings(job).stem.name


def may_have_company(job: Job) -> bool:
    if job.method.error or job.suite.error or job.method.spec.role != "method":
        return False
    return job.settings.jobs > 1 if job.settings.jobs else _is_long(job)


def _is_long(job: Job) -> bool:
    """A fit that takes no steps is over in seconds."""
    return job.settings.preset != "smoke" and bool(job.method.options.get("train_steps"))


def _is_pending(job: Job) -> bool:
    skipped = job.trusts_cache and not job.settings.force and keys.skip_slot(job).find()
    return not (skipped or keys.trainings(job).finished())


def _kind(job: Job) -> object:
    """Rates and weights of losses, which are floats, leave the length of a training as it is."""
    sizes = [value for value in job.method.training_options.values() if type(value) is not float]
    frames = job.suite.training["train"].metadata
    return repr([job.method.spec.target, sizes, frames["speckle_shape"], frames["target_shape"]])
