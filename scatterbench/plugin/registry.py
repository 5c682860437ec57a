"""Finds plugins and collects their specs, so that a broken plugin breaks only itself."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

import pluggy

from scatterbench.errors import InputError, describe, unknown
from scatterbench.plugin import hooks
from scatterbench.plugin.quotes import QuoteSpec
from scatterbench.plugin.specs import DatasetSpec, MethodSpec, MetricSpec, Spec, SuiteSpec

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class PluginState:
    """What one plugin provides, or why it could not be loaded."""

    name: str
    version: str
    provides: tuple[str, ...] = ()
    error: str | None = None


class Catalogue(Generic[S]):
    """The specs of one kind, by name. A name that two plugins claim is an error to use."""

    def __init__(self, kind: str, spec_type: type[S], plugins: list[PluginState]) -> None:
        self.kind = kind
        self.spec_type = spec_type
        self._plugins = plugins
        self._claims: dict[str, list[tuple[str, S]]] = {}
        self._aliases: dict[str, S] = {}

    def add(self, plugin: str, spec: S) -> None:
        self._claims.setdefault(spec.name, []).append((plugin, spec))
        if alias := getattr(spec, "known_as", ""):
            self._aliases.setdefault(alias, spec)

    def prefer(self, name: str) -> None:
        """Let the name that this import's results record mean it, whoever else has that name."""
        spec = self[name]
        self._claims[getattr(spec, "known_as", "") or name] = self._claims[name]

    def __contains__(self, name: str) -> bool:
        return name in self._claims or name in self._aliases

    def __iter__(self) -> Iterator[S]:
        return (claims[0][1] for claims in self._claims.values() if len(claims) == 1)

    def __getitem__(self, name: str) -> S:
        if conflict := self.conflicts().get(name):
            raise InputError(conflict)
        if name in self._claims:
            return self._claims[name][0][1]
        if name in self._aliases:
            return self._aliases[name]
        message = str(unknown(self.kind, name, self._claims))
        if broken := [plugin.name for plugin in self._plugins if plugin.error]:
            message += f" Plugins that failed to load: {', '.join(broken)} (scatterbench doctor)."
        raise InputError(message)

    def conflicts(self) -> Mapping[str, str]:
        return {
            name: f"The {self.kind} {name!r} is defined more than once, by the plugins "
            f"{' and '.join(plugin for plugin, _ in claims)}. Rename or remove one."
            for name, claims in self._claims.items()
            if len(claims) > 1
        }


class Registry:
    """Every spec that the loaded plugins offer."""

    def __init__(self) -> None:
        self.plugins: list[PluginState] = []
        self.methods = Catalogue("method", MethodSpec, self.plugins)
        self.datasets = Catalogue("dataset", DatasetSpec, self.plugins)
        self.suites = Catalogue("suite", SuiteSpec, self.plugins)
        self.metrics = Catalogue("metric", MetricSpec, self.plugins)
        self.quotes = Catalogue("quote", QuoteSpec, self.plugins)
        self.catalogues: tuple[Catalogue[Any], ...] = (
            self.methods,
            self.datasets,
            self.suites,
            self.metrics,
            self.quotes,
        )

    def add_installed(self) -> None:
        for entry in sorted(entry_points(group=hooks.PROJECT), key=lambda entry: entry.name):
            self.add(entry.name, entry.load, entry.dist.version if entry.dist else "")

    def add(self, name: str, load: Callable[[], object], version: str = "") -> None:
        """Take all the specs of the plugin that `load` returns, or none and the reason."""
        try:
            # Standard output may be carrying JSON.
            with redirect_stdout(sys.stderr):
                offered = self._ask(load())
        except (Exception, SystemExit) as error:
            self.plugins.append(PluginState(name, version, error=describe(error)))
            return
        for catalogue, spec in offered:
            catalogue.add(name, spec)
        provides = tuple(f"{catalogue.kind} {spec.name}" for catalogue, spec in offered)
        self.plugins.append(PluginState(name, version, provides))

    def _ask(self, plugin: object) -> list[tuple[Catalogue[Any], Spec]]:
        # A manager of its own: in a shared one, a raising hook loses every plugin's answers.
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        manager.check_pending()
        offered = []
        for catalogue in self.catalogues:
            hook = getattr(manager.hook, f"{hooks.PROJECT}_{catalogue.kind}s")
            for spec in (spec for answer in hook() for spec in answer):
                if not isinstance(spec, catalogue.spec_type):
                    raise TypeError(f"{hook.name} must return {catalogue.spec_type.__name__}s")
                offered.append((catalogue, spec))
        return offered
