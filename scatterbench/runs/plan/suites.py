"""From a suite's spec to its data on disk and the protocol that they define."""

from collections.abc import Callable
from dataclasses import replace

from scatterbench.data.library import StoredSplit, open_split
from scatterbench.errors import InputError, ScatterbenchError, describe, unknown
from scatterbench.plugin.options import Preset
from scatterbench.plugin.registry import Registry
from scatterbench.plugin.source import SourceCode
from scatterbench.plugin.specs import ScoredSet, SuiteSpec
from scatterbench.progress import Monitor
from scatterbench.protocol.result import PROTOCOL_VERSION, DataIdentity, Protocol
from scatterbench.runs.job import Metric, Suite

TRAINING_SPLITS = ("train", "val")
VALIDATION = ".val"


def find_suite(name: str, registry: Registry) -> SuiteSpec:
    """`NAME.val` is the suite with its validation data in place of its test sets, for tuning."""
    if name in registry.suites or not name.endswith(VALIDATION):
        return registry.suites[name]
    spec = registry.suites[name.removesuffix(VALIDATION)]
    sets = (ScoredSet("val", spec.clips or spec.dataset, "val"),)
    return replace(spec, name=name, sets=sets, shift=None)


def prepare_suite(
    spec: SuiteSpec,
    registry: Registry,
    preset: Preset,
    data_seed: int,
    with_clips: bool,
    find_source: Callable[[str], SourceCode],
    monitor: Monitor,
    made_since: float = 0.0,
) -> Suite:
    """A suite that cannot be prepared carries the cause, and fails only its own rows."""

    def announce(label: str) -> None:
        monitor.progress(f"generating {label}", 0, 0)

    def open_(dataset: str, split: str) -> StoredSplit:
        return open_split(
            registry.datasets[dataset], split, data_seed, preset, announce, find_source, made_since
        )

    try:
        metrics = _metrics(spec, registry, find_source)
        training = {split: open_(spec.dataset, split) for split in TRAINING_SPLITS}
        sets = {scored.name: open_(scored.dataset, scored.split) for scored in spec.sets}
        clips = (
            {f"{split}_clips": open_(spec.clips, split) for split in TRAINING_SPLITS}
            if spec.clips and with_clips
            else {}
        )
        _check(spec, training, sets, clips)
    except ScatterbenchError as error:
        return Suite(
            spec, _protocol(spec, preset, data_seed, {}, {}), {}, {}, {}, (), describe(error)
        )
    protocol = _protocol(spec, preset, data_seed, training, sets)
    return Suite(spec, protocol, training, clips, sets, metrics)


def identity(split: StoredSplit) -> DataIdentity:
    return DataIdentity(
        dataset=split.spec.name,
        version=split.spec.version,
        split=split.split,
        parameters=split.parameters,
        origin=split.spec.origin,
        n=split.metadata["n"],
        digest=split.metadata["digest"],
    )


def reopen(data: DataIdentity, protocol: Protocol, registry: Registry) -> StoredSplit:
    """The split that a result names, which must still be the same here."""
    split = open_split(
        registry.datasets[data.dataset],
        data.split,
        protocol.data_seed,
        protocol.preset,
        made_since=0,
    )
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


def _check(
    spec: SuiteSpec, training: dict[str, StoredSplit], *others: dict[str, StoredSplit]
) -> None:
    if not spec.sets:
        raise InputError(f"The suite {spec.name} has no sets to score.")
    for name in set(spec.shift or ()) - {scored.name for scored in spec.sets}:
        raise unknown(f"set in the shift of {spec.name}", name, (s.name for s in spec.sets))
    sizes = {
        (*split.metadata["speckle_shape"], *split.metadata["target_shape"])
        for splits in (training, *others)
        for split in splits.values()
    }
    if len(sizes) > 1:
        raise InputError(f"The splits of the suite {spec.name} have frames of different sizes.")


def _protocol(
    spec: SuiteSpec,
    preset: Preset,
    data_seed: int,
    training: dict[str, StoredSplit],
    sets: dict[str, StoredSplit],
) -> Protocol:
    stored = all(split.spec.folder for split in (*training.values(), *sets.values()))
    return Protocol(
        version=PROTOCOL_VERSION,
        suite=spec.name,
        suite_version=spec.version,
        preset=preset,
        # Imported data do not depend on the seed, so it must not split their board.
        data_seed=0 if sets and stored else data_seed,
        rank_by=spec.rank_by,
        shift=spec.shift,
        training=[identity(split) for split in training.values()],
        sets={name: identity(split) for name, split in sets.items()},
    )
