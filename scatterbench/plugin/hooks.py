"""The hooks that a plugin may implement. Each returns specs, and none runs during a benchmark."""

from collections.abc import Iterable

import pluggy

from scatterbench.plugin.quotes import QuoteSpec
from scatterbench.plugin.specs import DatasetSpec, MethodSpec, MetricSpec, SuiteSpec

PROJECT = "scatterbench"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def scatterbench_methods() -> Iterable[MethodSpec] | None:
    """The methods that the plugin adds."""


@hookspec
def scatterbench_datasets() -> Iterable[DatasetSpec] | None:
    """The datasets that the plugin adds."""


@hookspec
def scatterbench_suites() -> Iterable[SuiteSpec] | None:
    """The suites that the plugin adds."""


@hookspec
def scatterbench_metrics() -> Iterable[MetricSpec] | None:
    """The metrics that the plugin adds."""


@hookspec
def scatterbench_quotes() -> Iterable[QuoteSpec] | None:
    """Published figures to show beside measured ones."""
