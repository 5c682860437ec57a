"""Where each stage of a job lies in the cache.

A key covers the inputs and the code of its stage. What a method reads from elsewhere, no key can
cover: the stages `train` and `check` find that out from its behaviour.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scatterbench.cache import (
    MANIFEST,
    UNFINISHED,
    CacheEntry,
    Metadata,
    obtain,
    read_entry,
    remove,
)
from scatterbench.data.library import StoredSplit
from scatterbench.files import digest
from scatterbench.plugin.source import harness_digest
from scatterbench.runs.job import Job, Metric

TRAINING_CODE = (
    "training/**/*.py",
    "medium.py",
    "data/calibration.py",
    "data/mapping.py",
    "data/pairs.py",
    "plugin/literals.py",
    "plugin/neighbours.py",
    "prediction/inspection.py",
    "runs/stages/context.py",
    "runs/stages/start.py",
    "runs/stages/train.py",
)
# These affect the weights only where the validation score decides on them.
VALIDATION_CODE = ("prediction/predictor.py", "prediction/validation.py", "protocol/metrics.py")
PREDICTION_CODE = (
    *TRAINING_CODE,
    "prediction/*.py",
    "runs/reconstructions.py",
    "runs/stages/check.py",
    "runs/stages/predict.py",
)
TIMING_CODE = (*PREDICTION_CODE, "protocol/timing.py")
SCORING_CODE = ("scoring/scores.py", "data/pairs.py")
REPORT_CODE = (
    "protocol/*.py",
    "scoring/fingerprint.py",
    "scoring/scores.py",
    "scoring/statistics.py",
    "data/sheet.py",
    "runs/stages/score.py",
    "runs/stages/cases.py",
)
# Beside the splits' digests in `Checked.samples`: frames that need no dataset.
MADE_UP = "made up"


@dataclass(frozen=True)
class CacheSlot:
    """One stage's place."""

    path: Path
    label: str

    def discard(self, before: float) -> None:
        """Remove finished work from before a time. Newer work is the redoing itself."""
        if (entry := read_entry(self.path)) and entry.created < before:
            remove(self.path)

    def find(self) -> CacheEntry | None:
        entry = read_entry(self.path)
        return entry if entry and _is_complete(entry) else None

    def obtain(
        self, build: Callable[[Path], Metadata], while_waiting: Callable[[], None]
    ) -> CacheEntry:
        return obtain(self.path, self.label, build, _is_complete, while_waiting)


@dataclass(frozen=True)
class Trainings:
    """The weights of one code, data and seed: an entry for each way in which the code behaved."""

    stem: Path
    label: str

    @property
    def in_progress(self) -> Path:
        """The folder of checkpoints. Its lock is held during training."""
        return self._numbered(0).with_suffix(UNFINISHED)

    def finished(self) -> list[CacheEntry]:
        """The one most recently made or confirmed comes first."""
        manifests = self.stem.parent.glob(f"{self.stem.name}????????/{MANIFEST}")
        entries = filter(None, (read_entry(manifest.parent) for manifest in manifests))
        return sorted(entries, key=lambda entry: entry.used, reverse=True)

    def free_slot(self) -> CacheSlot:
        taken = {entry.path for entry in self.finished()}
        places = map(self._numbered, range(1, len(taken) + 2))
        return CacheSlot(next(place for place in places if place not in taken), self.label)

    def discard(self, before: float) -> None:
        for entry in self.finished():
            CacheSlot(entry.path, self.label).discard(before)
        if all(file.stat().st_mtime < before for file in self.in_progress.glob("loop*")):
            remove(self.in_progress)

    def _numbered(self, number: int) -> Path:
        return self.stem.with_name(f"{self.stem.name}{number:08x}")


@dataclass(frozen=True)
class Checked:
    """Weights whose method has passed its checks.

    Unless it is self-contained, `samples` stand for its output on a few frames of each split, by
    the split's digest, and `behaviour` is shared by the seeds that are known to be one method.
    """

    weights: CacheEntry
    samples: Mapping[str, Any] = field(default_factory=dict)
    behaviour: str = ""


@dataclass(frozen=True)
class Outputs:
    """What the method itself produced. Images from another tool come with nothing else."""

    checked: Checked | None
    reconstructions: Mapping[str, CacheEntry]
    timing: CacheEntry | None

    @property
    def entries(self) -> list[CacheEntry]:
        weights = self.checked and self.checked.weights
        return [entry for entry in (weights, self.timing, *self.reconstructions.values()) if entry]


def trainings(job: Job) -> Trainings:
    code = harness_digest(*TRAINING_CODE, *VALIDATION_CODE * job.method.follows_validation)
    inputs = [_method(job, job.method.training_options), job.seed, code]
    slot = _slot(job, "weights", job.training_dataset, inputs)
    return Trainings(slot.path.with_name(slot.path.name[:16]), slot.label)


def skip_slot(job: Job) -> CacheSlot:
    """For the reason why a method does not apply."""
    return _slot(job, "checks", job.training_dataset, trainings(job).stem.name)


def check_slot(job: Job, weights: CacheEntry) -> CacheSlot:
    inputs = [_predictor(job, Checked(weights)), harness_digest(*PREDICTION_CODE)]
    return _slot(job, "checks", job.training_dataset, inputs)


def behaviour_slot(job: Job) -> CacheSlot:
    """One for all seeds."""
    inputs = [_method(job, job.method.options), harness_digest(*PREDICTION_CODE)]
    label = f"{job.method.label}, {job.settings.preset}: {job.training_dataset}"
    return CacheSlot(job.settings.cache / "behaviours" / digest(inputs), label)


def reconstructions_slot(job: Job, checked: Checked, split: StoredSplit) -> CacheSlot:
    frames = [split.metadata["digest"], checked.samples.get(split.metadata["digest"])]
    inputs = [_predictor(job, checked), frames, harness_digest(*PREDICTION_CODE)]
    return _slot(job, "reconstructions", f"{split.spec.name} {split.split}", inputs)


def timed_sequences(job: Job, checked: Checked) -> list[StoredSplit]:
    """For a stream, the suite's sets of sequences. Its timing uses the longest among them."""
    is_stream = "history" in checked.weights.metadata["uses"]
    return [split for split in job.suite.sets.values() if is_stream and split.metadata["sequences"]]


def timing_slot(job: Job, checked: Checked) -> CacheSlot:
    hardware = job.device.hardware.model_dump()
    frames = [(s.metadata["digest"], s.labels_digest) for s in timed_sequences(job, checked)]
    inputs = [_predictor(job, checked), hardware, frames, harness_digest(*TIMING_CODE)]
    return _slot(job, "timings", job.training_dataset, inputs)


def scores_slot(
    job: Job, reconstructions: CacheEntry, split: StoredSplit, metric: Metric
) -> CacheSlot:
    spec = metric.spec
    code = [spec.target, spec.version, spec.per, spec.colour, metric.source_key]
    code.append(harness_digest(*SCORING_CODE))
    inputs = [reconstructions.digest, split.metadata["digest"], code, metric.fingerprint]
    return _slot(job, "scores", f"{split.spec.name} {split.split} {spec.name}", inputs)


def report_slot(job: Job, outputs: Outputs, metrics: Sequence[Metric]) -> CacheSlot:
    inputs = [
        [(entry.path.name, entry.created) for entry in outputs.entries],
        [split.labels_digest for split in job.suite.sets.values()],
        [job.command, repr(job.suite.spec), repr([*metrics]), job.suite.protocol.id],
        [job.method.info().model_dump(), job.environment.model_dump()],
        outputs.checked and outputs.checked.behaviour,
        harness_digest(*REPORT_CODE),
    ]
    return _slot(job, "reports", job.suite.protocol.title, inputs)


def _method(job: Job, options: Mapping[str, object]) -> list[object]:
    spec, versions = job.method.spec, job.environment.versions
    files = {name: file for name, file in job.method.inputs.items() if name in options}
    # The file's own name is in the source digest; its folder must not matter.
    code = [Path(spec.target).name, spec.version, spec.self_contained, job.method.source.key]
    # Not the GPU's model: a training that is requeued onto another must go on where it was.
    numerics = [job.device.hardware.device, versions["torch"]]
    # A method may read any label of its training data, so all of them count.
    data = {name: [s.metadata["digest"], s.labels_digest] for name, s in job.training_data.items()}
    return [
        code,
        dict(options),
        dict(job.method.aids),
        job.method.start and job.method.start.info.sha256,
        files,
        data,
        job.calibration_digest,
        numerics,
        job.settings.accelerate,
    ]


def _predictor(job: Job, checked: Checked) -> list[object]:
    runtime = [job.settings.preset, job.environment.versions.get("onnxruntime")]
    runtime.append(job.device.hardware.accelerator)
    weights = [checked.weights.digest, checked.weights.created]
    sample = checked.samples.get(job.suite.training["val"].metadata["digest"])
    return [_method(job, job.method.options), job.seed, weights, sample, runtime]


def _is_complete(entry: CacheEntry) -> bool:
    return not entry.metadata.get("incomplete")


def _slot(job: Job, kind: str, about: str, inputs: object) -> CacheSlot:
    label = f"{job.method.label}, {job.settings.preset}, seed {job.seed}: {about}"
    return CacheSlot(job.settings.cache / kind / digest(inputs), label)
