"""`doctor`: versions, devices, and the state of each plugin."""

from dataclasses import dataclass, replace
from pathlib import Path

from scatterbench.cache import cache_root
from scatterbench.data.catalog import load_registry
from scatterbench.errors import ScatterbenchError, describe
from scatterbench.machine import accelerators, environment, find_devices, passed_over
from scatterbench.plugin.registry import PluginState, Registry
from scatterbench.progress import Monitor
from scatterbench.workers.processes import in_worker


@dataclass(frozen=True)
class Diagnosis:
    versions: dict[str, str]
    devices: dict[str, str]
    cache: Path
    plugins: list[PluginState]
    conflicts: list[str]

    @property
    def healthy(self) -> bool:
        return not self.conflicts and not any(plugin.error for plugin in self.plugins)


def diagnose() -> Diagnosis:
    """Check the installation, as `scatterbench doctor` does. This imports each plugin's code.

    Returns:
        A report of `versions`, `devices`, the `cache` folder, `plugins` (each with its `error`, if
        any) and `conflicts` between names. Its `healthy` is true if there is no error or conflict.
    """
    registry, cpu = load_registry(), find_devices("cpu")[0]
    return Diagnosis(
        versions=environment(cpu, True).versions,
        devices={"cpu": str(cpu.hardware), **accelerators(), **passed_over()},
        cache=cache_root(),
        plugins=[_with_code_loaded(plugin, registry) for plugin in registry.plugins],
        conflicts=[text for kind in registry.catalogues for text in kind.conflicts().values()],
    )


def _with_code_loaded(plugin: PluginState, registry: Registry) -> PluginState:
    targets = [
        spec.target
        for catalogue in registry.catalogues
        for spec in catalogue
        if f"{catalogue.kind} {spec.name}" in plugin.provides
        if vars(spec).get("target")
    ]
    try:
        if targets:
            in_worker(Monitor(), "scatterbench.runs.stages.tasks:load_all", targets)
    except ScatterbenchError as error:
        return replace(plugin, error=describe(error))
    return plugin
