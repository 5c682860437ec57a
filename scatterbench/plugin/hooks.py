"""The hooks that a plugin may implement. Each returns specs, and none runs during a benchmark."""

from collections.abc import Iterable

import pluggy

from scatterbench.plugin.quotes import QuoteSpec
from scatterbench.plugin.specs import DatasetSpec, MethodSpec, MetricSpec, SuiteSpec

PROJECT = "scatterbench"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a function of a plugin as a hook, which returns a list of specs.

The function's name says which: `scatterbench_methods`, `scatterbench_datasets`,
`scatterbench_suites`, `scatterbench_metrics` or `scatterbench_quotes` (docs/plugins.md).

Example:
    ```python
    @sb.hookimpl
    def scatterbench_metrics():
        return [sb.MetricSpec(name="worst", target="my_lab:worst_error", higher_is_better=False)]
    ```
"""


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
