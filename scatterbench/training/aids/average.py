"""An exponential moving average of a method's weights."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

# Batch norm's statistics must go with the weights. Other buffers may be counters or constants.
STATISTICS = ("running_mean", "running_var")


class MovingAverage:
    """`means` has the averaged part of the method's `state_dict`. With no decay, it is empty."""

    def __init__(self, method: nn.Module, decay: float) -> None:
        state = method.state_dict(keep_vars=True) if decay else {}
        self._decay = decay
        self.means = {
            name: tensor.detach().clone()
            for name, tensor in state.items()
            if (isinstance(tensor, nn.Parameter) and tensor.requires_grad)
            or name.endswith(STATISTICS)
        }
        self._followed = [state[name] for name in self.means]

    @torch.no_grad()
    def update(self, done: int) -> None:
        if self.means:
            # A short memory at first, or the random weights would linger for 1 / (1 − decay) steps.
            decay = min(self._decay, done / (done + 9))
            torch._foreach_lerp_(list(self.means.values()), self._followed, 1 - decay)

    def load(self, means: Mapping[str, Tensor]) -> None:
        for name, mean in self.means.items():
            mean.copy_(means[name])
