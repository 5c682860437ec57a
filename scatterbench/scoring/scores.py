"""From reconstructions to per-image scores, and from those to a result's sets."""

import math
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from statistics import fmean
from typing import Any

import numpy as np

from scatterbench.data.pairs import Frames, Labels, as_float, sequence_ranges
from scatterbench.errors import ScatterbenchError
from scatterbench.plugin.specs import MetricSpec
from scatterbench.protocol.limits import LARGEST_NUMBER
from scatterbench.protocol.packing import split
from scatterbench.protocol.result import Drop, Protocol, SetScores, Summary, significant
from scatterbench.scoring import statistics

# No score is computed to more decimals, and a result keeps about this many significant digits.
SCORE_DECIMALS, STORED_DIGITS = 7, 5

Stability = Mapping[str, Sequence[float | None]]


def score_frames(
    metric: MetricSpec, reconstructions: Frames, targets: Frames, sequences: Sequence[range] = ()
) -> list[Any]:
    """A score for each image or each sequence, after clipping to [0, 1] and nothing else.

    A sequence of one frame has no stability, and gets None.
    """
    function = resolve_name(metric.target)

    def score(index: int | slice) -> float:
        pair = (as_float(frames[index]) for frames in (reconstructions, targets))
        images = [np.clip(image, 0, 1, dtype=np.float64) for image in pair]
        if targets.ndim == 3 or metric.colour:
            value = float(function(*images))
        else:
            planes = zip(*(np.moveaxis(image, -1, 0).copy() for image in images), strict=True)
            value = fmean(float(function(*channel)) for channel in planes)
        if not abs(value) <= LARGEST_NUMBER:
            raise ScatterbenchError(f"The metric {metric.name} returned {value}.")
        return round(value, SCORE_DECIMALS)

    if metric.per == "image":
        return [score(index) for index in range(len(targets))]
    return [score(slice(s.start, s.stop)) if len(s) > 1 else None for s in sequences]


def as_stored(scores: Sequence[float], shown_decimals: int) -> list[float]:
    """A set's scores to five digits of the largest, and to a decimal more than boards show.

    Scores that lie close together get more, so that their range spans at least 100 steps.
    """
    scale = min(np.ptp(scores) * 100, np.abs(scores).max())
    needed = STORED_DIGITS - math.ceil(math.log10(scale)) if scale else SCORE_DECIMALS
    return [round(score, max(needed, shown_decimals + 1)) for score in scores]


def clipped_share(reconstructions: Frames) -> float:
    """The share of pixels that lie outside [0, 1], and that scoring clips."""
    outside = sum(np.count_nonzero((image < 0) | (image > 1)) for image in reconstructions)
    return significant(outside / reconstructions.size, 4)


def build_set(
    labels: Labels,
    scores: Mapping[str, Sequence[float]],
    stability: Stability | None = None,
    part_of: str | None = None,
) -> SetScores:
    """A set with its summaries. `stability` holds the per-sequence metrics; CVs are added here."""
    summary, per_sequence = summarise_set(labels, scores, stability or {})
    return SetScores(
        n=len(labels["object"]),
        part_of=part_of,
        labels={name: np.asarray(values).tolist() for name, values in labels.items()},
        scores={name: list(values) for name, values in scores.items()},
        stability=per_sequence,
        summary=summary,
    )


def summarise_set(
    labels: Mapping[str, Any], scores: Mapping[str, Sequence[float]], stability: Stability
) -> tuple[dict[str, Summary], dict[str, list[float | None]]]:
    """A set's summaries, and its per-sequence values with each metric's CV added."""
    objects = statistics.numbered(labels["object"])
    arrays = {name: np.asarray(values, dtype=np.float64) for name, values in scores.items()}
    summary = {name: statistics.summarise(values, objects) for name, values in arrays.items()}
    per_sequence = {name: list(values) for name, values in stability.items()}
    if "sequence" in labels:
        starts = [sequence.start for sequence in sequence_ranges(labels["sequence"])]
        for name, values in arrays.items():
            per_sequence[f"{name}_cv"] = statistics.coefficients_of_variation(values, starts)
        for name, stable in per_sequence.items():
            pairs = zip(stable, objects[starts].tolist(), strict=True)
            if defined := [pair for pair in pairs if pair[0] is not None]:
                summary[name] = statistics.summarise(*zip(*defined, strict=True))
    return summary, per_sequence


def break_down(sets: dict[str, SetScores], name: str, label: str) -> None:
    """Add a set for each value that a label has in one of the `sets`."""
    sets[name] = sets[name].model_copy(update={"breakdown": label})
    for value, lists in split(dict(sets[name]), label).items():
        sets[f"{name}/{value}" if value in sets else value] = build_set(**lists, part_of=name)


def psnr_drop(protocol: Protocol, sets: Mapping[str, SetScores]) -> Drop | None:
    if protocol.shift is None:
        return None
    # Object ids are only meaningful within a dataset.
    objects = [
        f"{protocol.sets[name].dataset}/{item}"
        for name in protocol.shift
        for item in sets[name].labels["object"]
    ]
    before, after = (sets[name].scores["psnr"] for name in protocol.shift)
    drop, interval = statistics.mean_drop(before, after, objects)
    return Drop(psnr=significant(drop), ci95=significant(interval))
