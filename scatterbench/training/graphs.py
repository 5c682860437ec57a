"""Runs a function of tensors as one CUDA graph, since small batches are bound by launches."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import torch
from torch import Tensor, nn

from scatterbench.errors import describe
from scatterbench.training.acceleration import GRAPHS, Acceleration, FitAgain
from scatterbench.training.seeding import host_generators

WARM_UP_CALLS = 3

TensorFunction = Callable[..., Sequence[Tensor]]


class Graphed:
    """Calls `function` exactly once for each call, with inputs of fixed shapes.

    The first calls run eagerly on a side stream and the next is captured; all of them count as
    compilation. Later calls are replays, whose outputs last only until the next call.

    If the capture fails, graphs are given up. A function that `trains` may by then have left
    gradients that were never computed, so its `fit` starts again.
    """

    def __init__(
        self, function: TensorFunction, acceleration: Acceleration, trains: bool = False
    ) -> None:
        self._function, self._acceleration, self._trains = function, acceleration, trains
        self._stream = torch.cuda.Stream(acceleration.device)
        self._calls = 0
        self._obstacle = ""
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
            placed = self._on_device(inputs)
            # The first calls may wait for good reasons, such as compiling.
            with self._noticing_waits() if self._calls == WARM_UP_CALLS else nullcontext():
                outputs = self._function(*placed)
        if host_generators() != before:
            # A graph would repeat one draw for ever.
            self._obstacle = "It draws random numbers on the CPU"
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    @contextmanager
    def _noticing_waits(self) -> Iterator[None]:
        """A capture would fail at a wait, and it is safer never to begin one that fails."""
        usual = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield
            finally:
                torch.cuda.set_sync_debug_mode(usual)
        if any("called a synchronizing" in str(warning.message) for warning in caught):
            self._obstacle = "It waits for the GPU, as reading a tensor's value does"

    def _capture(self, inputs: Sequence[Tensor]) -> None:
        if self._obstacle:
            self._acceleration.notify(f"{self._obstacle}, so no graph is used.")
            return
        # An earlier graph that was collected in the middle of this capture would spoil it.
        self._acceleration.free_memory()
        self._inputs = self._on_device(inputs)
        graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        usual_stream = torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, pool, self._stream):
                self._outputs = self._function(*self._inputs)
        except RuntimeError as error:
            cause = describe(error)[:120]
        else:
            self._graph = graph
            return
        # Outside the handler, whose traceback holds tensors of the pool.
        self._inputs, self._outputs = [], ()
        torch.cuda.set_stream(usual_stream)
        self._abandon(graph, pool)
        self._acceleration.give_up([GRAPHS], f"A capture failed ({cause})")
        if self._trains:
            raise FitAgain

    def _abandon(self, graph: torch.cuda.CUDAGraph, pool: tuple[int, int]) -> None:
        """Undo what torch leaves of a capture that CUDA refused. It has no public way to do so."""
        index = torch.cuda.current_device()
        # Before 2.13, the allocator goes on recording, and then gives no cached memory back.
        with suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(index, pool)
        graph.reset()
        self._acceleration.free_memory()
        # Some builds release the pool themselves, and must not have it released twice. Only a pool
        # that is still held has idle segments by now. Other allocators take no snapshots.
        with suppress(RuntimeError):
            if any(not segment["active_size"] for segment in torch.cuda.memory_snapshot(pool)):
                torch._C._cuda_releasePool(index, pool)
                self._acceleration.free_memory()
        # A capture that ends well takes the random generator out of capture mode.
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            torch.zeros(1, device=self._acceleration.device)


def is_replayable(module: nn.Module) -> bool:
    """Whether it is declared safe to capture, or made only of torch's layers and the harness's.

    A graph repeats what Python decided once, and no watching can show that Python never would
    decide otherwise. A declaration does not cover subclasses in other packages.
    """
    declaring = next((c for c in type(module).__mro__ if "replayable" in vars(c)), nn.Module)
    package = _package(type(module))
    declared = vars(module).get("replayable", _package(declaring) == package)
    if declared and getattr(module, "replayable", False):
        return True
    hooks = (value for name, value in vars(module).items() if name.endswith("_hooks"))
    altered = "forward" in vars(module) or any(hooks)
    known = package in ("torch", "scatterbench") and not altered
    return known and all(map(is_replayable, module.children()))


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def graphed(
    function: TensorFunction,
    acceleration: Acceleration,
    traceable: bool = True,
    trains: bool = False,
) -> TensorFunction:
    """`function`, taking inputs from any device, and captured where graphs are on."""
    if acceleration.graphs and traceable:
        return Graphed(function, acceleration, trains)
    return lambda *inputs: function(*(value.to(acceleration.device) for value in inputs))
