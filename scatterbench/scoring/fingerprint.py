"""What a metric gives on some fixed images. Two definitions under one name differ here."""

from collections.abc import Iterator, Sequence

import numpy as np

from scatterbench.data.pairs import Frames, as_float
from scatterbench.plugin.specs import MetricSpec
from scatterbench.protocol.result import MetricInfo
from scatterbench.scoring.scores import score_frames


def describe_metric(metric: MetricSpec, values: Sequence[float | None]) -> MetricInfo:
    declared = {name: v for name, v in vars(metric).items() if name in MetricInfo.model_fields}
    return MetricInfo(**declared, fingerprint=list(values))


def fingerprint(metric: MetricSpec, targets: Frames) -> tuple[float | None, ...]:
    """Its scores for targets that are spoilt in several ways. None stands for a failure."""
    if metric.self_contained:
        return ()
    chosen = as_float(targets[[0, len(targets) // 2, -1]])

    def mean_score(spoilt: Frames) -> float | None:
        try:
            return float(np.mean(score_frames(metric, spoilt, chosen, [range(len(chosen))])))
        except (Exception, SystemExit):
            return None

    return tuple(map(mean_score, _spoilt(chosen)))


def _spoilt(targets: Frames) -> Iterator[Frames]:
    # Not from a random generator, whose stream may change with NumPy's version.
    noise = np.sin(np.arange(targets.size, dtype=np.float64) ** 2 % 1009).reshape(targets.shape)
    yield from (targets + level * noise for level in (0, 0.003, 0.03, 0.1, 0.5))
    yield from (gain * targets for gain in (0, 0.5, 1.5))
    yield from (np.roll(targets, 1, axis) for axis in (0, 2))
    yield 1 - targets
