"""What a result holds: one method, one suite, one seed. docs/results.md describes each field."""

import math
import os
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from scatterbench.files import digest, write_text
from scatterbench.plugin.options import Preset, Value
from scatterbench.plugin.specs import Origin, Role, origin_in_words
from scatterbench.protocol.limits import LARGEST_NUMBER
from scatterbench.protocol.packing import as_text

# Raised whenever a change to scoring or timing makes new numbers incomparable with old ones.
PROTOCOL_VERSION = 1
# The parameter of a set that counts the images that it lost, as their objects were trained on.
LEFT_OUT = "seen_in_training"
# A mean latency of more than this many medians takes the median's place.
UNEVEN = 1.25

Number = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Count = Annotated[int, Field(ge=0, lt=2**63)]


def significant(value: float, digits: int = 8) -> float:
    """A figure as it is stored. The default is for those that follow from raw values."""
    return float(f"{value:.{digits}g}")


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Summary(Record):
    """`ci95` is the interval's half-width and `cv` is in percent. None means undefined."""

    mean: float
    std: float | None
    median: float
    min: float
    max: float
    ci95: float | None
    cv: float | None


class SetScores(Record):
    """One test set. If it has a `breakdown`, each value of that label is a set `part_of` it.

    `labels` and `scores` have a value for each image, and `labels` always has `object`.
    `stability` has one for each sequence: `flicker`, and `<metric>_cv` for every metric.
    `summary` covers `scores` and, where it has any value, `stability`.
    """

    n: int
    part_of: str | None = None
    breakdown: str | None = None
    labels: dict[str, list[int] | list[Number] | list[str]]
    scores: dict[str, list[Number]]
    stability: dict[str, list[Number | None]] = {}
    summary: dict[str, Summary]

    @model_validator(mode="after")
    def _complete(self) -> "SetScores":
        if self.n < 1 or "object" not in self.labels or not set(self.scores) <= set(self.summary):
            raise ValueError("a set needs images, their objects, and a summary of each metric")
        for name, values in {**self.labels, **self.scores}.items():
            if len(values) != self.n:
                raise ValueError(f"{name} has {len(values)} values for {self.n} images")
        return self

    def brief(self) -> dict[str, Any]:
        """This set as `run --json` and `score --json` print it."""
        return {"n": self.n, **{name: s.model_dump() for name, s in self.summary.items()}}


class MetricInfo(Record):
    """`fingerprint` holds what a metric that is not self-contained gave on some fixed images."""

    version: str
    higher_is_better: bool
    unit: str
    decimals: int
    seed_spread: Annotated[float, Field(ge=0, le=LARGEST_NUMBER)] | None = None
    fingerprint: list[float | None] = []

    def is_same_metric(self, other: "MetricInfo") -> bool:
        """Whether scores by the two may share a column."""
        declared = {(info.version, info.higher_is_better, info.unit) for info in (self, other)}
        return len(declared) == 1 and all(
            a == b if a is None or b is None else math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-9)
            for a, b in zip(self.fingerprint, other.fingerprint, strict=False)
        )


class DataIdentity(Record):
    """One split. `digest` covers its frames; it is empty if the split could not be made."""

    dataset: str
    version: str
    split: str
    parameters: dict[str, Value]
    origin: Origin
    n: int
    digest: str


class Change(Record):
    """An option of the data that is not at its default, in the protocol's field that `of` names."""

    of: Literal["suite", "trained_on"]
    option: str
    value: Value
    default: Value


class Protocol(Record):
    """Everything that must be equal for two results to share a ranking.

    `suite` includes any options, as in `fidelity[depth=2]`. `trained_on` is set if `training` is
    that of another suite.
    """

    version: int
    suite: str
    suite_version: str
    preset: Preset
    data_seed: int
    rank_by: str
    shift: tuple[str, str] | None
    training: list[DataIdentity]
    sets: dict[str, DataIdentity]
    # Not written unless they are used, so that the ids of published results hold.
    trained_on: str | None = Field(default=None, exclude_if=not_)
    changes: list[Change] = Field(default=[], exclude_if=not_)

    @property
    def title(self) -> str:
        return f"{self.suite} trained on {self.trained_on}" if self.trained_on else self.suite

    @property
    def id(self) -> str:
        return digest(self.model_dump(mode="json"))

    @property
    def origin(self) -> Origin:
        """That of the least real set."""
        origins = [data.origin for data in self.sets.values()]
        return min(origins, key=get_args(Origin).index, default="simulated")

    @property
    def origin_in_words(self) -> str:
        return origin_in_words(self.origin)


class StartInfo(Record):
    """The weights that were fine-tuned. `name` is that of their file, or of their `run`'s data."""

    name: str
    sha256: str
    run: str = ""


class MethodInfo(Record):
    """`label` names the row: the name, with the options that differ from the preset's.

    Runs with one name, version and options are one method if their `behaviour` is equal too. It
    is empty if the method is `self_contained` and no option names a file, and in format 1.
    `aids` are the training aids that were turned on. The label names them, and any `start`.
    """

    name: str
    label: str
    version: str
    summary: str
    citation: str
    role: Role
    uses: list[str]
    options: dict[str, Value]
    source_digest: str
    self_contained: bool = False
    behaviour: str = ""
    aids: dict[str, Value] = {}
    start: StartInfo | None = None


class Hardware(Record):
    """Timings are ranked only within equal hardware. `accelerator` is None for a CPU run."""

    device: Literal["cpu", "cuda", "mps"]
    cpu: str
    threads: int
    accelerator: str | None

    def __str__(self) -> str:
        return self.accelerator or f"{self.cpu}, {self.threads} thread{'s' * (self.threads > 1)}"


class Environment(Record):
    hardware: Hardware
    accelerated: bool
    system: str
    versions: dict[str, str]


class TrainingRecord(Record):
    """`seconds` leaves out `compile_seconds`. `losses` are window means at `loss_steps`.

    `random` says whether the method draws random numbers, so that its scores depend on the seed.
    `validation_psnr` is the mean over `validation_frames` at each of `validation_steps`, and took
    `validation_seconds` of the `seconds`. With `keep_best`, the weights are those of `best_step`.
    """

    seconds: float
    compile_seconds: float
    steps: Count
    parameters: Count
    peak_memory_mb: float
    precision: str
    hardware: Hardware
    random: bool | None = None
    loss_steps: list[Count]
    losses: dict[str, list[Number | None]]
    validation_steps: list[Count] = []
    validation_psnr: list[Number | None] = []
    validation_frames: list[Count] = []
    validation_seconds: float = 0.0
    best_step: Count | None = None


class Latency(Record):
    """Milliseconds for a call. Results of 0.2.0 have no `mean`."""

    median: float
    mean: float | None = None
    p90: float
    p99: float

    @property
    def sustained(self) -> float:
        """The median, which ignores a disturbance, unless it hides the cost of slow calls."""
        return self.mean if self.mean and self.mean > UNEVEN * self.median else self.median


class Timing(Record):
    """`id` is new for every measurement, so that none is ever compared with itself."""

    id: str
    measured: AwareDatetime
    busy: bool
    latency_ms: Latency
    latency_samples_ms: list[Number]
    throughput_fps: float
    throughput_batch: Count
    batch_samples_ms: list[Number]
    peak_memory_mb: float
    inference_parameters: Count
    flops: Count
    network_calls: Count
    compile_seconds: float
    precision: str


class Turns(Record):
    """The mean latency in each round of a timing in turns. Those timed together share an `id`."""

    id: str
    latency_ms: Annotated[list[Annotated[Number, Field(gt=0)]], Field(min_length=4)]


class Drop(Record):
    """The fall in mean PSNR across the protocol's `shift`, with its 95% half-width."""

    psnr: float
    ci95: float


class Weights(Record):
    """Where the weights lie in the cache, and their SHA-256.

    Unless the method is self-contained, `output` sketches what it gave for some made-up frames.
    """

    key: str
    sha256: str
    output: dict[str, list[float]] = {}


class Verification(Record):
    """`verify` scored the run again from its weights or reconstructions, and got these scores."""

    level: Literal["reconstructions", "weights"]
    date: AwareDatetime
    scores_digest: str


class Result(Record):
    """One method's scores, training and timing on one suite, with one seed.

    Attributes:
        format: The format of the file that it was read from.
        status: "ok", or "failed" for a run that has an `error` and no scores.
        error: Why the run failed.
        created: When the run was made.
        command: The command that makes this run again.
        method: The method's name, label, version, role, options and source digest.
        protocol: The suite, preset and data. Results are ranked together only if it is equal.
        seed: The training seed.
        environment: The hardware, acceleration and library versions.
        metrics: Each metric's version, direction and unit.
        sets: For each test set: `n`, `labels` and `scores` by image, `stability` by sequence,
            and a `summary` of each metric.
        clipped: The share of each set's reconstructed pixels that lay outside [0, 1], if known.
        drop: The fall in mean PSNR across the suite's shift, with its 95% interval.
        training: Time, steps, parameters, peak memory, and the loss and validation curves.
        timing: Latency and throughput, with their raw samples.
        weights: Where the weights lie in the cache, and their SHA-256.
        reconstructions: The SHA-256 of each set's reconstructions, which finds them in the cache.
        notes: What the run remarked on, such as a metric that failed.
        turns: What `time_in_turns` measured.
        verification: What `verify(record=True)` found.
    """

    format: Literal[1, 2] = 2
    status: Literal["ok", "failed"]
    error: str | None = None
    created: AwareDatetime
    command: str
    method: MethodInfo
    protocol: Protocol
    seed: int
    environment: Environment
    metrics: dict[str, MetricInfo] = {}
    sets: dict[str, SetScores] = {}
    clipped: dict[str, Number] = {}
    drop: Drop | None = None
    training: TrainingRecord | None = None
    timing: Timing | None = None
    weights: Weights | None = None
    reconstructions: dict[str, str] = {}
    notes: list[str] = []
    turns: Turns | None = None
    verification: Verification | None = None

    @model_validator(mode="after")
    def _scored_only_if_ok(self) -> "Result":
        if self.status == "failed" and (self.sets or not self.error):
            raise ValueError("a failed run has an error and no scores")
        if self.status == "ok":
            if not self.sets or not set(self.protocol.sets) <= set(self.sets):
                raise ValueError("a finished run has scores for every set of its protocol")
            for name, scored in self.sets.items():
                if not {self.protocol.rank_by} <= set(scored.scores) <= set(self.metrics):
                    raise ValueError(f"the metrics of set {name} are not those of the run")
        return self

    @property
    def scores_digest(self) -> str:
        """A digest of every per-image score, which ties a `verification` to them."""
        return digest({name: scored.scores for name, scored in self.sets.items()})

    def save(self, path: str | os.PathLike[str], *, packed: bool = False) -> None:
        """Write the result as JSON, in place of any file that is there.

        Args:
            path: The file to write.
            packed: Compress the long lists, such as per-image scores, into one string. Nothing
                is lost, and summaries stay readable. A result of format 1 is never packed.
        """
        write_text(Path(path), as_text(self, packed and self.format > 1))
