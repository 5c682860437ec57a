"""What the stages that run a method's own code have in common."""

import resource
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch

from scatterbench.cache import Entry, Facts
from scatterbench.errors import MethodError
from scatterbench.plugin.source import source_of
from scatterbench.runs.job import Job
from scatterbench.runs.keys import Slot
from scatterbench.runs.loading import Factory, factory, load_target
from scatterbench.runs.machine import Device
from scatterbench.runs.watching import Watcher
from scatterbench.training.acceleration import Acceleration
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


class Workbench:
    """A job's device and method. `given` stands in for a method that has no source file."""

    def __init__(self, job: Job, monitor: Monitor, given: Factory | None = None) -> None:
        self.job, self._given = job, given
        self.device = use_device(job.device)
        self.watcher = Watcher(job.method.source, (job.settings.cache, job.settings.results))
        self.monitor = replace(monitor, progress=self._progress)
        self._outer = monitor
        self._notes: list[str] = []
        self.acceleration = Acceleration(self.device, job.settings.accelerate, self._note)

    @property
    def geometry(self) -> Geometry:
        facts = self.job.suite.training["train"].facts
        return Geometry.of(facts["speckle_shape"], facts["target_shape"])

    def new_method(self) -> BaseMethod:
        build = self._given or self._factory
        seed_everything(self.device, self.job.seed, "initialisation")
        return build(self.geometry).to(self.device)

    def obtain(self, slot: Slot, build: Callable[[Path], Facts]) -> Entry:
        """Fill a slot, recording the fallbacks taken and the files that the method read."""

        def watched_build(folder: Path) -> Facts:
            self.watcher.guard(folder)
            return {**build(folder), "watched": self.watcher.files(), "notes": self._notes}

        self.monitor.stop_if_asked()
        return slot.obtain(watched_build, self.monitor.wait)

    @cached_property
    def _factory(self) -> Factory:
        choice = self.job.method
        self.watcher.start()
        loaded = load_target(choice.spec.target)
        if source_of(choice.spec.target).digest != choice.source.digest:
            raise MethodError("Its code was edited during the run. Run it again.")
        return factory(loaded, choice.options, self._note)

    def _progress(self, stage: str, done: int, total: int) -> None:
        self.watcher.files()
        self._outer.progress(stage, done, total)

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)
            self._outer.note(note)
