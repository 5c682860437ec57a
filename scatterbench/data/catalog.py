"""The registry of everything that can be named: installed plugins and imported datasets."""

from scatterbench.data.imported import imported_plugins
from scatterbench.plugin.registry import Registry


def load_registry() -> Registry:
    registry = Registry()
    registry.add_installed()
    for name, load in imported_plugins().items():
        registry.add(name, load)
    return registry
