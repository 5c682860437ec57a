"""Datasets and suites with their data's options, as in `fidelity[depth=1|2]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from scatterbench.errors import InputError
from scatterbench.plugin.options import PRESETS, Option, Preset, Value, spell
from scatterbench.plugin.registry import Registry
from scatterbench.plugin.selector import Selector
from scatterbench.plugin.specs import DatasetSpec, ScoredSet, SuiteSpec

VALIDATION = ".val"


@dataclass(frozen=True, kw_only=True)
class SuiteVariant(SuiteSpec):
    """A suite with the `options` of its datasets, and the values that a selector has `chosen`."""

    options: Mapping[str, Option] = field(default_factory=dict, repr=False)
    chosen: Mapping[str, Value] = field(default_factory=dict, repr=False)

    def changes(self, preset: Preset) -> dict[str, Value]:
        """The chosen values that are not the preset's."""
        chosen = sorted(self.chosen.items())
        return {name: v for name, v in chosen if v != self.options[name].value(preset)}

    def label(self, preset: Preset) -> str:
        """The one spelling of this suite, whichever way it was asked for."""
        return with_options(self.name, {n: spell_data(v) for n, v in self.changes(preset).items()})

    def recorded_label(self, preset: Preset) -> str:
        """As results have it, in every lab that has imported it from one bundle."""
        return replace(self, name=self.known_as or self.name).label(preset)

    def dataset_as_chosen(self, spec: DatasetSpec, preset: Preset) -> DatasetSpec:
        chosen = {name: v for name, v in self.changes(preset).items() if name in spec.options}
        if "train" in chosen and _counts_clips(self, spec):
            pairs, clips = (
                options["train"].value(preset) for options in (self.options, spec.options)
            )
            chosen["train"] = max(1, int(chosen["train"]) * int(clips) // int(pairs))
        return replace(spec, chosen=chosen)


def find_suites(selector: str, registry: Registry) -> list[SuiteVariant]:
    """A suite for each point of the selector's grid.

    `NAME.val` is the suite with its validation data in place of its test sets, for tuning.
    """
    if selector == "all":
        return [SuiteVariant(**vars(spec)) for spec in registry.suites]
    parsed = _parse_suite(selector)
    spec = _named_suite(parsed.name, registry)
    options = suite_options(spec, registry)
    points = _points(parsed, options)
    for dataset in _datasets(spec, registry):
        for name in parsed.grid.keys() & dataset.options.keys():
            if name != "train" or not _counts_clips(spec, dataset):
                _require_alike(spec, dataset, name, options[name], parsed.grid[name])
    return [SuiteVariant(**vars(spec), options=options, chosen=point) for point in points]


def find_suite(selector: str, registry: Registry) -> SuiteVariant:
    first, *others = find_suites(selector, registry)
    if others:
        raise InputError(f"Name one suite here. {selector} is {len(others) + 1} of them.")
    return first


def is_installed(selector: str, registry: Registry) -> bool:
    name = _parse_suite(selector).name
    return name in registry.suites or name.removesuffix(VALIDATION) in registry.suites


def find_dataset(selector: str, registry: Registry) -> DatasetSpec:
    parsed = Selector.parse(selector, "dataset")
    spec = registry.datasets[parsed.name]
    first, *others = _points(parsed, spec.options)
    if others:
        raise InputError(f"Give each option one value here. {selector} is a grid.")
    return replace(spec, chosen=first)


def suite_options(spec: SuiteSpec, registry: Registry) -> dict[str, Option]:
    """Those of its datasets, each as the first dataset that has it declares it."""
    options: dict[str, Option] = {}
    for dataset in _datasets(spec, registry):
        options |= {name: o for name, o in dataset.options.items() if name not in options}
    return options


def with_options(name: str, texts: Mapping[str, str]) -> str:
    listed = ",".join(f"{option}={text}" for option, text in sorted(texts.items()))
    return f"{name}[{listed}]" if listed else name


def spell_data(value: Value) -> str:
    """As people write it: `depth=2`, and not `depth=2.0`."""
    return spell(value).removesuffix(".0") if isinstance(value, float) else spell(value)


def _parse_suite(selector: str) -> Selector:
    if selector.endswith(f"]{VALIDATION}"):
        selector = selector.removesuffix(VALIDATION).replace("[", f"{VALIDATION}[", 1)
    return Selector.parse(selector, "suite")


def _named_suite(name: str, registry: Registry) -> SuiteSpec:
    if name in registry.suites or not name.endswith(VALIDATION):
        return registry.suites[name]
    spec = registry.suites[name.removesuffix(VALIDATION)]
    sets = (ScoredSet("val", spec.clips or spec.dataset, "val"),)
    known_as = spec.known_as and spec.known_as + VALIDATION
    return replace(spec, name=spec.name + VALIDATION, known_as=known_as, sets=sets, shift=None)


def _points(selector: Selector, options: Mapping[str, Option]) -> list[dict[str, Value]]:
    return [{name: p[name] for name in selector.grid} for p in selector.expand(options, "paper")]


def _datasets(spec: SuiteSpec, registry: Registry) -> list[DatasetSpec]:
    """A dataset that is missing is reported later, and fails only its own suite's rows."""
    names = [spec.dataset, *(scored.dataset for scored in spec.sets), spec.clips]
    known = {dataset.name: dataset for dataset in registry.datasets}
    return [known[name] for name in dict.fromkeys(names) if name in known]


def _counts_clips(suite: SuiteSpec, dataset: DatasetSpec) -> bool:
    """Then its `train` keeps its proportion to the training pairs."""
    return suite.dataset != dataset.name == suite.clips


def _require_alike(
    suite: SuiteSpec, dataset: DatasetSpec, name: str, offered: Option, texts: list[str]
) -> None:
    own = dataset.options[name]
    if any(own.value(preset) != offered.value(preset) for preset in PRESETS):
        raise InputError(
            f"Option {name} cannot be set for {suite.name}, whose datasets give it different "
            "defaults."
        )
    for text in texts:
        own.parse(name, text)
