"""A job: one method on one suite with one seed, and all that a worker needs to do it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scatterbench.cache import CacheEntry, cache_root, read_entry
from scatterbench.data.library import StoredSplit
from scatterbench.errors import InputError
from scatterbench.files import command_line, disguised
from scatterbench.machine import Device, environment
from scatterbench.plugin.options import Preset, Value
from scatterbench.plugin.selector import Selector
from scatterbench.plugin.source import SourceCode
from scatterbench.plugin.specs import MethodSpec, MetricSpec, SuiteSpec
from scatterbench.protocol.result import Environment, MethodInfo, Protocol, Result, StartInfo

WEIGHTS_FILE, RESULT_FILE = "weights.safetensors", "result.json"


def cached_weights(result: Result) -> CacheEntry:
    """The cache entry that holds exactly this result's weights."""
    label = result.method.label
    if result.weights is None:
        raise InputError(f"The run of {label} has no weights.")
    entry = read_entry(cache_root() / "weights" / Path(result.weights.key).name)
    if entry is None or entry.hashes.get(WEIGHTS_FILE) != result.weights.sha256:
        raise InputError(
            f"The weights of {label} are not in the cache at {cache_root()}. "
            f"To make them: {result.command}"
        )
    return entry


@dataclass(frozen=True)
class Start:
    """The weights file that a training begins with. The user named it as `shown`."""

    path: Path
    shown: str
    info: StartInfo


@dataclass(frozen=True)
class ChosenMethod:
    """A method with every option settled. `selector` picks it again on the command line.

    `inputs` holds, for each option that names a file, that file's digest. `given` builds a
    method that lives in this process, and has no target. `aids` are those of `AID_OPTIONS` that
    are turned on: they go to the loop, and `options` to the constructor. A `copied` one was given
    as a class, so that no command line can name it. Only one from outside has a `command`.
    """

    spec: MethodSpec
    options: Mapping[str, Value]
    label: str
    selector: str
    source: SourceCode
    error: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    given: Callable[..., Any] | None = None
    aids: Mapping[str, Value] = field(default_factory=dict)
    start: Start | None = None
    copied: bool = False
    command: str = ""

    @property
    def follows_validation(self) -> bool:
        """Whether its predictions decide on its weights, so that every option retrains."""
        return not self.aids.keys().isdisjoint(("keep_best", "patience"))

    @property
    def training_options(self) -> dict[str, Value]:
        declared, every = self.spec.options, self.follows_validation
        return {name: v for name, v in self.options.items() if every or declared[name].retrains}

    def info(self) -> MethodInfo:
        return MethodInfo(
            name=self.spec.name,
            label=self.label,
            version=self.spec.version,
            summary=self.spec.summary,
            citation=self.spec.citation,
            role=self.spec.role,
            uses=list(self.spec.uses),
            options={n: disguised(v) if isinstance(v, str) else v for n, v in self.options.items()},
            source_digest=self.source.digest,
            self_contained=self.spec.self_contained,
            aids=dict(self.aids),
            start=self.start.info if self.start else None,
        )


@dataclass(frozen=True)
class Metric:
    spec: MetricSpec
    source_key: str
    fingerprint: tuple[float | None, ...] = ()


@dataclass(frozen=True)
class Suite:
    """A suite with its data on disk, or with the `error` that kept them from being made."""

    spec: SuiteSpec
    protocol: Protocol
    training: Mapping[str, StoredSplit]
    clips: Mapping[str, StoredSplit]
    sets: Mapping[str, StoredSplit]
    metrics: tuple[Metric, ...]
    error: str | None = None


@dataclass(frozen=True)
class RunSettings:
    """One command's flags. It began at the time `started`."""

    preset: Preset
    accelerate: bool
    cache: Path
    results: Path
    started: float
    force: bool = False
    retime: bool = False
    reuse: bool = False
    jobs: int | None = None


@dataclass(frozen=True)
class Request:
    """A job that has no device yet."""

    method: ChosenMethod
    suite: Suite
    seed: int
    settings: RunSettings

    @property
    def training_data(self) -> dict[str, StoredSplit]:
        clips = self.suite.clips if "clips" in self.method.spec.uses else {}
        return {**self.suite.training, **clips}

    @property
    def training_dataset(self) -> str:
        return self.suite.training["train"].spec.name

    @property
    def calibration_digest(self) -> str:
        """Empty unless the method is given a calibration."""
        given = "medium" in self.method.spec.uses
        return self.suite.training["train"].calibration_digest if given else ""

    @property
    def trusts_cache(self) -> bool:
        """Whether cached weights are used without running `fit` again."""
        return self.method.spec.self_contained or self.settings.reuse

    def on(self, device: Device) -> "Job":
        surroundings = environment(device, self.settings.accelerate)
        return Job(self.method, self.suite, self.seed, self.settings, device, surroundings)


@dataclass(frozen=True)
class Job(Request):
    device: Device
    environment: Environment

    @property
    def command(self) -> str:
        if self.method.command:
            return self.method.command
        words = ["scatterbench", "run", "--method", self.method.selector]
        tested, trained_on = self.suite.protocol.suite, self.suite.protocol.trained_on
        words += ["--suite", trained_on, "--test-on", tested] if trained_on else ["--suite", tested]
        words += ["--preset", self.settings.preset]
        words += ["--seed", str(self.seed), "--device", self.device.hardware.device]
        if self.suite.protocol.data_seed:
            words += ["--data-seed", str(self.suite.protocol.data_seed)]
        if self.method.start:
            words += ["--start-from", self.method.start.shown]
        if self.method.copied:
            return self._as_call(dict(zip(words[4::2], words[5::2], strict=True)))
        return command_line(words if self.settings.accelerate else [*words, "--no-accelerate"])

    def _as_call(self, flags: Mapping[str, str]) -> str:
        keywords: dict[str, object] = {
            flag[2:].replace("-", "_"): int(text) if flag.endswith("seed") else text
            for flag, text in flags.items()
        }
        changed = {name: text for name, [text] in Selector.parse(self.method.selector).grid.items()}
        keywords |= {"options": changed} if changed else {}
        keywords |= {} if self.settings.accelerate else {"accelerate": False}
        spelled = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
        return f"scatterbench.run({self.method.spec.name}, {spelled})"

    def result(self, method: MethodInfo | None = None, **outcome: Any) -> Result:
        return Result(
            created=datetime.now(UTC),
            command=self.command,
            method=method or self.method.info(),
            protocol=self.suite.protocol,
            seed=self.seed,
            environment=self.environment,
            **outcome,
        )


@dataclass(frozen=True)
class Fitted:
    """Weights, and a sketch of the `output` of the instance, with `options`, that was fitted."""

    weights: CacheEntry
    options: Mapping[str, Value]
    output: dict[str, list[float]] | None

    @classmethod
    def of(cls, weights: CacheEntry) -> "Fitted":
        return cls(weights, weights.metadata["options"], weights.metadata["output"])


@dataclass(frozen=True)
class Mismatch:
    """`fit` did not repeat these cached checkpoints. `observed` is what it did instead."""

    checkpoints: frozenset[Path]
    observed: object
