"""What a training step can reach in Python: the user's closures, globals and attributes."""

import io
import itertools
import random
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from operator import setitem
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from scatterbench.plugin.source import HARNESS, is_installed

MODULE_INTERNALS = frozenset(vars(nn.Module())) - {"training"}


@dataclass(frozen=True)
class Members:
    """What an object holds, and how to set it. `named` members are those that code spells out."""

    values: Mapping[Any, Any] = field(default_factory=dict)
    set: Callable[[Any, Any], object] = field(default=lambda key, value: None)
    named: bool = True


def members(holder: Any, packages: frozenset[str]) -> Members:
    """Libraries are not entered, unless they are among `packages` or offer their state."""
    if isinstance(holder, dict | list | tuple | deque):
        items = holder.items() if isinstance(holder, dict) else enumerate(holder)
        simple = {key: value for key, value in items if isinstance(key, str | int)}
        return Members(simple, partial(setitem, cast(Any, holder)), named=False)
    if isinstance(holder, FunctionType):
        return _variables(holder, _is_users(holder.__module__, packages))
    if isinstance(holder, MethodType):
        return Members({"__self__": holder.__self__, "__func__": holder.__func__})
    if isinstance(holder, partial):
        parts = {"func": holder.func, "args": holder.args, "keywords": holder.keywords}
        return Members(parts, named=False)
    assign = partial(setattr, holder)
    if isinstance(holder, nn.Parameter):
        held = {"data": holder.data, "grad": holder.grad, "requires_grad": holder.requires_grad}
        return Members(held, assign, named=False)
    if isinstance(holder, ModuleType | type):
        owner = holder.__name__ if isinstance(holder, ModuleType) else holder.__module__
        own = vars(holder) if _is_users(owner, packages) else {}
        public = {name: v for name, v in own.items() if name == "__call__" or name[:2] != "__"}
        return Members(public | {"__bases__": getattr(holder, "__bases__", ())}, assign)
    if isinstance(holder, nn.Module):
        own = {name: value for name, value in vars(holder).items() if name not in MODULE_INTERNALS}
        own |= {**holder._modules, **holder._parameters, **holder._buffers}
        return Members(own | {"__class__": type(holder)}, assign)
    if isinstance(holder, SimpleNamespace | Namespace) or _is_users(
        type(holder).__module__, packages
    ):
        slots = {n: getattr(holder, n, None) for n in getattr(holder, "__slots__", ())}
        return Members(
            slots | getattr(holder, "__dict__", {}) | {"__class__": type(holder)}, assign
        )
    return _offered_state(holder)


def is_opaque_iterator(value: Any) -> bool:
    """Such as a generator: it moves on, and nobody can read or set where it is."""
    return isinstance(value, Iterator) and not isinstance(value, io.IOBase | itertools.count)


def names_in(code: CodeType) -> set[str]:
    return {name for part in _parts(code) for name in (*part.co_names, *part.co_freevars)}


def texts_in(code: CodeType) -> set[str]:
    return {text for part in _parts(code) for text in part.co_consts if isinstance(text, str)}


def _parts(code: CodeType) -> list[CodeType]:
    return [code, *(p for c in code.co_consts if isinstance(c, CodeType) for p in _parts(c))]


def _variables(function: FunctionType, with_globals: bool) -> Members:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    names = sorted(names_in(function.__code__) & function.__globals__.keys()) * with_globals
    values = {name: function.__globals__[name] for name in names}
    for name, cell in cells.items():
        with suppress(ValueError):  # It has not been assigned yet.
            values[name] = cell.cell_contents

    def assign(name: str, value: Any) -> None:
        if name in cells:
            cells[name].cell_contents = value
        elif not name.startswith("__"):
            function.__globals__[name] = value

    defaults = {"__defaults__": function.__defaults__, "__kwdefaults__": function.__kwdefaults__}
    return Members(values | defaults | {"__dict__": vars(function)}, assign)


def _offered_state(holder: Any) -> Members:
    def state(value: Any, assign: Callable[[Any], object]) -> Members:
        return Members({"<state>": value}, lambda _, restored: assign(restored))

    if isinstance(holder, torch.Generator | np.random.RandomState):
        return state(holder.get_state(), holder.set_state)
    if isinstance(holder, np.random.Generator):
        return state(holder.bit_generator.state, partial(setattr, holder.bit_generator, "state"))
    if type(holder) is random.Random:
        return state(holder.getstate(), holder.setstate)
    if isinstance(holder, itertools.count):
        return state(repr(holder), partial(_count_up, holder))
    foreign = not type(holder).__module__.startswith(f"{HARNESS.name}.")
    if foreign and all(hasattr(type(holder), name) for name in ("state_dict", "load_state_dict")):
        return state(holder.state_dict(), holder.load_state_dict)
    return Members()


def _count_up(counter: Iterator[Any], wanted: str) -> None:
    for _ in range(10**8):
        if repr(counter) == wanted:
            return
        next(counter)


def _is_users(module: str | None, packages: frozenset[str]) -> bool:
    package = (module or "").partition(".")[0]
    if package == HARNESS.name:
        return False
    return package in packages or not _is_library(package)


@cache
def _is_library(package: str) -> bool:
    file = getattr(sys.modules.get(package), "__file__", None)
    return package in sys.stdlib_module_names or bool(file and is_installed(Path(file)))
