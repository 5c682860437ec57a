"""Runs a function of tensors as one CUDA graph, since small batches are bound by launches."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from scatterbench.training.acceleration import Acceleration
from scatterbench.training.seeding import host_generators

WARM_UP_CALLS = 3

TensorFunction = Callable[..., Sequence[Tensor]]


class Graphed:
    """Calls `function` exactly once for each call, with inputs of fixed shapes.

    The first calls run eagerly on a side stream and the next is captured; all of them count as
    compilation. Later calls are replays, whose outputs last only until the next call.
    """

    def __init__(self, function: TensorFunction, acceleration: Acceleration) -> None:
        self._function = function
        self._acceleration = acceleration
        self._stream = torch.cuda.Stream(acceleration.device)
        self._calls = 0
        self._draws_on_host = False
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: list[Tensor] = []
        self._outputs: Sequence[Tensor] = ()

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            return self._acceleration.timed_as_compilation(partial(self._warm_up, inputs))
        if self._calls == WARM_UP_CALLS + 1:
            self._acceleration.timed_as_compilation(partial(self._capture, inputs))
        if self._graph is None:
            return self._function(*self._on_device(inputs))
        for static, value in zip(self._inputs, inputs, strict=True):
            static.copy_(value, non_blocking=True)
        self._graph.replay()
        return self._outputs

    def _on_device(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        return [value.to(self._acceleration.device, copy=True) for value in inputs]

    def _warm_up(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self._stream.wait_stream(torch.cuda.current_stream())
        before = host_generators()
        with torch.cuda.stream(self._stream):
            outputs = self._function(*self._on_device(inputs))
        self._draws_on_host |= host_generators() != before
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _capture(self, inputs: Sequence[Tensor]) -> None:
        if self._draws_on_host:
            # A graph would repeat one draw for ever.
            self._acceleration.notify("It draws random numbers on the CPU, so no graph is used.")
            return
        self._inputs = self._on_device(inputs)
        graph, usual_stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, stream=self._stream):
                self._outputs = self._function(*self._inputs)
            self._graph = graph
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            # A failed capture leaves its stream current and the generator in capture mode.
            torch.cuda.set_stream(usual_stream)
            with torch.cuda.graph(torch.cuda.CUDAGraph()):
                torch.zeros(1, device=self._acceleration.device)
            self._acceleration.fell_back("No CUDA graph could be captured, so none is used", error)


def graphed(
    function: TensorFunction, acceleration: Acceleration, traceable: bool = True
) -> TensorFunction:
    """`function`, taking inputs from any device, and captured where graphs are on."""
    if acceleration.graphs and traceable:
        return Graphed(function, acceleration)
    return lambda *inputs: function(*(value.to(acceleration.device) for value in inputs))
