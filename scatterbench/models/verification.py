"""`verify`: how far a result can be trusted, from its own arithmetic up to scoring it again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np

from scatterbench.data.importing.formats.arrays import npy_header
from scatterbench.data.mapping import scratch_frames, spooled_frames
from scatterbench.data.pairs import STORED_TYPES, Frames
from scatterbench.errors import InputError, describe
from scatterbench.models.card import Source
from scatterbench.plugin.variants import is_installed
from scatterbench.protocol.limits import open_npz
from scatterbench.protocol.result import Result, Verification
from scatterbench.protocol.result_file import load_result
from scatterbench.protocol.weights_file import read_weights_file
from scatterbench.runs.job import Suite
from scatterbench.runs.plan.suites import installed_suite, registry_for
from scatterbench.scoring.consistency import inconsistencies
from scatterbench.scoring.fingerprint import describe_metric, fingerprint
from scatterbench.scoring.scores import as_stored, score_frames

Level = Literal["summaries", "protocol", "reconstructions", "weights"]

# How far a mean may move between devices and precisions: in dB, and for unitless metrics.
DECIBELS, UNITLESS = 0.02, 0.002
# Single images may move this many times as far.
IMAGE_FACTOR = 25


@dataclass(frozen=True)
class VerificationReport:
    """What `verify` found in one result.

    Attributes:
        path: The result file.
        level: How far the checks went: "summaries", "protocol", "reconstructions" or "weights".
        problems: Each reason to reject the result.
        shifts: The change in each mean on rescoring, by "set.metric".
        obstacle: Why the protocol could not be checked, if it could not.
    """

    path: Path
    level: Level
    problems: list[str]
    shifts: dict[str, float]
    obstacle: str = ""

    @property
    def passed(self) -> bool:
        return not self.problems and not self.obstacle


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
) -> VerificationReport:
    """Check a result file's summaries and protocol, and score it again if asked to.

    Args:
        result: The result file.
        rescore: Score it again with its weights from the cache.
        weights: Score it again with the weights in this file, as `export` writes it.
        reconstructions: Score it again from this `.npz`, which has an N×h×w array for each set.
        method: With `weights`, a method that is not installed, as "file.py:Class".
        device: Where to run the weights: "auto", "cpu", "cuda" or "mps".
        accelerate: False runs the weights on the plain path.
        record: Note a passed rescoring in the file, for boards to show.

    Returns:
        A report with `passed`, its `problems`, the `level` that the checks reached, any
        `obstacle` that stopped them, and the `shifts` of each mean on rescoring.

    Raises:
        InputError: A file is damaged or too large, or the arguments do not go together.
    """
    path, stored = Path(result), load_result(result)
    registry = registry_for(stored.protocol)
    sources = sum(map(bool, (rescore, weights, reconstructions)))
    if sources > 1 or (record and not sources) or (method and not weights):
        raise InputError(
            "Give one of --rescore, --weights and --reconstructions. "
            "--record needs one of them, and --method needs --weights."
        )
    sha256 = read_weights_file(Path(weights)).sha256 if weights else None
    problems = inconsistencies(stored)
    if stored.verification and stored.verification.scores_digest != stored.scores_digest:
        problems.append("the scores were changed after they were verified")
    protocol = stored.protocol
    for name in filter(None, (protocol.suite, protocol.trained_on)):
        if not is_installed(name, registry):
            obstacle = f"the suite {name} is not installed or imported here"
            return VerificationReport(path, "summaries", problems, {}, obstacle)
    if stored.status == "failed":
        return VerificationReport(path, "summaries", problems, {})
    try:
        suite = installed_suite(protocol, registry)
    except InputError as error:
        return VerificationReport(path, "summaries", problems, {}, describe(error))
    if suite.error:
        return VerificationReport(path, "summaries", problems, {}, suite.error)
    problems += _protocol_problems(stored, suite)
    if problems or not sources:
        return VerificationReport(path, "protocol", problems, {})
    level: Literal["reconstructions", "weights"] = (
        "reconstructions" if reconstructions else "weights"
    )
    if weights and (not stored.weights or sha256 != stored.weights.sha256):
        problems.append(f"{weights} is not the weights file of this result")
        return VerificationReport(path, level, problems, {})
    if reconstructions:
        frames = _read_reconstructions(Path(reconstructions), suite)
    else:
        frames = _reconstruct(stored, suite, weights, method, device, accelerate)
    shifts = _rescore(stored, suite, frames, problems)
    if record and not problems:
        mark = Verification(level=level, date=datetime.now(UTC), scores_digest=stored.scores_digest)
        stored.model_copy(update={"verification": mark}).save(path)
    return VerificationReport(path, level, problems, shifts)


def _protocol_problems(result: Result, suite: Suite) -> Iterator[str]:
    for field, value in suite.protocol:
        if getattr(result.protocol, field) != value:
            yield f"protocol.{field} is not that of the installed suite {suite.spec.name}"
    for name, split in suite.sets.items():
        labels = {key: values.tolist() for key, values in split.pairs().labels.items()}
        if name in result.sets and result.sets[name].labels != labels:
            yield f"the labels of {name} are not those of its data"
    for spec in (metric.spec for metric in suite.metrics if metric.spec.name in result.metrics):
        info = result.metrics[spec.name]
        targets = suite.training["val"].pairs().target
        if not info.is_same_metric(describe_metric(spec, fingerprint(spec, targets))):
            yield f"the metric {spec.name} is not the installed one"


def _read_reconstructions(path: Path, suite: Suite) -> dict[str, Frames]:
    """Only the sets' arrays are unpacked, once their headers show them to be of the right size."""
    with open_npz(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        headers = {m.removesuffix(".npy"): npy_header(archive.open(m)) for m in members}
        for name, split in suite.sets.items():
            shape = split.pairs().target.shape
            if name not in headers or headers[name][0] != shape:
                held = ", ".join(f"{key} {header[0]}" for key, header in headers.items())
                raise InputError(f"{path} needs an array {name} {shape}. It holds: {held}.")
            if headers[name][2].kind != "f" and headers[name][2] not in STORED_TYPES:
                raise InputError(f"{path}: {name} must be floats, uint8 or uint16.")
        streams = {name: archive.open(f"{name}.npy") for name in suite.sets}
        frames = {name: spooled_frames(npy, *npy_header(npy)) for name, npy in streams.items()}
    for name, array in frames.items():
        if not all(np.isfinite(image).all() for image in array):
            raise InputError(f"{path}: {name} holds values that are NaN or infinite.")
    return frames


def _reconstruct(
    result: Result,
    suite: Suite,
    weights: str | Path | None,
    method: str | None,
    device: str,
    accelerate: bool,
) -> dict[str, Frames]:
    from scatterbench.models.trained import load_shared, load_trained

    if weights:
        # The scores will tell whether it is the same method.
        source = Source.of(result).model_copy(update={"output": {}})
        trained = load_shared(Path(weights), source, method, device, accelerate)
    else:
        trained = load_trained(result, device, accelerate)
    frames = {}
    for name, split in suite.sets.items():
        pairs = split.pairs()
        predictor = trained.predictor(pairs.speckle)
        frames[name] = scratch_frames(pairs.target.shape)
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
            if spec.per == "image" and result.format > 1:
                again = as_stored(again, spec.decimals)
            change = np.diff(np.nan_to_num(np.array([stated[spec.name], again], float)), axis=0)
            allowed = DECIBELS if spec.unit == "dB" else UNITLESS
            shifts[f"{name}.{spec.name}"] = float(change.mean())
            if abs(change.mean()) > allowed or np.abs(change).max() > IMAGE_FACTOR * allowed:
                problems.append(
                    f"{spec.name} on {name} comes out differently: by {change.mean():+.4f} on "
                    f"average, and by up to {np.abs(change).max():.4f}"
                )
    return shifts
