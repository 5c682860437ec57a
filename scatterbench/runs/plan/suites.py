"""From a suite's spec to its data on disk and the protocol that they define."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Literal

from scatterbench.data.catalog import load_registry
from scatterbench.data.importing.wording import spell_shape
from scatterbench.data.library import StoredSplit, as_recorded, open_split, whole_import
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError, ScatterbenchError, describe, unknown
from scatterbench.plugin.options import Preset
from scatterbench.plugin.registry import Registry
from scatterbench.plugin.source import SourceCode, source_of
from scatterbench.plugin.specs import DatasetSpec, SuiteSpec
from scatterbench.plugin.variants import VALIDATION, SuiteVariant, find_suite
from scatterbench.progress import Monitor
from scatterbench.protocol.result import PROTOCOL_VERSION, Change, DataIdentity, Protocol
from scatterbench.runs.job import Metric, Suite
from scatterbench.runs.plan.leaks import without_seen
from scatterbench.runs.plan.scales import on_training_scale

TRAINING_SPLITS = ("train", "val")


def prepare_suite(
    spec: SuiteVariant,
    registry: Registry,
    preset: Preset,
    data_seed: int,
    with_clips: bool,
    find_source: Callable[[str], SourceCode],
    monitor: Monitor,
    made_since: float = 0.0,
    trained_on: SuiteVariant | None = None,
) -> Suite:
    """The sets of `spec`, with its own training data or those of `trained_on`.

    A suite that cannot be prepared carries the cause, and fails only its own rows. Two suites
    that do not go together raise an `InputError`.
    """
    if trained_on:
        trained_on = _unless_the_same(trained_on, spec, registry, preset)
    teacher = trained_on or spec

    def announce(label: str) -> None:
        monitor.progress(f"generating {label}", 0, 0)

    def open_(suite: SuiteVariant, dataset: str, split: str) -> StoredSplit:
        chosen = suite.dataset_as_chosen(registry.datasets[dataset], preset)
        return open_split(chosen, split, data_seed, preset, announce, find_source, made_since)

    def protocol(training: dict[str, StoredSplit], sets: dict[str, StoredSplit]) -> Protocol:
        stored = all(split.spec.folder for split in (*training.values(), *sets.values()))
        return Protocol(
            version=PROTOCOL_VERSION,
            suite=spec.recorded_label(preset),
            suite_version=spec.version,
            preset=preset,
            # Imported data do not depend on the seed, so it must not split their board.
            data_seed=0 if sets and stored else data_seed,
            rank_by=spec.rank_by,
            shift=spec.shift,
            training=[identity(split) for split in training.values()],
            sets={name: identity(split) for name, split in sets.items()},
            trained_on=trained_on.recorded_label(preset) if trained_on else None,
            changes=[*_changes("suite", spec, preset), *_changes("trained_on", trained_on, preset)],
        )

    try:
        metrics = _metrics(spec, registry, find_source)
        training = {split: open_(teacher, teacher.dataset, split) for split in TRAINING_SPLITS}
        sets = {scored.name: open_(spec, scored.dataset, scored.split) for scored in spec.sets}
        clips = {}
        if teacher.clips and (with_clips or trained_on):
            clips = {f"{s}_clips": open_(teacher, teacher.clips, s) for s in TRAINING_SPLITS}
        given = [*training.values(), *clips.values()]
        _check(spec, given if trained_on else [*given, *sets.values()])
    except ScatterbenchError as error:
        return Suite(spec, protocol({}, {}), {}, {}, {}, (), describe(error))
    if trained_on:
        for split in sets.values():
            _require_fit(training["train"], split, protocol({}, {}))
        sets = {name: without_seen(split, _seen(given, split)) for name, split in sets.items()}
        sets = {name: on_training_scale(split, training["train"]) for name, split in sets.items()}
    return Suite(spec, protocol(training, sets), training, clips, sets, metrics)


def installed_suite(protocol: Protocol, registry: Registry) -> Suite:
    """What this installation makes of a result's suite, which may not be what the result had."""
    spec = find_suite(protocol.suite, registry)
    trained_on = find_suite(protocol.trained_on, registry) if protocol.trained_on else None
    data = (registry, protocol.preset, protocol.data_seed)
    return prepare_suite(spec, *data, False, cache(source_of), Monitor(), trained_on=trained_on)


def require_only_test_options(tested: SuiteVariant, registry: Registry, preset: Preset) -> None:
    """An option that reaches none of the sets would name a condition that was never tested."""
    for name in tested.changes(preset):
        options = ((s.split, registry.datasets[s.dataset].options.get(name)) for s in tested.sets)
        if not any(o and split in (o.splits or [split]) for split, o in options):
            raise InputError(
                f"Option {name} changes no set of {tested.name}, so --test-on has no use for it. "
                "Give it to --suite."
            )


def identity(split: StoredSplit) -> DataIdentity:
    # The frames of a self-contained dataset settle its calibration. Those of any other do not.
    calibrated = split.calibration_digest and not split.spec.self_contained
    calibration = {"calibration": split.calibration_digest[:16]} if calibrated else {}
    return DataIdentity(
        dataset=split.spec.known_as or split.spec.name,
        version=split.spec.version,
        split=split.split,
        parameters={**split.parameters, **calibration},
        origin=split.spec.origin,
        n=split.metadata["n"],
        digest=split.metadata["digest"],
    )


def registry_for(protocol: Protocol) -> Registry:
    """In it, the name of a result's dataset means the import that has its frames."""
    registry = load_registry()
    for data in protocol.training[-1:]:
        for spec in (spec for spec in list(registry.datasets) if spec.known_as == data.dataset):
            with suppress(InputError):
                _reopen(spec, data, protocol)
                registry.datasets.prefer(spec.name)
                registry.suites.prefer(spec.name)
    return registry


def validation_speckle(protocol: Protocol) -> Frames:
    """The frames that a result was timed on, which must still be the same here."""
    return recorded_split(protocol.training[-1], protocol).pairs().speckle


def recorded_split(data: DataIdentity, protocol: Protocol) -> StoredSplit:
    return _reopen(registry_for(protocol).datasets[data.dataset], data, protocol)


def _reopen(spec: DatasetSpec, data: DataIdentity, protocol: Protocol) -> StoredSplit:
    chosen = as_recorded(spec, data.parameters)
    split = open_split(chosen, data.split, protocol.data_seed, protocol.preset, made_since=0)
    if identity(split) != data:
        raise InputError(f"The {data.split} split of {data.dataset} is not the one in the result.")
    return split


def _metrics(
    spec: SuiteSpec, registry: Registry, find_source: Callable[[str], SourceCode]
) -> tuple[Metric, ...]:
    everywhere = [metric.name for metric in registry.metrics if metric.everywhere]
    chosen = [
        registry.metrics[n] for n in dict.fromkeys([*everywhere, *spec.metrics, spec.rank_by])
    ]
    return tuple(Metric(metric, find_source(metric.target).key) for metric in chosen)


def _check(spec: SuiteSpec, splits: list[StoredSplit]) -> None:
    if not spec.sets:
        raise InputError(f"The suite {spec.name} has no sets to score.")
    for name in set(spec.shift or ()) - {scored.name for scored in spec.sets}:
        raise unknown(f"set in the shift of {spec.name}", name, (s.name for s in spec.sets))
    sizes = {(*s.metadata["speckle_shape"], *s.metadata["target_shape"]) for s in splits}
    if len(sizes) > 1:
        raise InputError(f"The splits of the suite {spec.name} have frames of different sizes.")


def _unless_the_same(
    trained_on: SuiteVariant, tested: SuiteVariant, registry: Registry, preset: Preset
) -> SuiteVariant | None:
    """A suite that is tested on its own sets, or on its validation data, has an ordinary result."""

    def plain(suite: SuiteVariant) -> SuiteVariant:
        known = suite.name in registry.suites
        names = {key: getattr(suite, key).removesuffix(VALIDATION) for key in ("name", "known_as")}
        return suite if known else replace(suite, **names)

    same = plain(trained_on).label(preset) == plain(tested).label(preset)
    return None if same else plain(trained_on)


def _changes(
    of: Literal["suite", "trained_on"], suite: SuiteVariant | None, preset: Preset
) -> Iterator[Change]:
    if suite:
        for name, value in suite.changes(preset).items():
            yield Change(of=of, option=name, value=value, default=suite.options[name].value(preset))


def _seen(given: list[StoredSplit], tested: StoredSplit) -> list[StoredSplit]:
    """All of an import counts, so that every size of its training set is tested on the same."""
    splits = (split for split in given if not split.split == tested.split == "val")
    return [whole_import(s.spec, s.split) if s.spec.folder else s for s in splits]


def _require_fit(trained: StoredSplit, tested: StoredSplit, protocol: Protocol) -> None:
    def sizes(split: StoredSplit) -> str:
        shapes = (split.metadata["speckle_shape"], split.metadata["target_shape"])
        return "speckle {} and targets {}".format(*map(spell_shape, shapes))

    if sizes(trained) != sizes(tested):
        raise InputError(
            f"Weights from {protocol.trained_on} ({sizes(trained)}) do not fit the frames of "
            f"{protocol.suite} ({sizes(tested)})."
        )
