"""What the stages that run a method's own code have in common."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from scatterbench.cache import CacheEntry, Metadata
from scatterbench.errors import MethodError
from scatterbench.plugin.options import Value
from scatterbench.plugin.source import source_of
from scatterbench.progress import Monitor
from scatterbench.runs.job import WEIGHTS_FILE, Job
from scatterbench.runs.stages.keys import CacheSlot
from scatterbench.training.acceleration import Acceleration, use_device
from scatterbench.training.loading import factory, load_target, new_method
from scatterbench.training.method import BaseMethod, Geometry
from scatterbench.training.weights import load_weights


class StageContext:
    """A job's device and method."""

    def __init__(self, job: Job, monitor: Monitor) -> None:
        self.job, self.monitor = job, monitor
        self.device = use_device(job.device)
        self._started = time.perf_counter()
        self._notes: list[str] = []
        self.acceleration = Acceleration(self.device, job.settings.accelerate, self._note)

    @property
    def cpu(self) -> str | None:
        """Names arithmetic that repeats itself exactly, which a GPU's does not."""
        return str(self.job.device.hardware) if self.device.type == "cpu" else None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def new_method(self, options: Mapping[str, Value] | None = None) -> BaseMethod:
        choice, train = self.job.method, self.job.suite.training["train"]
        pairs = train.pairs(calibrated=bool(self.job.calibration_digest))
        build = choice.given or factory(self._loaded, options or choice.options, self._note)
        geometry = Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration)
        return new_method(build, geometry, self.device, self.job.seed)

    def load_method(
        self, weights: CacheEntry, options: Mapping[str, Value] | None = None
    ) -> BaseMethod:
        method = self.new_method(options)
        method.load_state_dict(load_weights(weights.path / WEIGHTS_FILE)[0])
        return method

    def obtain(self, slot: CacheSlot, build: Callable[[Path], Metadata]) -> CacheEntry:
        """Fill a slot, recording the fallbacks taken."""
        return slot.obtain(
            lambda folder: {**build(folder), "notes": self._notes}, self.monitor.wait
        )

    @cached_property
    def _loaded(self) -> Any:
        choice = self.job.method
        loaded = load_target(choice.spec.target)
        if source_of(choice.spec.target).digest != choice.source.digest:
            raise MethodError("Its code was edited during the run. Run it again.")
        return loaded

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)
            self.monitor.note(note)
