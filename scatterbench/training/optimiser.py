"""Adam with a schedule, in a form that a CUDA graph can capture and a checkpoint can hold."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from scatterbench.training.acceleration import Acceleration

# From the share of training that is done, in [0, 1), to a factor on the learning rate.
Schedule = Callable[[float], float]


def constant(done: float) -> float:
    return 1.0


def linear_decay(done: float) -> float:
    """A learning-rate schedule: up over about the first 2% of training, then straight down to 0.

    Args:
        done: The share of training that is done, in [0, 1).

    Returns:
        The factor on the learning rate, min(0.05 + done / 0.02, 1 − done).
    """
    return min(0.05 + done / 0.02, 1 - done)


class Optimiser:
    """AdamW with a schedule, from `Training.optimiser`. A training step needs only `minimise`.

    Attributes:
        parameters: The parameters that it updates.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: float,
        betas: tuple[float, float],
        weight_decay: float,
        schedule: Schedule,
        acceleration: Acceleration,
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._peak, self._schedule = learning_rate, schedule
        self._settings = [*betas, weight_decay]
        # A graph reads the rate from a tensor; a float would be frozen into it.
        rate = torch.tensor(float(learning_rate), device=acceleration.device)
        fusable = not any(parameter.is_complex() for parameter in self.parameters)
        self._adam = torch.optim.AdamW(
            self.parameters,
            rate if acceleration.graphs else learning_rate,
            betas,
            weight_decay=weight_decay,
            fused=(acceleration.enabled and fusable) or None,
            capturable=acceleration.graphs,
        )

    def minimise(self, loss: Tensor, also: Iterable[nn.Parameter] = ()) -> None:
        """Take one step: zero the gradients, backpropagate and update.

        Only its own parameters get gradients, so a generator's loss leaves its critic's alone.

        Args:
            loss: A scalar.
            also: Other parameters that are to get gradients, for an update of your own.
        """
        self._adam.zero_grad()
        loss.backward(inputs=[*self.parameters, *also])
        self._adam.step()

    def plan(self, steps: int) -> list[float]:
        """The betas, the weight decay and each step's rate, which a checkpoint must match.

        Args:
            steps: The length of the loop.
        """
        rates = (self._peak * self._schedule(index / steps) for index in range(steps))
        return [float(f"{value:.9g}") for value in (*self._settings, *rates)]

    def set_progress(self, done: float) -> None:
        """Set the learning rate from the schedule. The loop calls this before each step.

        Args:
            done: The share of the loop that is done.
        """
        group, rate = self._adam.param_groups[0], self._peak * self._schedule(done)
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(rate)
        else:
            group["lr"] = rate

    def state_dict(self) -> dict[str, Tensor]:
        """Adam's moments and step counts, for the loop's checkpoints."""
        moments = self._adam.state_dict()["state"]
        return {f"{i}.{name}": t for i, state in moments.items() for name, t in state.items()}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        """Restore Adam's moments and step counts from a checkpoint.

        Args:
            tensors: What `state_dict` returned.
        """
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            index, name = key.split(".")
            parameter = self.parameters[int(index)]
            # Fused Adam walks raw memory, so each moment needs its parameter's layout.
            laid_out = tensor if name == "step" else torch.empty_like(parameter).copy_(tensor)
            moments.setdefault(int(index), {})[name] = laid_out
        self._adam.load_state_dict({**self._adam.state_dict(), "state": moments})
