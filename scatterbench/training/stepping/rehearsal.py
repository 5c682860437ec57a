"""Takes a loop's first steps plain and accelerated, from one state, which is then put back."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.dropout import _DropoutNd

from scatterbench.training.acceleration import Acceleration, FitAgain
from scatterbench.training.graphs import WARM_UP_CALLS, graphed
from scatterbench.training.optimiser import Optimiser
from scatterbench.training.replay.python_state import PythonState
from scatterbench.training.samples import Batch, Step
from scatterbench.training.stepping.history import stacked
from scatterbench.training.tensor_files import plain_copies

# Through a graph's warm-up and capture, and two more replays.
STEPS = WARM_UP_CALLS + 3
# Relative to the plain run. Adam makes a full step of a gradient that is only rounding, so weights
# are compared by how far they moved, and not by where to.
TOLERANCES = {"losses": 0.05, "gradients": 0.25, "updates": 0.1}

# A vector for each of `TOLERANCES`.
Outcome = dict[str, Tensor]


class _LeftTraces(Exception):
    pass


@dataclass
class Rehearsal:
    """`begin` readies the step of a number, and gives its batch. The first module is the method."""

    step: Step
    begin: Callable[[int], Batch]
    steps: int
    networks: Sequence[nn.Module]
    modules: Sequence[nn.Module]
    optimisers: Sequence[Optimiser]
    acceleration: Acceleration
    # The most pairs in a batch, once plain float32 has not fitted in memory.
    _most_pairs: int | None = None

    def settle(self, compiled: bool, replayable: bool) -> None:
        """Give up the parts of the acceleration with which training goes another way."""
        acceleration = self.acceleration
        if not (parts := acceleration.parts_in_use(compiled, replayable)):
            return
        *_, unsaved = self._python_state().snapshot()
        if unsaved:
            acceleration.give_up(parts, _cannot_compare(unsaved))
            return

        def find_fault() -> str | None:
            try:
                return _disagreement(self._outcome(True, compiled, replayable), plain)
            except torch._dynamo.exc.BackendCompilerFailed:
                # It is compiled when it first runs, which is outside the network's own fallback.
                return "Its backward pass does not compile"

        try:
            plain = self._plain_outcome()
            acceleration.step_down(parts, find_fault)
        except _LeftTraces as traces:
            acceleration.give_up(parts, _cannot_compare(traces.args))
            raise FitAgain from None
        acceleration.free_memory()

    def _plain_outcome(self) -> Outcome:
        """On smaller batches if need be: a training may fit in 16 bits alone."""
        while True:
            try:
                return self._outcome(accelerated=False)
            except torch.OutOfMemoryError:
                self._most_pairs = (self._most_pairs or len(self.begin(0).speckle)) // 2
                if not self._most_pairs:
                    raise
            self.acceleration.free_memory()

    def _outcome(
        self, accelerated: bool, compiled: bool = False, replayable: bool = False
    ) -> Outcome:
        def take_step(speckle: Tensor, target: Tensor) -> list[Tensor]:
            return [stacked(self.step(Batch(speckle, target)), speckle)]

        with self._undoing():
            if accelerated:
                self.acceleration.prepare(self.networks, compiled)
            # Dropout's masks change with the layout, the precision and the compiler.
            for layer in (layer for module in self.modules for layer in module.modules()):
                layer.training &= not isinstance(layer, _DropoutNd)
            run = graphed(take_step, self.acceleration, replayable, trains=True)
            start = self._weights()
            batches = map(self.begin, range(min(STEPS, self.steps)))
            losses = [
                run(*(t[: self._most_pairs] for t in b))[0].to("cpu", copy=True) for b in batches
            ]
            states = (item for made in self.optimisers for item in made.state_dict().items())
            return {
                "losses": _joined(losses),
                "gradients": _joined([t for name, t in states if name.endswith(".exp_avg")]),
                "updates": (self._weights() - start).norm()[None],
            }

    @contextmanager
    def _undoing(self) -> Iterator[None]:
        parts: list[Any] = [*self.modules, *self.optimisers]
        saved, python = [plain_copies(part.state_dict()) for part in parts], self._python_state()
        with python.undoing():
            try:
                yield
            finally:
                self.acceleration.release(self.networks)
                for part, state in zip(parts, saved, strict=True):
                    part.load_state_dict(state)
                # They may lie in the memory of a graph that is gone.
                for parameter in (p for made in self.optimisers for p in made.parameters):
                    parameter.grad = None
        python.settle()
        if python.changed_names:
            raise _LeftTraces(*sorted(python.changed_names))

    def _python_state(self) -> PythonState:
        optimised = (parameter for made in self.optimisers for parameter in made.parameters)
        return PythonState(self.step, self.modules, optimised)

    def _weights(self) -> Tensor:
        return _joined([parameter for module in self.modules for parameter in module.parameters()])


def _disagreement(accelerated: Outcome, plain: Outcome) -> str | None:
    for name, tolerance in TOLERANCES.items():
        ours, theirs = accelerated[name], plain[name]
        gap = float((ours - theirs).norm()) if ours.shape == theirs.shape else math.inf
        if not (share := gap / (float(theirs.norm()) + 1e-30)) <= tolerance:
            amount = f" by {share:.0%}" if math.isfinite(share) else " entirely"
            return f"Acceleration changes the {name} of its first steps{amount}"
    return None


def _cannot_compare(names: Sequence[str]) -> str:
    return f"Its steps cannot be taken twice and compared, because of {', '.join(names)}"


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([torch.zeros(0), *(tensor.detach().cpu().flatten() for tensor in tensors)])
