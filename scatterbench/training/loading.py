"""From a target to a method: importing its code, and building it with its options."""

import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import torch
from torch import nn

from scatterbench.errors import InputError, MethodError, unknown
from scatterbench.files import digest
from scatterbench.plugin.literals import from_stored
from scatterbench.plugin.neighbours import import_root, neighbourhood
from scatterbench.plugin.options import (
    ADAPTATION_OPTIONS,
    OPTIONAL,
    REQUIRED,
    Option,
    Value,
    training_options,
)
from scatterbench.plugin.source import is_file_target, is_library, is_stored_copy
from scatterbench.plugin.specs import MethodSpec
from scatterbench.progress import Monitor
from scatterbench.training.adapting.channels import on_each_channel
from scatterbench.training.method import BaseMethod, Geometry, StreamMethod
from scatterbench.training.seeding import seed_everything
from scatterbench.training.supervised import Supervised

Factory = Callable[[Geometry], BaseMethod]


def load_target(target: str) -> Any:
    """What `module:Name` or `/path/file.py:Name` names."""
    location, _, name = target.rpartition(":")
    with _without_our_arguments():
        if not is_file_target(target):
            return resolve_name(target)
        module = _import_file(Path(location))
    if not hasattr(module, name):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise unknown(f"class in {Path(location).name}", name, classes)
    return getattr(module, name)


def _import_file(file: Path) -> ModuleType:
    around, home = neighbourhood(file, is_library), import_root(file)
    # The stored code of another trained method may have a `models` or a `utils` of its own.
    rest = [p for p in sys.path if file.is_relative_to(p) or not is_stored_copy(Path(p))]
    sys.path[:] = [*map(str, around.path), *rest]
    parts = file.relative_to(home).with_suffix("").parts
    if home in around.package.parents and parts[0] not in sys.stdlib_module_names:
        return importlib.import_module(".".join(parts))
    # In a package of its own, for relative imports, and since the file may be called select.py.
    package = f"_scatterbench_{digest(str(around.package))}"
    for stale in [name for name in sys.modules if name.startswith(package)]:
        del sys.modules[stale]
    sys.modules[package] = importlib.util.module_from_spec(ModuleSpec(package, None))
    sys.modules[package].__path__ = [str(around.package)]
    parts = (package, *file.parent.relative_to(around.package).parts, file.stem.replace(".", "_"))
    spec = importlib.util.spec_from_file_location(".".join(parts), file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def _without_our_arguments() -> Iterator[None]:
    """Research code often parses the command line for its settings. It gets its defaults."""
    ours, sys.argv = sys.argv, sys.argv[:1]
    try:
        yield
    except SystemExit as error:
        error.add_note(
            "It exits while it loads. It is given no command line: give its arguments defaults, "
            "or move its script under `if __name__ == '__main__':`."
        )
        raise
    finally:
        sys.argv = ours


def factory(
    loaded: Any, options: Mapping[str, Value], note: Callable[[str], None] = lambda text: None
) -> Factory:
    """Builds a method class as it is, and wraps a plain network in supervised training.

    In colour, what neither declares `colour` nor takes three channels is run on each channel.
    `note` is told how each network was adapted to the frames.
    """
    arguments = _arguments(loaded)
    told = {n: v for n, v in options.items() if n in ADAPTATION_OPTIONS and n not in arguments}

    def construct(geometry: Geometry) -> BaseMethod:
        given = {
            name: value if _takes_text(loaded, arguments.get(name)) else from_stored(value)
            for name, value in options.items()
            if name not in told
        }
        if _is_method(loaded):
            return loaded(geometry, **given)
        schedule: dict[str, Any] = {
            n: given.pop(n, option.default) for n, option in training_options().items()
        }
        given |= {n: v for n, v in schedule.items() if n in arguments and _required(arguments[n])}
        network = loaded(**given)
        if not isinstance(network, nn.Module):
            raise MethodError(f"{loaded.__name__} gave a {type(network).__name__}, not a module.")
        return Supervised(geometry, network, **schedule)

    def adapted(geometry: Geometry) -> tuple[BaseMethod, list[str]]:
        with _without_our_arguments():
            method = construct(geometry)
            if isinstance(method, Supervised):
                return method, method.adapt(told)
        if told:
            raise InputError(f"Only a plain network or a Supervised takes {', '.join(told)}.")
        return method, []

    def undeclared(geometry: Geometry) -> tuple[BaseMethod, list[str]]:
        grey, notes = adapted(replace(geometry, channels=1))
        if isinstance(grey, Supervised) and grey._adapter.averages_colours:
            with suppress(MethodError):
                method, native_notes = adapted(geometry)
                if isinstance(method, Supervised) and not method._adapter.misfit:
                    return method, native_notes
        return on_each_channel(grey), notes

    def build(geometry: Geometry) -> BaseMethod:
        as_it_is = geometry.channels == 1 or getattr(loaded, "colour", False) is True
        method, notes = (adapted if as_it_is else undeclared)(geometry)
        for text in notes:
            note(text)
        return method

    return build


def new_method(build: Factory, geometry: Geometry, device: torch.device, seed: int) -> BaseMethod:
    """The same in every process, including whatever random values it keeps outside its weights."""
    seed_everything(device, seed, "initialisation")
    method = build(geometry).to(device)
    if geometry.medium:
        geometry.medium.to(device)
    return method


def read_spec(monitor: Monitor, target: str) -> dict[str, Any]:
    """A worker's task: what a class in a file says of itself."""
    loaded = load_target(target)
    streams = isinstance(loaded, type) and issubclass(loaded, StreamMethod)
    declared = MethodSpec(
        name=re.sub(r"\W", "_", target.rpartition(":")[2])[:64],
        target=target,
        uses=getattr(loaded, "uses", ()),
    )
    return {
        "options": {name: asdict(option) for name, option in declared_options(loaded).items()},
        "uses": list(dict.fromkeys([*declared.uses, *["history"] * streams])),
        "summary": (vars(loaded).get("__doc__") or "").strip().partition("\n")[0],
    }


def declared_options(loaded: Any) -> dict[str, Option]:
    """A file's class has no spec: its options are its arguments' defaults, and its `options`."""
    if not callable(loaded) or (isinstance(loaded, type) and not issubclass(loaded, nn.Module)):
        raise InputError(f"{loaded!r} is neither a scatterbench method nor an nn.Module class.")
    if isinstance(loaded, nn.Module):
        raise InputError(f"That is an instance. Name its class, {type(loaded).__name__}.")
    arguments = inspect.signature(loaded).parameters
    standard = training_options()
    if _is_method(loaded):
        takes_any = any(a.kind is a.VAR_KEYWORD for a in arguments.values())
        supervised = takes_any and issubclass(loaded, Supervised)
        standard = {name: o for name, o in standard.items() if supervised or name in arguments}
    # Zero is how people write a rate that is off, so it does not stand for a whole number.
    defaults = {
        name: Option(a.default, literal=type(a.default) is int and a.default == 0)
        for name, a in arguments.items()
        if isinstance(a.default, Value)
    }
    others = {
        name: REQUIRED if name in arguments and _required(a) else OPTIONAL
        for name, a in list(_arguments(loaded).items())[_is_method(loaded) :]
        if a.default is a.empty or not callable(a.default)
    }
    options = standard | defaults | dict(getattr(loaded, "options", {}))
    return options | {name: option for name, option in others.items() if name not in options}


def _arguments(loaded: Any) -> dict[str, inspect.Parameter]:
    """Those that can be given by name. A network's `**kwargs` are taken to go to its base class."""
    found: dict[str, inspect.Parameter] = {}
    inherits = isinstance(loaded, type) and not _is_method(loaded)
    for owner in loaded.__mro__ if inherits else [loaded]:
        parameters = inspect.signature(owner).parameters.values()
        named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        found |= {p.name: p for p in named if p.name not in found}
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return found


def _required(argument: inspect.Parameter) -> bool:
    return argument.default is argument.empty


def _takes_text(loaded: Any, argument: inspect.Parameter | None) -> bool:
    """Whether a value such as "None" is meant as the text itself."""
    if argument is None:
        return False
    if declared := getattr(loaded, "options", {}).get(argument.name):
        return not declared.literal
    return isinstance(argument.default, str) or argument.annotation in (str, "str")


def _is_method(loaded: Any) -> bool:
    return isinstance(loaded, type) and issubclass(loaded, BaseMethod)
