"""Runs networks in ONNX Runtime, the fastest way to infer on a CPU (docs/performance.md)."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from scatterbench.prediction.sessions import open_session
from scatterbench.training.acceleration import Acceleration

OPSET = 18
# Of the output's largest value: float32 rounding, as a sampler's steps can magnify it.
TOLERANCE = 1e-3


def open_model(model: bytes | str, names: Sequence[str]) -> Callable[..., tuple[Tensor, ...]]:
    """An ONNX model as a function of the tensors with these names."""
    session = open_session(model, torch.get_num_threads())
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
        self._acceleration = acceleration
        self._traces: dict[object, Callable[..., Any]] = {}

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        if named or not all(isinstance(value, Tensor) for value in inputs):
            return self._eager.call(*inputs, **named)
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
        run = open_model(model.getvalue(), names)
        check_agreement(run(*inputs), tree_leaves(expected))
        return (lambda *values: run(*values)[0]) if isinstance(expected, Tensor) else run


def check_agreement(traced: Sequence[Tensor], eager: Sequence[Tensor]) -> None:
    for ours, theirs in zip(traced, eager, strict=True):
        limit = TOLERANCE * max(float(theirs.abs().max()), 1e-3)
        if ours.shape != theirs.shape or not (ours - theirs).abs().max() <= limit:
            raise ValueError("the two disagree")
