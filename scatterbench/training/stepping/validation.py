"""A loop's validation, which must leave its training as it would have gone without."""

import time
from contextlib import nullcontext

import torch

from scatterbench.errors import describe
from scatterbench.training.aids.selection import Selection
from scatterbench.training.aids.validating import ValidationPlan
from scatterbench.training.replay.python_state import PythonState
from scatterbench.training.stepping.batches import Batches
from scatterbench.training.stepping.state import FitState


class Validation:
    """Its `plan` is empty until `prepare` has found that the method can predict."""

    def __init__(self, fit: FitState, python: PythonState, batches: Batches) -> None:
        self._fit, self._python, self._batches = fit, python, batches
        self._predicting_has_effects = False
        self.plan = ValidationPlan()

    def prepare(self, steps: int) -> None:
        fit, deciding = self._fit, self._fit.aids.follow_validation
        if fit.validator is None or not steps:
            return
        started = time.perf_counter()
        try:
            with self._python.undoing() as changed:
                cost = fit.validator.cost(fit.method.state_dict())
        except Exception as error:
            if deciding and isinstance(error, torch.OutOfMemoryError):
                raise
            fit.why_not_validated = f"it cannot predict ({describe(error).rstrip('.')})"
            return
        self._predicting_has_effects = bool(changed)
        fit.history.validation_seconds += time.perf_counter() - started
        self.plan = ValidationPlan.of(steps, self._batches.frames, cost, deciding)

    def score(self, selection: Selection) -> float | None:
        """Every step is seeded anew, so the random numbers that this draws disturb nothing."""
        fit, batches = self._fit, self._batches
        assert fit.validator
        fit.acceleration.synchronize()
        started, weights = time.perf_counter(), selection.weights
        try:
            with self._python.undoing() if self._predicting_has_effects else nullcontext():
                score, frames = fit.validator.score(
                    weights, self.plan.frames, batches.size, batches.clips
                )
        except Exception:
            # A curve is not worth a training, but a choice of weights must not hang on a mishap.
            if fit.aids.follow_validation:
                raise
            score, frames = None, 0
        fit.history.add_validation(score, frames, time.perf_counter() - started)
        return score
