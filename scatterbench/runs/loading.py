"""From a target to a method: importing its code, and building it with its options."""

import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from torch import nn

from scatterbench.errors import InputError, MethodError, unknown
from scatterbench.plugin.options import Option, Value, training_options
from scatterbench.plugin.source import import_root, is_file_target
from scatterbench.plugin.specs import MethodSpec
from scatterbench.training.method import BaseMethod, Geometry, StreamMethod
from scatterbench.training.pacing import Monitor
from scatterbench.training.supervised import Supervised

Factory = Callable[[Geometry], BaseMethod]


def load_target(target: str) -> Any:
    """What `module:Name` or `/path/file.py:Name` names."""
    if not is_file_target(target):
        return resolve_name(target)
    location, _, name = target.rpartition(":")
    file = Path(location)
    root = import_root(file)
    sys.path.insert(0, str(root))
    if root == file.parent:
        # Under a name of its own, since the file may be called test.py or select.py.
        spec = importlib.util.spec_from_file_location("_scatterbench_method", file)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
    if not hasattr(module, name):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise unknown(f"class in {file.name}", name, classes)
    return getattr(module, name)


def factory(
    loaded: Any, options: Mapping[str, Value], note: Callable[[str], None] = lambda text: None
) -> Factory:
    """Builds a method class as it is, and wraps a plain network in supervised training."""

    def build(geometry: Geometry) -> BaseMethod:
        if _is_method(loaded):
            return loaded(geometry, **options)
        names = training_options()
        schedule: dict[str, Any] = {
            n: options.get(n, option.default) for n, option in names.items()
        }
        network = loaded(**{name: v for name, v in options.items() if name not in names})
        if not isinstance(network, nn.Module):
            raise MethodError(f"{loaded.__name__} gave a {type(network).__name__}, not a module.")
        return Supervised(geometry, network, **schedule)

    return build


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
    arguments = inspect.signature(loaded).parameters
    standard = training_options()
    if _is_method(loaded):
        takes_any = any(a.kind is a.VAR_KEYWORD for a in arguments.values())
        supervised = takes_any and issubclass(loaded, Supervised)
        standard = {name: o for name, o in standard.items() if supervised or name in arguments}
    defaults = {
        name: Option(a.default) for name, a in arguments.items() if isinstance(a.default, Value)
    }
    options = standard | defaults | dict(getattr(loaded, "options", {}))
    for name, argument in list(arguments.items())[_is_method(loaded) :]:
        many = argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
        if argument.default is argument.empty and not many and name not in options:
            raise InputError(f"Give the argument {name} of {loaded.__name__} a default value.")
    return options


def _is_method(loaded: Any) -> bool:
    return isinstance(loaded, type) and issubclass(loaded, BaseMethod)
