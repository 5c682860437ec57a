"""`verify`: how far a result can be trusted, from its own arithmetic up to scoring it again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np

from scatterbench.data.catalog import load_registry
from scatterbench.data.pairs import STORED_TYPES, Frames
from scatterbench.errors import InputError
from scatterbench.files import file_digest
from scatterbench.plugin.registry import Registry
from scatterbench.plugin.source import source_of
from scatterbench.protocol.consistency import inconsistencies
from scatterbench.protocol.result import Result, Verification, load_result
from scatterbench.protocol.scoring import score_frames
from scatterbench.runs.choosing import choose_methods
from scatterbench.runs.job import Suite
from scatterbench.runs.suites import find_suite, prepare_suite
from scatterbench.training.pacing import Monitor

Level = Literal["summaries", "protocol", "reconstructions", "weights"]

# How far a mean may move between devices and precisions: in dB, and for unitless metrics.
DECIBELS, UNITLESS = 0.02, 0.002
# Single images may move this many times as far.
IMAGE_FACTOR = 25


@dataclass(frozen=True)
class Verdict:
    """`level` is how far the checks went. `shifts` are the changes in each mean on rescoring."""

    path: Path
    level: Level
    problems: list[str]
    shifts: dict[str, float]

    @property
    def passed(self) -> bool:
        return not self.problems


def verify(
    result: str | Path,
    *,
    rescore: bool = False,
    weights: str | Path | None = None,
    reconstructions: str | Path | None = None,
    method: str | None = None,
    device: str = "auto",
    accelerate: bool = True,
    record: bool = False,
) -> Verdict:
    """Check a result file's summaries and protocol, and score it again if asked to.

    `rescore` takes the weights from the cache, and `weights` from a file; `method` says where
    their class is, if it is not installed. `reconstructions` is an .npz with an array for each
    set. `record` notes a passed rescoring in the file, for boards to show.
    """
    path, stored, registry = Path(result), load_result(result), load_registry()
    sources = sum(map(bool, (rescore, weights, reconstructions)))
    if sources > 1 or (record and not sources) or (method and not weights):
        raise InputError(
            "Give one of --rescore, --weights and --reconstructions. "
            "--record needs one of them, and --method needs --weights."
        )
    problems = inconsistencies(stored)
    if stored.verification and stored.verification.scores_digest != stored.scores_digest:
        problems.append("the scores were changed after they were verified")
    if stored.status == "failed":
        return Verdict(path, "summaries", problems, {})
    if stored.protocol.suite.removesuffix(".val") not in registry.suites and not sources:
        return Verdict(path, "summaries", problems, {})
    protocol = stored.protocol
    spec = find_suite(protocol.suite, registry)
    suite = prepare_suite(
        spec, registry, protocol.preset, protocol.data_seed, False, cache(source_of), Monitor()
    )
    if suite.error:
        raise InputError(suite.error)
    problems += _protocol_problems(stored, suite)
    if problems or not sources:
        return Verdict(path, "protocol", problems, {})
    level: Literal["reconstructions", "weights"] = (
        "reconstructions" if reconstructions else "weights"
    )
    if weights and (not stored.weights or file_digest(Path(weights)) != stored.weights.sha256):
        return Verdict(path, level, [f"{weights} is not the weights file of this result"], {})
    if reconstructions:
        frames = _read_reconstructions(Path(reconstructions), suite)
    else:
        frames = _reconstruct(stored, suite, registry, weights, method, device, accelerate)
    shifts = _rescore(stored, suite, frames, problems)
    if record and not problems:
        mark = Verification(level=level, date=datetime.now(UTC), scores_digest=stored.scores_digest)
        stored.model_copy(update={"verification": mark}).save(path)
    return Verdict(path, level, problems, shifts)


def _protocol_problems(result: Result, suite: Suite) -> Iterator[str]:
    stated = result.protocol.model_dump()
    for field, value in suite.protocol.model_dump().items():
        if stated[field] != value:
            yield f"protocol.{field} is not that of the installed suite {suite.spec.name}"
    for name, split in suite.sets.items():
        labels = {key: values.tolist() for key, values in split.pairs().labels.items()}
        if name in result.sets and result.sets[name].labels != labels:
            yield f"the labels of {name} are not those of its data"
    for spec in (metric.spec for metric in suite.metrics if metric.spec.name in result.metrics):
        info = result.metrics[spec.name]
        if (info.version, info.higher_is_better) != (spec.version, spec.higher_is_better):
            yield f"the metric {spec.name} is not the installed one"


def _read_reconstructions(path: Path, suite: Suite) -> dict[str, Frames]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            frames = dict(stored)
    except (ValueError, BadZipFile, EOFError) as error:
        raise InputError(f"{path} is not an .npz of plain arrays: {error}") from error
    for name, split in suite.sets.items():
        shape = split.pairs().target.shape
        if name not in frames or frames[name].shape != shape:
            held = ", ".join(f"{key} {array.shape}" for key, array in frames.items())
            raise InputError(f"{path} needs an array {name} {shape}. It holds: {held}.")
        if frames[name].dtype.kind != "f" and frames[name].dtype not in STORED_TYPES:
            raise InputError(f"{path}: {name} must be floats, uint8 or uint16.")
    return frames


def _reconstruct(
    result: Result,
    suite: Suite,
    registry: Registry,
    weights: str | Path | None,
    method: str | None,
    device: str,
    accelerate: bool,
) -> dict[str, Frames]:
    from scatterbench.runs.loading import factory, load_target
    from scatterbench.runs.trained import load_trained, restore

    if weights:
        # Only the user may name a file to run: the result may be a stranger's.
        selector = method or registry.methods[result.method.name].name
        choice = choose_methods([selector], registry, result.protocol.preset, source_of, Monitor())[
            0
        ]
        build = factory(load_target(choice.spec.target), result.method.options)
        trained = restore(result, build, Path(weights), device, accelerate)
    else:
        trained = load_trained(result, device, accelerate)
    frames = {}
    for name, split in suite.sets.items():
        pairs = split.pairs()
        predictor = trained.predictor(pairs.speckle)
        frames[name] = np.empty(pairs.target.shape, np.float32)
        for group in predictor.groups(len(pairs), pairs.sequences()):
            for numbers, images in predictor.reconstruct(pairs.speckle, group):
                frames[name][numbers] = images
    return frames


def _rescore(
    result: Result, suite: Suite, frames: Mapping[str, Frames], problems: list[str]
) -> dict[str, float]:
    shifts = {}
    for name, split in suite.sets.items():
        pairs, scored = split.pairs(), result.sets[name]
        stated = {**scored.scores, **scored.stability}
        for spec in (metric.spec for metric in suite.metrics if metric.spec.name in stated):
            again = score_frames(spec, frames[name], pairs.target, pairs.sequences())
            change = np.nan_to_num(np.array(again, float)) - np.nan_to_num(
                np.array(stated[spec.name], float)
            )
            allowed = DECIBELS if spec.unit == "dB" else UNITLESS
            shifts[f"{name}.{spec.name}"] = float(change.mean())
            if abs(change.mean()) > allowed or np.abs(change).max() > IMAGE_FACTOR * allowed:
                problems.append(
                    f"{spec.name} on {name} comes out differently: by {change.mean():+.4f} on "
                    f"average, and by up to {np.abs(change).max():.4f}"
                )
    return shifts
