"""What a training step keeps in Python, such as a counter, so that a checkpoint can hold it too."""

import json
import os
import re
import time
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from scatterbench.training.replay.plain_data import NotPlain, decode, encode
from scatterbench.training.replay.reachable import (
    Members,
    is_opaque_iterator,
    members,
    names_in,
    texts_in,
)

Address = tuple[str | int, ...]


@dataclass
class _Survey:
    """Everything within reach at one moment, by its address from the step or the method."""

    plain: dict[Address, tuple[Any, list[Tensor]]] = field(default_factory=dict)
    holders: dict[Address, Members] = field(default_factory=dict)
    checksums: dict[Address, object] = field(default_factory=dict)
    names: dict[Address, str] = field(default_factory=dict)
    functions: list[tuple[str, FunctionType]] = field(default_factory=list)
    iterators: list[str] = field(default_factory=list)


class PythonState:
    """Make it before the first step, and call `settle` after those that every resume replays.

    The `modules` are checkpointed by their `state_dict`, and the gradients of the `optimised`
    parameters are cleared at each step, so neither counts here.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        modules: Iterable[nn.Module],
        optimised: Iterable[nn.Parameter],
    ) -> None:
        self._modules = list(modules)
        self._roots = Members({"step": step, "self": self._modules[0], "keep": self._modules[1:]})
        owners = (type(self._modules[0]), step, *map(type, self._modules[0].children()))
        packages = {getattr(owner, "__module__", "").partition(".")[0] for owner in owners}
        self._packages = frozenset(packages - {"torch", "functools"})
        self._optimised = set(map(id, optimised))
        self._originals: dict[int, object] = {}
        self._settled = False
        self._changed: set[Address] = set()
        self._latest = self._survey()

    @property
    def changed_names(self) -> set[str]:
        return {self._latest.names.get(address, "") for address in self._changed}

    def settle(self) -> None:
        self._look()
        self._settled = True

    def settings(self, varied: Collection[str]) -> tuple[list[str], dict[str, Tensor]]:
        """Before any step: the words and numbers that its code names, but for those `varied`.

        They may come from a file, and matter only in the middle of training. Clock readings and
        text that may be a path or a run's name are left out, since they differ from run to run.
        """
        survey, words = self._latest, []
        numbers: dict[str, Tensor] = {}
        named = set().union(*map(names_in, self._code())).difference(varied)
        for address, (node, tensors) in survey.plain.items():
            if survey.names[address] in named:
                leaves = list(_leaves(node))
                words += [x for x in leaves if isinstance(x, str) and not re.search(r"[\d/\\]", x)]
                scalars = (x for x in leaves if isinstance(x, int | float) and not _is_clock(x))
                values = [*(torch.tensor(float(x), dtype=torch.float64) for x in scalars), *tensors]
                numbers |= {f"{address}{index}": value for index, value in enumerate(values)}
        return words, numbers

    def environment(self) -> dict[str, str]:
        """The environment variables that the step's code spells out."""
        texts = set().union(*map(texts_in, self._code()))
        return {name: os.environ[name] for name in sorted(texts & os.environ.keys())}

    def snapshot(self) -> tuple[list[Any], dict[str, Tensor], list[str]]:
        """What has changed, as JSON and tensors, and the names of what cannot be saved."""
        survey = self._look()
        saved = [address for address in survey.plain if address in self._changed]
        tensors = {
            f"{number}/{index}": tensor
            for number, address in enumerate(saved)
            for index, tensor in enumerate(survey.plain[address][1])
        }
        lost = (survey.names[a] for a in self._changed if a in survey.holders)
        nodes = [(address, survey.plain[address][0]) for address in saved]
        return nodes, tensors, sorted({*lost, *survey.iterators})

    def restore(self, nodes: list[Any], tensors: Mapping[str, Tensor]) -> None:
        grouped: list[dict[int, Tensor]] = [{} for _ in nodes]
        for name, tensor in tensors.items():
            number, index = map(int, name.split("/"))
            grouped[number][index] = tensor
        for ((*parent, key), node), own in zip(nodes, grouped, strict=True):
            holder = self._latest.holders[tuple(parent)]
            present = holder.values.get(key)
            value = decode(node, own, present)
            if value is not present or key == "<state>":
                holder.set(key, value)
            self._changed.add((*parent, key))

    @contextmanager
    def undoing(self) -> Iterator[list[Address]]:
        """Put back the values that the block changes, and list their addresses."""
        before, changed = self._survey(), list[Address]()
        copies = {a: [t.detach().clone() for t in own] for a, (_, own) in before.plain.items()}
        try:
            yield changed
        finally:
            now = self._survey()
            changed += (a for a in before.plain if now.checksums.get(a) != before.checksums[a])
            for address in changed:
                holder, key = before.holders[address[:-1]], address[-1]
                tensors = dict(enumerate(copies[address]))
                value = decode(before.plain[address][0], tensors, holder.values[key])
                if value is not now.holders.get(address[:-1], holder).values.get(key):
                    holder.set(key, value)

    def _code(self) -> set[CodeType]:
        """The step's code, and that of the functions and modules that it calls by name."""
        names, count = {"step"}, 0
        while len(names) > count:
            count = len(names)
            code = {function.__code__ for name, function in self._latest.functions if name in names}
            names.update(*map(names_in, code))
        return code

    def _look(self) -> _Survey:
        before, self._latest = self._latest.checksums, self._survey()
        self._changed |= {a for a, now in self._latest.checksums.items() if before.get(a) != now}
        return self._latest

    def _survey(self) -> _Survey:
        survey, seen = _Survey(holders={(): self._roots}), {}
        states = (module.state_dict(keep_vars=True) for module in self._modules)
        checkpointed = {id(tensor) for state in states for tensor in state.values()}
        queue: deque[tuple[Address, str]] = deque([((), "")])
        while queue:
            parent, parent_name = queue.popleft()
            holder = survey.holders[parent]
            for key, value in holder.values.items():
                address = (*parent, key)
                name = key if holder.named and key[0] != "<" and key[:2] != "__" else parent_name
                survey.names[address] = name
                if id(value) in checkpointed and not isinstance(value, nn.Parameter):
                    continue
                if self._add_plain(survey, address, value) or id(value) in seen:
                    continue
                seen[id(value)] = value
                survey.holders[address] = self._members(value, id(value) in checkpointed)
                size = len(value) if isinstance(value, list | dict | set | deque) else None
                survey.checksums[address] = (type(value), size, getattr(value, "__code__", None))
                if isinstance(value, FunctionType):
                    # A module's `forward` runs wherever the module is named.
                    called = key in ("forward", "__call__") and parent_name != "self"
                    survey.functions.append((parent_name if called else name, value))
                if is_opaque_iterator(value) and len(survey.holders[address].values) == 0:
                    survey.iterators.append(name)
                queue.append((address, name))
        return survey

    def _add_plain(self, survey: _Survey, address: Address, value: Any) -> bool:
        tensors: list[Tensor] = []
        # These are made anew each time that they are read.
        fresh = address[-1] in ("<state>", "grad")
        try:
            node = encode(value, tensors, (lambda _: False) if fresh else self._is_original)
        except (NotPlain, RecursionError):
            return False
        survey.plain[address] = node, tensors
        survey.checksums[address] = (json.dumps(list(_leaves(node))), *map(_checksum, tensors))
        return True

    def _members(self, value: Any, checkpointed: bool) -> Members:
        found = members(value, self._packages)
        if not isinstance(value, nn.Parameter):
            return found
        elsewhere = {"data": checkpointed, "grad": id(value) in self._optimised}
        kept = {key: member for key, member in found.values.items() if not elsewhere.get(key)}
        return Members(kept, found.set, named=False)

    def _is_original(self, value: object) -> bool:
        """Whether a resumed run will have this very object, to be refilled."""
        key = value.data_ptr() if isinstance(value, Tensor) else id(value)
        if not self._settled:
            self._originals[key] = value
        return key in self._originals


def _leaves(node: Any) -> Iterator[Any]:
    if isinstance(node, dict):
        for item in node.get("items", ()):
            yield from _leaves(item)
    else:
        yield node


def _is_clock(number: float) -> bool:
    since_boot = 1 < number <= time.perf_counter() and number != round(number, 4)
    return since_boot or abs(time.time() - number) < 86_400


def _checksum(tensor: Tensor) -> int:
    return zlib.crc32(tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data)
