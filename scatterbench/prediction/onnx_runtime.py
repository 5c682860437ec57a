"""Runs networks in ONNX Runtime, the fastest way to infer on a CPU (docs/performance.md)."""

import io
import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from scatterbench.training.acceleration import Acceleration

OPSET = 18
# Of the output's largest value: float32 rounding, as a sampler's steps can magnify it.
TOLERANCE = 1e-3


def onnxruntime() -> ModuleType:
    """The library, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(model: bytes | str) -> Any:
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4
    # Idle threads would otherwise keep spinning while torch's own need the cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"])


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
        single = isinstance(expected, Tensor)
        names, model = [f"input{i}" for i in range(len(inputs))], io.BytesIO()
        with warnings.catch_warnings(action="ignore"):
            # The tracing exporter takes a second, where the one built on torch.export takes twenty.
            export: Callable[..., object] = torch.onnx.export
            export(
                self._eager, copies(), model, input_names=names, opset_version=OPSET, dynamo=False
            )
        session = open_session(model.getvalue())
        needed = {given.name: names.index(given.name) for given in session.get_inputs()}

        def run(*values: Tensor) -> Any:
            arrays = session.run(
                None, {n: values[i].contiguous().numpy() for n, i in needed.items()}
            )
            return torch.from_numpy(arrays[0]) if single else tuple(map(torch.from_numpy, arrays))

        check_agreement(tree_leaves(run(*inputs)), tree_leaves(expected))
        return run


def check_agreement(traced: Sequence[Tensor], eager: Sequence[Tensor]) -> None:
    for ours, theirs in zip(traced, eager, strict=True):
        limit = TOLERANCE * max(float(theirs.abs().max()), 1e-3)
        if ours.shape != theirs.shape or not (ours - theirs).abs().max() <= limit:
            raise ValueError("the two disagree")
