"""The registry of everything that can be named: installed plugins and imported datasets."""

from typing import Any

from scatterbench.data.imported import imported_plugins
from scatterbench.errors import unknown
from scatterbench.plugin.registry import Registry

KINDS = ("methods", "datasets", "suites", "metrics")


def load_registry() -> Registry:
    registry = Registry()
    registry.add_installed()
    for name, load in imported_plugins().items():
        registry.add(name, load)
    return registry


def list_specs(kind: str) -> list[Any]:
    """List what can be run: all that is built in, installed as a plugin, or imported.

    Args:
        kind: "methods", "datasets", "suites" or "metrics".

    Returns:
        A `MethodSpec`, `DatasetSpec`, `SuiteSpec` or `MetricSpec` for each.

    Example:
        ```python
        for suite in sb.list_specs("suites"):
            print(suite.name, [scored.name for scored in suite.sets])
        ```
    """
    if kind not in KINDS:
        raise unknown("thing to list", kind, KINDS)
    return list(getattr(load_registry(), kind))
