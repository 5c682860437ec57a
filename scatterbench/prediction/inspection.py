"""What one eager call shows about a method: its cost, and whether it can be traced."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from scatterbench.training.method import BaseMethod

# These hand a tensor's values to Python, or make a shape depend on them.
VALUE_READS = frozenset(
    ("item", "tolist", "numpy", "cpu", "equal", "allclose", "nonzero", "unique", "masked_select")
) | {f"__{name}__" for name in ("bool", "int", "index", "float", "contains", "array", "dlpack")}


class CallWatch(TorchFunctionMode):
    """Notes which tensors are used, and whether Python reads any values.

    A trace of code that reads values would repeat one input's branches for all others.
    """

    def __init__(self) -> None:
        super().__init__()
        self.reads_values = False
        self.used: set[int] = set()
        # The largest tensor of each operation, summed.
        self.values = 0

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        self.reads_values |= getattr(func, "__name__", "") in VALUE_READS
        self.used.update(map(id, tree_leaves((args, kwargs))))
        output = func(*args, **kwargs or {})
        if isinstance(output, Tensor):
            tensors = (t for t in (output, *args) if isinstance(t, Tensor) and not is_lazy(t))
            self.values += max((tensor.numel() for tensor in tensors), default=0)
        return output


@dataclass(frozen=True)
class Cost:
    """For one frame. `flops` counts convolutions and matrix products, two for a multiply-add."""

    flops: int
    network_calls: int
    inference_parameters: int


def is_traceable(method: BaseMethod, inputs: Sequence[Tensor]) -> bool:
    """Whether a call is the same work for every input."""
    with torch.no_grad(), CallWatch() as watch:
        method(*inputs)
    return not watch.reads_values


def intensity_of(networks: Sequence[nn.Module], call: Callable[[], object]) -> float | None:
    """Multiply-adds for each value that the convolutions read or write in `call`, if there are any.

    Wide layers have many, and are bound by arithmetic. Thin ones are bound by the memory.
    """
    work, values = [], []

    def count(layer: Any, inputs: Sequence[Tensor], output: Tensor) -> None:
        if inputs:
            swept = inputs[0] if layer.transposed else output
            work.append(swept.numel() * layer.weight[0].numel())
            values.append(inputs[0].numel() + output.numel())

    with ExitStack() as hooks, torch.no_grad():
        for layer in convolutions(networks):
            hooks.enter_context(layer.register_forward_hook(count))
        call()
    return sum(work) / sum(values) if values else None


def convolutions(networks: Sequence[nn.Module]) -> list[nn.Conv2d | nn.ConvTranspose2d]:
    layers = nn.ModuleList(networks).modules()
    return [layer for layer in layers if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)]


def cost_of(method: BaseMethod, inputs: Sequence[Tensor]) -> Cost:
    """The first count takes over a second, in which torch imports its compiler."""
    calls: list[nn.Module] = []
    with ExitStack() as stack, torch.no_grad():
        for network in method.networks():
            stack.enter_context(network.register_forward_hook(lambda m, *_: calls.append(m)))
        with FlopCounterMode(display=False) as counter, CallWatch() as watch:
            method(*inputs)
    # TorchScript runs out of sight, so all of its parameters are taken to be used.
    scripted = (module for module in method.modules() if isinstance(module, torch.jit.ScriptModule))
    watch.used.update(id(parameter) for module in scripted for parameter in module.parameters())
    used = sum(p.numel() for p in method.parameters() if id(p) in watch.used)
    return Cost(counter.get_total_flops(), len(calls), used)
