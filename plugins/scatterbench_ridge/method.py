"""The `ridge` method."""

from collections.abc import Iterator
from math import inf, prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_frames.reduction import at_most
from scatterbench_ridge import OPTIONS
from scatterbench_ridge.features import IntensityFeatures, SpectrumFeatures
from scatterbench_ridge.regression import RidgePath, Rows, solve

FEATURES = {"intensity": IntensityFeatures, "spectrum": SpectrumFeatures}
# In units of the Gram matrix's mean eigenvalue.
PENALTIES = [10 ** (third / 3) for third in range(-12, 10)]
SMALLEST_UNIT = 1e-12
MOST_HELD_OUT = 4
BATCH_PIXELS = 2**22


class Ridge(sb.Method):
    """Minimises ‖(features − mean)·W + mean target − target‖² + λ‖W‖², with λ from validation."""

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        settings = sb.OptionValues(OPTIONS, options)
        self.features = FEATURES[settings.features](geometry.speckle, settings.side)
        self.output_size = at_most(geometry.target, settings.side)
        inputs, outputs = self.features.count, prod(self.output_size)
        self.input_mean = nn.Buffer(torch.zeros(inputs))
        self.weight = nn.Parameter(torch.zeros(inputs, outputs), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(outputs), requires_grad=False)

    def forward(self, speckle: Tensor) -> Tensor:
        flat = (self.features(speckle) - self.input_mean) @ self.weight + self.bias
        images = flat.unflatten(1, (1, *self.output_size))
        if self.output_size != self.geometry.target:
            images = functional.interpolate(images, self.geometry.target, mode="bilinear")
        return images.clamp(0, 1)

    def fit(self, training: sb.Training) -> None:
        least_error, best_crop = inf, False
        for crop in self.features.crop_choices():
            self.features.reduce_by(crop)
            path = solve(self._rows(training.train))
            unit = max(float(path.eigenvalues.mean()), SMALLEST_UNIT)
            penalties = [unit * penalty for penalty in PENALTIES]
            trials = self._trials(training, path)
            errors = np.sum([fitted.errors(val, penalties) for fitted, val in trials], axis=0)
            if errors.min() < least_error:
                least_error, best_crop = errors.min(), crop
                self.input_mean.copy_(path.input_mean)
                self.weight.copy_(path.weights(penalties[errors.argmin()]))
                self.bias.copy_(path.output_mean)
        self.features.reduce_by(best_crop)

    def _trials(self, training: sb.Training, path: RidgePath) -> Iterator[tuple[RidgePath, Rows]]:
        """The fits that judge a penalty, each with its validation pairs.

        A new medium needs a larger penalty than a known one. So features meant for new media are
        validated on each condition with a fit that never saw it.
        """
        train, val = (
            part.labels.get("condition", np.zeros(0)) for part in (training.train, training.val)
        )
        conditions = np.intersect1d(train, val)
        if not self.features.for_new_media or len(conditions) < 2:
            yield path, self._rows(training.val)
            return
        for condition in conditions[:MOST_HELD_OUT]:
            others = solve(self._rows(training.train, train != condition))
            yield others, self._rows(training.val, val == condition)

    def _rows(self, samples: sb.Samples, keep: NDArray[np.bool_] | None = None) -> Rows:
        index = np.arange(len(samples)) if keep is None else np.flatnonzero(keep)
        step = max(BATCH_PIXELS // max(prod(self.geometry.speckle), prod(self.geometry.target)), 1)
        # Apple's GPUs have no float64.
        device = samples.device if samples.device.type == "cuda" else torch.device("cpu")

        def batches() -> Iterator[tuple[Tensor, Tensor]]:
            for start in range(0, len(index), step):
                speckle, target = samples.take(index[start : start + step])
                outputs = functional.adaptive_avg_pool2d(target.to(device), self.output_size)
                yield self.features(speckle).to(device).double(), outputs.flatten(1).double()

        return batches
