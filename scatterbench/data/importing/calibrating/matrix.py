"""Finds a transmission matrix's gain, and the camera's pedestal."""

import math

import numpy as np
from numpy.typing import NDArray

from scatterbench.data.calibration import Calibration, require_fit
from scatterbench.data.imported import Recipe
from scatterbench.data.importing.calibrating import evidence
from scatterbench.data.importing.calibrating.evidence import Fit, Real
from scatterbench.data.pairs import Pairs

Matrices = NDArray[np.complex64]


def fit_matrices(matrices: Matrices, train: Pairs, recipe: Recipe, notes: list[str]) -> Calibration:
    frames, targets = evidence.sample(train)
    if recipe.crop and not recipe.size and matrices.shape[1] == math.prod(recipe.source_shape):
        (top, left), (height, width) = (
            np.subtract(recipe.source_shape, recipe.crop) // 2,
            recipe.crop,
        )
        rows = np.arange(matrices.shape[1]).reshape(recipe.source_shape)
        matrices = matrices[:, rows[top : top + height, left : left + width].ravel()]
    require_fit(Calibration(matrices=matrices), frames.shape[1:], targets.shape[1:])
    by_columns = "with the pixels of the {} in column order, as MATLAB's (:) gives. Reorder its {}"
    mistakes = {
        by_columns.format("targets", "columns"): lambda: _fit(matrices, frames, targets.mT),
        by_columns.format("frames", "rows"): lambda: _fit(matrices, frames.mT, targets),
        by_columns.format("frames and targets", "rows and columns"): (
            lambda: _fit(matrices, frames.mT, targets.mT)
        ),
        "if the targets were amplitudes. Import their squares": (
            lambda: _fit(matrices, frames, targets**2)
        ),
    }
    if matrices.shape[1] == matrices.shape[2]:
        mistakes["if it were transposed"] = lambda: _fit(matrices.mT, frames, targets)
    fit = _fit(matrices, frames, targets)
    hint = "Check that frame = |matrix · √target|², and that the medium has not drifted since"
    calibration = evidence.accepted(fit, "The matrix", mistakes, hint)
    notes.append(
        f"Fitted the matrix: agreement {fit.agreement:.2f} with the training frames, "
        f"gain {calibration.gain:.3g}, pedestal {calibration.pedestal:.3g}."
    )
    return calibration


def _fit(matrices: Matrices, frames: Real, targets: Real) -> Fit:
    amplitudes = np.sqrt(targets).reshape(len(targets), -1).astype(np.complex64)
    light = np.square(np.abs(amplitudes @ matrices.mT), dtype=float).sum(0).reshape(frames.shape)
    gain, pedestal = map(float, evidence.regress(frames, [light]))
    if gain <= 0:
        return Fit(None, 0)
    fitted = Calibration(matrices=matrices, gain=gain, pedestal=pedestal)
    return Fit(fitted, evidence.correlation(frames, light))
