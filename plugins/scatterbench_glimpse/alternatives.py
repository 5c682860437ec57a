"""Modules of which training keeps one, or none."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn


class Alternatives(nn.ModuleDict):
    """Those that loaded weights do not mention are dropped, as training dropped them."""

    def __init__(self, modules: Mapping[str, nn.Module]) -> None:
        super().__init__(modules)
        self.register_load_state_dict_pre_hook(Alternatives._match)

    def keep(self, *names: str) -> None:
        for name in [name for name in self if name not in names]:
            del self[name]

    def _match(self, tensors: Mapping[str, Tensor], prefix: str, *others: Any) -> None:
        self.keep(*(key.removeprefix(prefix).partition(".")[0] for key in tensors))
