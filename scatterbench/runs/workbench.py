"""What the stages that run a method's own code have in common."""

import resource
import sys
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from scatterbench.cache import Entry, Facts
from scatterbench.errors import MethodError
from scatterbench.plugin.options import Value
from scatterbench.plugin.source import source_of
from scatterbench.runs.job import WEIGHTS_FILE, Job
from scatterbench.runs.keys import Slot
from scatterbench.runs.loading import Factory, factory, load_target
from scatterbench.runs.machine import Device
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.checkpoint import load_tensors
from scatterbench.training.method import BaseMethod, Geometry
from scatterbench.training.pacing import Monitor
from scatterbench.training.seeding import seed_everything


def use_device(device: Device) -> torch.device:
    chosen = torch.device(device.name)
    torch.set_num_threads(device.hardware.threads)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    return chosen


def peak_memory_mb(device: torch.device) -> float:
    """Allocated memory on CUDA; elsewhere the whole process's, torch itself included."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def new_method(build: Factory, geometry: Geometry, device: torch.device, seed: int) -> BaseMethod:
    """The same in every process, including whatever random values it keeps outside its weights."""
    seed_everything(device, seed, "initialisation")
    return build(geometry).to(device)


class Workbench:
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
        choice, facts = self.job.method, self.job.suite.training["train"].facts
        build = choice.given or factory(self._loaded, options or choice.options, self._note)
        geometry = Geometry.of(facts["speckle_shape"], facts["target_shape"])
        return new_method(build, geometry, self.device, self.job.seed)

    def load_method(self, weights: Entry, options: Mapping[str, Value] | None = None) -> BaseMethod:
        method = self.new_method(options)
        method.load_state_dict(load_tensors(weights.path / WEIGHTS_FILE)[0])
        return method

    def obtain(self, slot: Slot, build: Callable[[Path], Facts]) -> Entry:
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
