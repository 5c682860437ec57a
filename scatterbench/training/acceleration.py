"""The acceleration that every method gets from the harness, so boards compare methods alone."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from scatterbench.errors import describe


@dataclass
class Acceleration:
    """Channels-last everywhere; on CUDA also bfloat16, compilation and graphs.

    With `enabled` off, everything is plain eager float32. `notify` is told of each fallback.
    """

    device: torch.device
    enabled: bool = True
    notify: Callable[[str], None] = field(default=lambda note: None)
    compile_seconds: float = 0.0

    @property
    def graphs(self) -> bool:
        return self.enabled and self.device.type == "cuda"

    @cached_property
    def half(self) -> bool:
        return self.graphs and torch.cuda.is_bf16_supported(including_emulation=False)

    @property
    def precision(self) -> str:
        return "bfloat16" if self.half else "float32"

    def prepare(self, networks: Sequence[nn.Module], compiled: bool) -> None:
        """Speed the networks up in place. Their parameters and their names do not change."""
        if not self.enabled:
            return
        for network in networks:
            for module in network.modules():
                if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
                    module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            if self.half:
                network.forward = self._in_half(network.forward)
            if compiled and self._has_compiler:
                network.forward = self._compiled(network.forward)

    def release(self, networks: Sequence[nn.Module]) -> None:
        """Back to eager float32, so that a copy of a network does not call the original."""
        for network in networks:
            vars(network).pop("forward", None)

    def synchronize(self) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)

    def timed_as_compilation(self, work: Callable[[], Any]) -> Any:
        started = time.perf_counter()
        try:
            return work()
        finally:
            self.synchronize()
            self.compile_seconds += time.perf_counter() - started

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
                self.notify(f"A network did not compile, so it runs eager ({_brief(error)}).")
                compiled = forward
                return forward(*args, **kwargs)

        return call

    @cached_property
    def _has_compiler(self) -> bool:
        try:
            probe = torch.compile(lambda values: values.sin() + 1)
            self.timed_as_compilation(lambda: probe(torch.zeros(8, device=self.device)))
        except Exception as error:
            self.notify(f"No working compiler was found, so networks run eager ({_brief(error)}).")
            return False
        # Networks that share the 16-bit wrapper count as recompilations of one function.
        torch._dynamo.config.recompile_limit = 64
        return True


def _brief(error: Exception) -> str:
    return describe(error)[:120]
