"""Where each stage of a job lies in the cache. A key covers all that can change that stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from scatterbench.cache import MANIFEST, UNFINISHED, Entry, Facts, obtain, read_entry, remove
from scatterbench.data.library import StoredSplit
from scatterbench.files import digest
from scatterbench.plugin.source import harness_digest
from scatterbench.runs.job import Job, Metric
from scatterbench.runs.watching import JOURNAL, unchanged

TRAINING_CODE = (
    "training/*.py",
    "data/pairs.py",
    "runs/fitting.py",
    "runs/loading.py",
    "runs/workbench.py",
    "files.py",
)
PREDICTION_CODE = (*TRAINING_CODE, "runs/inference/*.py")
TIMING_CODE = (*PREDICTION_CODE, "protocol/timing.py")
SCORING_CODE = ("protocol/scoring.py", "data/pairs.py")
REPORT_CODE = ("protocol/*.py", "data/sheet.py", "runs/reporting.py", "runs/cases.py")


@dataclass(frozen=True)
class Slot:
    """One stage's place. An entry there serves as long as the files that it read are unchanged."""

    path: Path
    label: str
    root: Path

    def usable(self, entry: Entry) -> bool:
        complete = not entry.facts.get("incomplete")
        return complete and unchanged(entry.facts.get("watched", {}), self.root)

    def discard(self, before: float) -> None:
        """Remove work, finished or not, from before a time. Newer work is the redoing itself."""
        for stamp in (self.path / MANIFEST, self.path.with_suffix(UNFINISHED) / JOURNAL):
            if stamp.exists() and stamp.stat().st_mtime < before:
                remove(stamp.parent)

    def find(self) -> Entry | None:
        entry = read_entry(self.path)
        return entry if entry and self.usable(entry) else None

    def obtain(self, build: Callable[[Path], Facts], while_waiting: Callable[[], None]) -> Entry:
        return obtain(self.path, self.label, build, self.usable, while_waiting)


@dataclass(frozen=True)
class Outputs:
    """What the method itself produced."""

    weights: Entry
    reconstructions: Mapping[str, Entry]
    timing: Entry


def weights_slot(job: Job) -> Slot:
    # A method may read any label of its training data, so all of them count.
    data = {
        name: [split.facts["digest"], split.labels_digest]
        for name, split in job.training_data.items()
    }
    inputs = [_method(job), job.method.training_options, data, harness_digest(*TRAINING_CODE)]
    return _slot(job, "weights", job.suite.spec.dataset, inputs)


def reconstructions_slot(job: Job, weights: Entry, split: StoredSplit) -> Slot:
    inputs = [_predictor(job, weights), split.facts["digest"], harness_digest(*PREDICTION_CODE)]
    return _slot(job, "reconstructions", f"{split.spec.name} {split.split}", inputs)


def timing_slot(job: Job, weights: Entry) -> Slot:
    frames = job.suite.training["val"].facts["digest"]
    hardware = job.device.hardware.model_dump()
    inputs = [_predictor(job, weights), frames, hardware, harness_digest(*TIMING_CODE)]
    return _slot(job, "timings", job.suite.spec.dataset, inputs)


def scores_slot(job: Job, reconstructions: Entry, split: StoredSplit, metric: Metric) -> Slot:
    code = [metric.spec.target, metric.spec.per, metric.source_key, harness_digest(*SCORING_CODE)]
    inputs = [reconstructions.digest, split.facts["digest"], code]
    return _slot(job, "scores", f"{split.spec.name} {split.split} {metric.spec.name}", inputs)


def report_slot(job: Job, outputs: Outputs) -> Slot:
    made = [outputs.weights, outputs.timing, *outputs.reconstructions.values()]
    inputs = [
        [(entry.path.name, entry.created) for entry in made],
        [split.labels_digest for split in job.suite.sets.values()],
        [job.command, repr(job.suite.spec), repr(job.suite.metrics), job.suite.protocol.id],
        [job.method.info().model_dump(), job.environment.model_dump()],
        harness_digest(*REPORT_CODE),
    ]
    return _slot(job, "reports", job.suite.spec.name, inputs)


def _method(job: Job) -> list[object]:
    spec, versions = job.method.spec, job.environment.versions
    # The file's own name is in the source digest; its folder must not matter.
    code = [Path(spec.target).name, spec.version, job.method.source.key, dict(job.method.inputs)]
    numerics = [job.device.hardware.device, job.device.hardware.accelerator, versions["torch"]]
    return [code, numerics, job.settings.accelerate, job.seed]


def _predictor(job: Job, weights: Entry) -> list[object]:
    runtime = [job.settings.preset, job.environment.versions.get("onnxruntime")]
    return [_method(job), dict(job.method.options), weights.digest, weights.created, runtime]


def _slot(job: Job, kind: str, about: str, inputs: object) -> Slot:
    label = f"{job.method.label}, {job.settings.preset}, seed {job.seed}: {about}"
    path = job.settings.cache / kind / digest(inputs)
    return Slot(path, label, job.method.source.root)
