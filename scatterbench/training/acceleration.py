"""The acceleration that every method gets from the harness, so boards compare methods alone."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from scatterbench.errors import describe
from scatterbench.machine import Device, peak_memory_bytes

T = TypeVar("T")

# The parts that can be given up, named as the notes name them.
HALF, GRAPHS, COMPILER, LAYOUT = "bfloat16", "CUDA graphs", "compilation", "channels-last"
RESIDENT_DATA = "data kept on the GPU"
# The most that rounding to bfloat16 may add to a frame, as a share of its standard deviation.
MOST_ROUNDING = 0.02


class FitAgain(BaseException):
    """A part was given up too late for this call of `fit`. It passes through a method's code."""


def cpu_has_bfloat16() -> bool:
    """Natively. Emulated, it is far slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def use_device(device: Device) -> torch.device:
    chosen = torch.device(device.name)
    torch.set_num_threads(device.hardware.threads)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
        # By default, cuDNN keeps only 10 bits of a float32 convolution's inputs.
        torch.backends.cudnn.allow_tf32 = False
    return chosen


@dataclass
class Acceleration:
    """Channels-last everywhere; on CUDA also bfloat16, compilation and graphs.

    With `enabled` off, everything is plain eager float32. The parts in `given_up` are not used.
    `notify` is told of each fallback. A CPU uses bfloat16 only with `half_on_cpu`.
    """

    device: torch.device
    enabled: bool = True
    notify: Callable[[str], None] = lambda note: None
    given_up: frozenset[str] = frozenset()
    compile_seconds: float = 0.0
    half_on_cpu: bool = False
    # In bytes on CUDA: the data that are kept there, and the peak before the count was last reset.
    resident_bytes: int = 0
    _earlier_peak: int = 0

    @property
    def on_gpu(self) -> bool:
        """Whether the fast path has to prove itself before it is used."""
        return self.enabled and self.device.type != "cpu"

    @property
    def on_cuda(self) -> bool:
        return self.enabled and self.device.type == "cuda"

    @property
    def graphs(self) -> bool:
        return self.on_cuda and GRAPHS not in self.given_up

    @property
    def half(self) -> bool:
        return HALF not in self.given_up and (self.half_on_cpu or self._has_bfloat16)

    @property
    def gpu_model(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.on_cuda else self.device.type

    @property
    def precision(self) -> str:
        return "bfloat16" if self.half else "float32"

    @property
    def peak_memory_mb(self) -> float:
        """Allocated memory on CUDA, less the data; elsewhere the whole process's, with torch."""
        if self.device.type == "cuda":
            peak = max(self._earlier_peak, torch.cuda.max_memory_allocated(self.device))
            return (peak - self.resident_bytes) / 1e6
        return peak_memory_bytes() / 1e6

    def reset_peak_memory(self, to: int = 0) -> None:
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self.device)
            self._earlier_peak = to

    @contextmanager
    def outside_peak_memory(self) -> Iterator[None]:
        """For the harness's own checks, which are no part of a method's cost."""
        peak = round(self.peak_memory_mb * 1e6) + self.resident_bytes
        yield
        self.reset_peak_memory(to=peak)

    def prepare(self, networks: Sequence[nn.Module], compiled: bool) -> None:
        """Speed the networks up in place. Their parameters and their names do not change."""
        if not self.enabled:
            return
        layout = torch.contiguous_format if LAYOUT in self.given_up else torch.channels_last
        for network in networks:
            _lay_out(network, layout)
            if self.half:
                network.forward = self._in_half(network.forward)
            if compiled and COMPILER not in self.given_up and self._has_compiler:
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
            exhausted = not self.enabled or self.given_up >= {HALF, LAYOUT}
            if exhausted or isinstance(error, torch.OutOfMemoryError):
                raise
            self.given_up |= {HALF, LAYOUT}
            # Without its frames, which hold the first attempt's tensors.
            cause = error.with_traceback(None)
        outcome = work()
        self.fell_back("Its networks keep their own layout and float32", cause)
        return outcome

    def fitting(self, fit: Callable[[], T]) -> T:
        """Call `fit`, and again with fewer parts if memory runs out or it asks for that."""
        while True:
            try:
                return self.trying_formats(fit)
            except FitAgain:
                pass
            except torch.OutOfMemoryError:
                if not self.on_cuda or self.given_up >= {GRAPHS, RESIDENT_DATA}:
                    raise
                self.give_up([GRAPHS, RESIDENT_DATA], "The GPU's memory ran out")
            self.free_memory()

    def parts_in_use(self, compiled: bool, graphed: bool) -> list[str]:
        """The likeliest to change a result comes first."""
        used = {HALF: self.half, GRAPHS: graphed and self.graphs, COMPILER: compiled, LAYOUT: True}
        return [part for part in used if used[part] and part not in self.given_up]

    def step_down(self, parts: Sequence[str], find_fault: Callable[[], str | None]) -> None:
        """Give up the first of `parts` without which no fault is found, or else all of them.

        The last call of `find_fault` is made with the parts that are kept.
        """
        fault = find_fault()
        if not (fault and parts):
            return
        before = self.given_up
        for dropped in dict.fromkeys([*((part,) for part in parts), tuple(parts)]):
            self.given_up = before.union(dropped)
            self.free_memory()
            if not find_fault():
                break
        self.give_up(dropped, fault)

    def give_up(self, parts: Sequence[str], reason: str) -> None:
        self.given_up |= set(parts)
        self.notify(f"{reason}, so it does without {' and '.join(parts)}.")

    def keep_detail_of(self, speckle: Tensor) -> None:
        """Give up bfloat16 for dim frames: near −1, its steps are 1/512 of the full scale."""
        if self.half and _rounding_share(speckle) > MOST_ROUNDING:
            self.give_up([HALF], "The speckle is too dim or too flat for 16 bits")

    def free_memory(self) -> None:
        gc.collect()
        torch.cuda.empty_cache()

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
            # No variable here may change, or a checkpoint would take it for the step's own state.
            if COMPILER in self.given_up:
                return forward(*args, **kwargs)
            try:
                return compiled(*args, **kwargs)
            except torch._dynamo.exc.TorchDynamoException as error:
                cause = describe(error)[:120]
            output = forward(*args, **kwargs)  # If this raises too, the compiler was not at fault.
            self.give_up([COMPILER], f"A network does not compile ({cause})")
            return output

        return call

    @cached_property
    def _has_bfloat16(self) -> bool:
        if self.on_cuda and not torch.cuda.is_bf16_supported(including_emulation=False):
            self.notify("This GPU has no bfloat16, so networks run in float32.")
            return False
        return self.on_cuda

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


def _rounding_share(frames: Tensor) -> float:
    """The worst frame's error in bfloat16, on the scale of 0 to 1 or that of −1 to 1."""
    values = torch.cat([frames, 2 * frames - 1]).flatten(1)
    errors = (values.bfloat16().float() - values).std(1)
    return float((errors / values.std(1).clamp(min=1e-6)).max())


def _lay_out(network: nn.Module, layout: torch.memory_format) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            for weight in (p for p in module.parameters() if p.ndim == 4):
                # `contiguous` would leave a weight with one input channel as it is.
                weight.data = torch.empty_like(weight, memory_format=layout).copy_(weight.data)
