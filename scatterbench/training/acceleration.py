"""The acceleration that every method gets from the harness, so boards compare methods alone."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from scatterbench.errors import describe
from scatterbench.machine import Device, peak_memory_bytes

T = TypeVar("T")


def use_device(device: Device) -> torch.device:
    chosen = torch.device(device.name)
    torch.set_num_threads(device.hardware.threads)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    return chosen


@dataclass
class Acceleration:
    """Channels-last everywhere; on CUDA also bfloat16, compilation and graphs.

    With `enabled` off, everything is plain eager float32. With `reformats` off, networks keep
    their layout and precision. `notify` is told of each fallback.
    """

    device: torch.device
    enabled: bool = True
    notify: Callable[[str], None] = lambda note: None
    reformats: bool = True
    compile_seconds: float = 0.0

    @property
    def graphs(self) -> bool:
        return self.enabled and self.device.type == "cuda"

    @property
    def half(self) -> bool:
        return self.reformats and self._has_bfloat16

    @property
    def precision(self) -> str:
        return "bfloat16" if self.half else "float32"

    @property
    def peak_memory_mb(self) -> float:
        """Allocated memory on CUDA; elsewhere the whole process's, torch itself included."""
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated(self.device) / 1e6
        return peak_memory_bytes() / 1e6

    def prepare(self, networks: Sequence[nn.Module], compiled: bool) -> None:
        """Speed the networks up in place. Their parameters and their names do not change."""
        if not self.enabled:
            return
        for network in networks:
            _lay_out(network, torch.channels_last if self.reformats else torch.contiguous_format)
            if self.half:
                network.forward = self._in_half(network.forward)
            if compiled and self._has_compiler:
                network.forward = self._compiled(network.forward)

    def release(self, networks: Sequence[nn.Module]) -> None:
        """Back to eager float32, so that a copy of a network does not call the original."""
        for network in networks:
            vars(network).pop("forward", None)

    def trying_formats(self, work: Callable[[], T]) -> T:
        """Do `work`, again if need be: `view` refuses channels-last, and FFTs refuse bfloat16."""
        try:
            return work()
        except RuntimeError as error:
            if not (self.enabled and self.reformats) or isinstance(error, torch.OutOfMemoryError):
                raise
            self.reformats, cause = False, error
        outcome = work()
        self.fell_back("Its networks keep their own layout and float32", cause)
        return outcome

    def fell_back(self, to: str, cause: Exception) -> None:
        self.notify(f"{to} ({describe(cause)[:120]}).")

    def synchronize(self) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)

    def timed_as_compilation(self, work: Callable[[], Any]) -> Any:
        started, before = time.perf_counter(), self.compile_seconds
        try:
            return work()
        finally:
            self.synchronize()
            self.compile_seconds = before + time.perf_counter() - started

    def _in_half(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        def half(*args: Any, **kwargs: Any) -> Any:
            # The cast cache must be off inside a CUDA graph, or replays would use stale weights.
            with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False):
                output = forward(*args, **kwargs)
            return tree_map_only(
                Tensor, lambda t: t.float() if t.is_floating_point() else t, output
            )

        return half

    def _compiled(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        compiled = torch.compile(forward, dynamic=False)

        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal compiled
            try:
                return compiled(*args, **kwargs)
            except torch._dynamo.exc.TorchDynamoException as error:
                self.fell_back("A network did not compile, so it runs eager", error)
                compiled = forward
                return forward(*args, **kwargs)

        return call

    @cached_property
    def _has_bfloat16(self) -> bool:
        if self.graphs and not torch.cuda.is_bf16_supported(including_emulation=False):
            self.notify("This GPU has no bfloat16, so networks run in float32.")
            return False
        return self.graphs

    @cached_property
    def _has_compiler(self) -> bool:
        try:
            probe = torch.compile(lambda values: values.sin() + 1)
            self.timed_as_compilation(lambda: probe(torch.zeros(8, device=self.device)))
        except Exception as error:
            self.fell_back("No working compiler was found, so networks run eager", error)
            return False
        # Networks that share the 16-bit wrapper count as recompilations of one function.
        torch._dynamo.config.recompile_limit = 64
        return True


def _lay_out(network: nn.Module, layout: torch.memory_format) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            for weight in (p for p in module.parameters() if p.ndim == 4):
                # `contiguous` would leave a weight with one input channel as it is.
                weight.data = torch.empty_like(weight, memory_format=layout).copy_(weight.data)
