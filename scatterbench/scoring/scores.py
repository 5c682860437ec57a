"""From reconstructions to per-image scores, and from those to a result's sets."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np

from scatterbench.data.pairs import Frames, Labels, as_float, sequence_ranges
from scatterbench.errors import ScatterbenchError
from scatterbench.plugin.specs import MetricSpec
from scatterbench.protocol.result import Drop, Protocol, SetScores, Summary
from scatterbench.scoring.statistics import (
    coefficients_of_variation,
    mean_drop,
    numbered,
    summarise,
)

# Far below any difference that matters, and it halves the size of a result file.
STORED_DECIMALS = 7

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
        value = float(function(*(np.clip(image, 0, 1, dtype=np.float64) for image in pair)))
        if not np.isfinite(value):
            raise ScatterbenchError(f"The metric {metric.name} returned {value}.")
        return round(value, STORED_DECIMALS)

    if metric.per == "image":
        return [score(index) for index in range(len(targets))]
    return [score(slice(s.start, s.stop)) if len(s) > 1 else None for s in sequences]


def clipped_share(reconstructions: Frames) -> float:
    """The share of pixels that lie outside [0, 1], and that scoring clips."""
    outside = sum(np.count_nonzero((image < 0) | (image > 1)) for image in reconstructions)
    return float(f"{outside / reconstructions.size:.4g}")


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
    objects = numbered(labels["object"])
    arrays = {name: np.asarray(values, dtype=np.float64) for name, values in scores.items()}
    summary = {name: summarise(values, objects) for name, values in arrays.items()}
    per_sequence = {name: list(values) for name, values in stability.items()}
    if "sequence" in labels:
        starts = [sequence.start for sequence in sequence_ranges(labels["sequence"])]
        for name, values in arrays.items():
            per_sequence[f"{name}_cv"] = coefficients_of_variation(values, starts)
        summary |= _summarise_stability(per_sequence, objects[starts].tolist())
    return summary, per_sequence


def break_down(name: str, whole: SetScores, label: str) -> dict[str, SetScores]:
    """A set for each value of a label, in order of appearance."""
    values = np.asarray(whole.labels[label])
    objects = np.asarray(whole.labels["object"])
    return {
        str(value): build_set(
            {"object": objects[values == value]},
            {metric: np.asarray(s)[values == value].tolist() for metric, s in whole.scores.items()},
            part_of=name,
        )
        for value in dict.fromkeys(values.tolist())
    }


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
    drop, interval = mean_drop(before, after, objects)
    return Drop(psnr=drop, ci95=interval)


def _summarise_stability(stability: Stability, objects: Sequence[object]) -> dict[str, Summary]:
    summaries = {}
    for name, values in stability.items():
        defined = [(v, o) for v, o in zip(values, objects, strict=True) if v is not None]
        if defined:
            summaries[name] = summarise([v for v, _ in defined], [o for _, o in defined])
    return summaries
