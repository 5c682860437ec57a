"""From a suite's spec to its data on disk and the protocol that they define."""

from collections.abc import Callable
from dataclasses import replace

from scatterbench.data.catalog import load_registry
from scatterbench.data.library import StoredSplit, open_split
from scatterbench.data.pairs import Frames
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

    def protocol(training: dict[str, StoredSplit], sets: dict[str, StoredSplit]) -> Protocol:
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

    try:
        metrics = _metrics(spec, registry, find_source)
        training = {split: open_(spec.dataset, split) for split in TRAINING_SPLITS}
        sets = {scored.name: open_(scored.dataset, scored.split) for scored in spec.sets}
        clips = {}
        if spec.clips and with_clips:
            clips = {f"{split}_clips": open_(spec.clips, split) for split in TRAINING_SPLITS}
        _check(spec, [*training.values(), *sets.values(), *clips.values()])
    except ScatterbenchError as error:
        return Suite(spec, protocol({}, {}), {}, {}, {}, (), describe(error))
    return Suite(spec, protocol(training, sets), training, clips, sets, metrics)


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


def validation_speckle(protocol: Protocol) -> Frames:
    """The frames that a result was timed on, which must still be the same here."""
    data = protocol.training[-1]
    spec = load_registry().datasets[data.dataset]
    split = open_split(spec, data.split, protocol.data_seed, protocol.preset, made_since=0)
    if identity(split) != data:
        raise InputError(f"The {data.split} split of {data.dataset} is not the one in the result.")
    return split.pairs().speckle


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
