"""Which weights a loop ends with, and when it ends early."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from scatterbench.training.aids.average import MovingAverage
from scatterbench.training.aids.settings import Aids
from scatterbench.training.tensor_files import plain_copies, under


class Selection:
    """One loop's average and best weights. With no aid on, it has no state and changes nothing."""

    def __init__(self, method: nn.Module, aids: Aids) -> None:
        self._method, self._aids = method, aids
        self.average = MovingAverage(method, aids.ema)
        self._best: dict[str, Tensor] = {}
        self._best_score = self._last_score = -math.inf
        self._best_step = self._worse = 0

    @property
    def weights(self) -> dict[str, Tensor]:
        """Those to validate."""
        return self._method.state_dict() | self.average.means

    @property
    def out_of_patience(self) -> bool:
        return 0 < self._aids.patience <= self._worse

    @property
    def has_one_chance_left(self) -> bool:
        return self._aids.patience == self._worse + 1

    def observe(self, score: float | None, step: int) -> None:
        self._last_score = -math.inf if score is None else score
        if self._last_score < self._best_score:
            self._worse += 1
        # A tie goes to the later weights: a loop may train a part that the images do not use yet.
        elif score is not None:
            self._best_score, self._best_step, self._worse = score, step, 0
            self._best = plain_copies(self.weights) if self._aids.keep_best else {}

    def adopt(self) -> int | None:
        """Give the method the weights to end with. Returns their step, if they are the best."""
        if self._best or self.average.means:
            self._method.load_state_dict(self._best or self.weights)
        return self._best_step if self._best else None

    def state_dict(self) -> dict[str, Tensor]:
        state = {f"average/{name}": mean for name, mean in self.average.means.items()}
        state |= {f"best/{name}": tensor for name, tensor in self._best.items()}
        if self._aids.follow_validation:
            # The last score too, so that a replay notices a change in how the method predicts.
            state["scores"] = torch.tensor([self._best_score, self._last_score], dtype=torch.double)
            state["counts"] = torch.tensor([self._best_step, self._worse])
        return state

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        self.average.load(under("average", tensors))
        self._best = under("best", tensors)
        if self._aids.follow_validation:
            self._best_score, self._last_score = tensors["scores"].tolist()
            self._best_step, self._worse = tensors["counts"].tolist()
