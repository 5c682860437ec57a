"""A job: one method on one suite with one seed, and all that a worker needs to do it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scatterbench.data.library import StoredSplit
from scatterbench.files import disguised
from scatterbench.plugin.options import Preset, Value
from scatterbench.plugin.source import Source
from scatterbench.plugin.specs import MethodSpec, MetricSpec, SuiteSpec
from scatterbench.protocol.result import Environment, MethodInfo, Protocol, Result
from scatterbench.runs.machine import Device


@dataclass(frozen=True)
class Choice:
    """A method with every option settled. `selector` picks it again on the command line.

    `inputs` holds, for each option that names a file, that file's digest.
    """

    spec: MethodSpec
    options: Mapping[str, Value]
    label: str
    selector: str
    source: Source
    error: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)

    @property
    def training_options(self) -> dict[str, Value]:
        return {name: v for name, v in self.options.items() if self.spec.options[name].retrains}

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
        )


@dataclass(frozen=True)
class Metric:
    spec: MetricSpec
    source_key: str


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
class Settings:
    """Work cached before `redo_before`, and timings from before `retime_before`, are redone."""

    preset: Preset
    accelerate: bool
    cache: Path
    results: Path
    redo_before: float = 0.0
    retime_before: float = 0.0


@dataclass(frozen=True)
class Request:
    """A job that has no device yet."""

    method: Choice
    suite: Suite
    seed: int
    settings: Settings

    @property
    def training_data(self) -> dict[str, StoredSplit]:
        clips = self.suite.clips if "clips" in self.method.spec.uses else {}
        return {**self.suite.training, **clips}


@dataclass(frozen=True)
class Job(Request):
    device: Device
    environment: Environment

    @property
    def command(self) -> str:
        if not self.method.spec.target:
            preset, name = self.settings.preset, self.method.label
            return f"scatterbench.evaluate(model, {self.suite.spec.name!r}, {name=}, {preset=})"
        words = ["scatterbench", "run", "--method", self.method.selector]
        words += ["--suite", self.suite.spec.name, "--preset", self.settings.preset]
        words += ["--seed", str(self.seed), "--device", self.device.hardware.device]
        if self.suite.protocol.data_seed:
            words += ["--data-seed", str(self.suite.protocol.data_seed)]
        return shlex.join(words if self.settings.accelerate else [*words, "--no-accelerate"])

    def result(self, **outcome: Any) -> Result:
        return Result(
            created=datetime.now(UTC),
            command=self.command,
            method=self.method.info(),
            protocol=self.suite.protocol,
            seed=self.seed,
            environment=self.environment,
            **outcome,
        )
