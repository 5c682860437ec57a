"""Runs networks in ONNX Runtime, the fastest way to infer on a CPU (docs/performance.md)."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from scatterbench.prediction.inspection import CallWatch, convolutions
from scatterbench.prediction.sessions import open_session
from scatterbench.training.acceleration import Acceleration

OPSET = 18
# Of the output's largest value: float32 rounding, as a sampler's steps can magnify it.
TOLERANCE = 1e-3
# Work outside the networks is slight up to this many passes over a frame, for each of their calls.
SLIGHT_PASSES = 64


def open_model(
    model: bytes | str, names: Sequence[str], threads: int | None = None
) -> Callable[..., tuple[Tensor, ...]]:
    """An ONNX model as a function of the tensors with these names."""
    session = open_session(model, threads or torch.get_num_threads())
    # The exporter drops the inputs that nothing reads.
    needed = {given.name: names.index(given.name) for given in session.get_inputs()}

    def run(*values: Tensor) -> tuple[Tensor, ...]:
        feed = {name: values[index].contiguous().numpy() for name, index in needed.items()}
        return tuple(map(torch.from_numpy, session.run(None, feed)))

    return run


class _Call(nn.Module):
    def __init__(self, network: nn.Module, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, forward

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(*inputs)


class RuntimeForward:
    """Stands in for a network's `forward`, with one trace for each set of input shapes.

    A network that cannot be traced, or whose trace disagrees with it, stays in PyTorch.
    """

    def __init__(self, network: nn.Module, acceleration: Acceleration) -> None:
        self._eager = _Call(network, network.forward).eval()
        self._acceleration, self._threads = acceleration, torch.get_num_threads()
        self.bypassed, self.calls = False, 0
        self._traces: dict[object, Callable[..., Any]] = {}

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        if self.bypassed or named or not all(isinstance(value, Tensor) for value in inputs):
            return self._eager.call(*inputs, **named)
        self.calls += 1
        shapes = tuple((value.shape, value.dtype) for value in inputs)
        if shapes not in self._traces:
            try:
                trace = self._acceleration.timed_as_compilation(partial(self._trace, inputs))
            except Exception as error:
                self._acceleration.fell_back("A network runs in PyTorch, not ONNX Runtime", error)
                trace = self._eager.call
            self._traces[shapes] = trace
        return self._traces[shapes](*inputs)

    def _trace(self, inputs: tuple[Tensor, ...]) -> Callable[..., Any]:
        def copies() -> tuple[Tensor, ...]:
            return tuple(value.clone() for value in inputs)

        expected = self._eager(*copies())
        names, model = [f"input{i}" for i in range(len(inputs))], io.BytesIO()
        with warnings.catch_warnings(action="ignore"):
            # The deprecated tracing exporter: the current one is far slower (docs/performance.md).
            export: Callable[..., object] = torch.onnx.export
            export(
                self._eager, copies(), model, input_names=names, opset_version=OPSET, dynamo=False
            )
        run = open_model(model.getvalue(), names, self._threads)
        check_agreement(run(*inputs), tree_leaves(expected))
        return (lambda *values: run(*values)[0]) if isinstance(expected, Tensor) else run


class Runtime:
    """Puts a method's networks in ONNX Runtime. `probe` calls it on frames of so many `values`.

    It must still give what is `expected`. The choices follow from counts, never from a clock, so
    that scores repeat.
    """

    def __init__(
        self,
        networks: Sequence[nn.Module],
        acceleration: Acceleration,
        probe: Callable[[], Sequence[Tensor]],
        expected: Sequence[Tensor],
        values: int,
        is_stream: bool,
    ) -> None:
        # On batches, ONNX Runtime's convolutions are often slower than even plain PyTorch's.
        self._batches_in_torch = is_stream or bool(convolutions(networks))
        self._forwards = [RuntimeForward(network, acceleration) for network in networks]
        for network, forward in zip(networks, self._forwards, strict=True):
            network.forward = forward
        # A trace sees only arguments and return values, not attributes set on the module.
        check_agreement(probe(), expected)
        before = sum(forward.calls for forward in self._forwards)
        with CallWatch() as watch:
            probe()
        calls = sum(forward.calls for forward in self._forwards) - before
        self._little_in_torch = watch.values <= SLIGHT_PASSES * values * calls

    def run(self, forward: Callable[..., list[Tensor]], *inputs: Tensor) -> list[Tensor]:
        """Call the method's `forward` in the way that suits this many frames."""
        in_torch, threads = self._batches_in_torch and len(inputs[0]) > 1, torch.get_num_threads()
        for stand_in in self._forwards:
            stand_in.bypassed = in_torch
        if in_torch or not self._little_in_torch:
            return forward(*inputs)
        # After an operation, torch's threads spin for milliseconds on the cores that we need next.
        torch.set_num_threads(1)
        try:
            return forward(*inputs)
        finally:
            torch.set_num_threads(threads)


def check_agreement(traced: Sequence[Tensor], eager: Sequence[Tensor]) -> None:
    for ours, theirs in zip(traced, eager, strict=True):
        limit = TOLERANCE * max(float(theirs.abs().max()), 1e-3)
        if ours.shape != theirs.shape or not (ours - theirs).abs().max() <= limit:
            raise ValueError("the two disagree")
