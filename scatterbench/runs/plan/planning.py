"""From what the user asked for to a list of requests. Bad input is refused before any work."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from scatterbench.data.catalog import load_registry
from scatterbench.errors import InputError, unknown
from scatterbench.machine import check_device_name, find_devices
from scatterbench.plugin.options import PRESETS, Preset
from scatterbench.plugin.source import source_of
from scatterbench.plugin.variants import SuiteVariant, find_suites
from scatterbench.progress import Monitor
from scatterbench.runs.job import ChosenMethod, Request, RunSettings, Start, Suite
from scatterbench.runs.plan.methods import NamedMethod, choose_methods
from scatterbench.runs.plan.start import require_fitting_starts, starting_from
from scatterbench.runs.plan.suites import prepare_suite, require_only_test_options

# BBDM, the largest built-in method, takes about 10.5 GB in float32, and CUDA needs some for itself.
PAPER_GIGABYTES = 12


def default_preset(device: str, executor: str = "local") -> tuple[Preset, str]:
    """The preset for these devices, and the words for what it depends on."""
    if executor == "slurm":
        # A cluster's GPUs need not be visible from where jobs are submitted.
        return ("paper", "with CUDA") if device.startswith("cuda") else ("quick", "without CUDA")
    devices = find_devices(device)
    if not devices[0].name.startswith("cuda"):
        return "quick", "without CUDA"
    # Any of them may get any training. Not the free memory: the same command must mean the same.
    smallest = min(devices, key=lambda one: one.memory_bytes)
    if smallest.memory_bytes < PAPER_GIGABYTES * 1e9:
        return "quick", f"while {smallest.name} has under {PAPER_GIGABYTES} GB"
    return "paper", "with CUDA"


def settle_preset(preset: str | None, device: str, executor: str = "local") -> Preset:
    """The preset that is named, or else the default. A device that is absent is refused."""
    check_device_name(device)
    default, _ = default_preset(device, executor)
    name = preset or default
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return name


@dataclass(frozen=True)
class Plan:
    """`controls` are those that the user did not ask for, and that every run shows."""

    methods: list[ChosenMethod]
    controls: list[ChosenMethod]
    prepare: Callable[[Monitor], list[Suite]]

    def requests(
        self, seeds: Sequence[int], settings: RunSettings, monitor: Monitor
    ) -> list[Request]:
        suites = self.prepare(monitor)
        # Controls go first: they take seconds, and then a stopped run already has them.
        seeded = [(control, 0) for control in self.controls]
        seeded += [(method, seed) for method in self.methods for seed in seeds]
        requests = [
            Request(method, suite, seed, settings) for method, seed in seeded for suite in suites
        ]
        require_fitting_starts(requests, Monitor(monitor.progress))
        return requests


def make_plan(
    methods: Sequence[NamedMethod],
    suites: Sequence[str],
    preset: Preset,
    data_seed: int,
    monitor: Monitor,
    reuse: bool = False,
    test_on: Sequence[str] = (),
    options: Mapping[str, object] | None = None,
    start: Start | None = None,
) -> Plan:
    if not suites:
        raise InputError("Name at least one suite.")
    if data_seed < 0:
        raise InputError(f"The data seed must not be negative, and {data_seed} is.")
    registry, find_source = load_registry(), cache(source_of)

    def distinct(selectors: Sequence[str]) -> list[SuiteVariant]:
        found = (spec for selector in selectors for spec in find_suites(selector, registry))
        return list({spec.label(preset): spec for spec in found}.values())

    trained, tested = distinct(suites), distinct(test_on)
    for spec in tested:
        require_only_test_options(spec, registry, preset)
    chosen = choose_methods(methods, registry, preset, find_source, monitor, reuse, options)
    chosen = [starting_from(start, choice) for choice in chosen] if start else chosen
    labels = {choice.label for choice in chosen}
    missing = [s.name for s in registry.methods if s.role != "method" and s.name not in labels]
    controls = choose_methods(missing, registry, preset, find_source, monitor)
    clips = any("clips" in choice.spec.uses for choice in chosen)

    since = 0.0 if reuse else time.time()

    def prepare(monitor: Monitor) -> list[Suite]:
        shared = (registry, preset, data_seed, clips, find_source, monitor, since)
        prepared = (
            prepare_suite(spec, *shared, trained_on=teacher if tested else None)
            for teacher in trained
            for spec in tested or [teacher]
        )
        return list(
            {(suite.protocol.title, suite.protocol.id): suite for suite in prepared}.values()
        )

    return Plan(chosen, controls, prepare)
