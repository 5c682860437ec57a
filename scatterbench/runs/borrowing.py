"""Lets the harness run code in its owner's process, and leave everything there as it was."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from scatterbench.training.seeding import preserving_generators


class Borrowed:
    """The modules that a function turns out to call. Each is put in eval mode when first met."""

    def __init__(self, on_return: Callable[..., object]) -> None:
        self._on_return = on_return
        self._met: set[int] = set()

    def watching(self) -> AbstractContextManager[object]:
        return register_module_forward_pre_hook(lambda module, inputs: self.take(module))

    def take(self, candidate: object) -> None:
        if not isinstance(candidate, nn.Module) or id(candidate) in self._met:
            return
        for module in (module for module in candidate.modules() if id(module) not in self._met):
            self._met.add(id(module))
            buffers = {name: (b, b.clone()) for name, b in module.named_buffers(recurse=False)}
            self._on_return(_give_back, module, module.training, dict(vars(module)), buffers)
        candidate.eval()


@contextmanager
def borrowing() -> Iterator[Borrowed]:
    """Afterwards, the modules, the random generators and torch's settings are as before."""
    with ExitStack() as returns, preserving_generators():
        returns.callback(torch.set_num_threads, torch.get_num_threads())
        cudnn = torch.backends.cudnn
        returns.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
        if torch.cuda.is_initialized():
            returns.callback(torch.cuda.set_device, torch.cuda.current_device())
        yield Borrowed(returns.callback)


@torch.no_grad()
def _give_back(
    module: nn.Module,
    training: bool,
    attributes: dict[str, object],
    buffers: dict[str, tuple[torch.Tensor, torch.Tensor]],
) -> None:
    vars(module).clear()
    vars(module).update(attributes)
    module.training = training
    for name, (buffer, values) in buffers.items():
        setattr(module, name, buffer.copy_(values))
