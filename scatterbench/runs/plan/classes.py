"""Turns a class from a script or a notebook into a file in the cache, which runs like any other.

The file unpickles a copy of the class. It states the copy's fingerprint and the modules that the
copy needs, so that the file's digest follows both.
"""

import dis
import io
import operator
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import _lru_cache_wrapper, lru_cache
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from scatterbench.cache import Metadata, cache_root, obtain
from scatterbench.errors import InputError, describe
from scatterbench.files import digest, write_text
from scatterbench.plugin.source import HARNESS, is_installed

LOADER = """\
import pickle as _pickle
import sys as _sys
from pathlib import Path as _Path

_FINGERPRINT = "{fingerprint}"
if False:
    import {modules}
if _sys.implementation.cache_tag != "{python}":
    raise RuntimeError("It was copied from {python}, and runs only there. Run it again.")
{name} = _pickle.loads(_Path(__file__).with_name("class.pickle").read_bytes())
"""
# What Python notes on a module, and on a class, for its own use.
IMPORT_RECORDS = {"__builtins__", "__spec__", "__loader__", "__cached__", "__warningregistry__"}
CLASS_RECORDS = ("__slotnames__", "__firstlineno__")


def store_class(given: Callable[..., Any]) -> str:
    """The target, "file.py:Name", of the class as it is now, with all that it uses."""
    if not isinstance(given, type | FunctionType):
        raise InputError(
            "A method is a selector, a class, or a function that returns a network, and not an "
            f"instance of {type(given).__name__}. To score a trained one, use `evaluate`."
        )
    name, copy, essence = re.sub(r"\W", "_", given.__name__), io.BytesIO(), io.BytesIO()
    try:
        with _copying_local_modules() as local, warnings.catch_warnings(action="ignore"):
            (copier := _Copier(copy, local)).dump(given)
            _Fingerprinter(essence, local).dump(given)
    except Exception as error:
        cause = describe(error)
        raise InputError(f"{name} uses something that cannot be copied ({cause}).") from error
    loader = LOADER.format(
        fingerprint=sha256(essence.getbuffer()).hexdigest(),
        modules=", ".join(sorted(filter(str.isidentifier, copier.imports))),
        python=sys.implementation.cache_tag,
        name=name,
    )

    def build(folder: Path) -> Metadata:
        (folder / "class.pickle").write_bytes(copy.getbuffer())
        write_text(folder / "copied.py", loader)
        return {}

    entry = obtain(cache_root() / "classes" / digest(loader), name, build)
    return f"{entry.path / 'copied.py'}:{name}"


@contextmanager
def _copying_local_modules() -> Iterator[set[str]]:
    """The user's own modules go as they are in memory, where a script may have set their values."""
    files = {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType)
        and name == vars(module).get("__name__")
        and name.partition(".")[0] not in sys.stdlib_module_names
        and name.partition(".")[0].partition("_")[0] != HARNESS.name
        and isinstance(file := vars(module).get("__file__"), str)
    }
    # Neither a library nor a package with compiled parts can be copied.
    fixed: set[str] = set()
    for name, path in files.items():
        if (top := name.partition(".")[0]) not in fixed and top != "__main__":
            fixed.update([top] * (path.suffix != ".py" or is_installed(path)))
    local = {name for name in files if name.partition(".")[0] not in fixed}
    with ExitStack() as stack:
        for name in local - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield local | {"__main__"}


class _Copier(cloudpickle.Pickler):  # type: ignore[misc]
    """`imports` collects the top-level modules that the copy does not hold."""

    def __init__(self, file: io.BytesIO, local: set[str]) -> None:
        super().__init__(file)
        self._local, self.imports = local, {"cloudpickle"}

    def reducer_override(self, value: Any) -> Any:
        self.imports.update(name.partition(".")[0] for name in self._needs(value))
        if isinstance(value, ModuleType) and value.__name__ in self._local:
            # As state, since modules may import each other.
            state = {name: v for name, v in vars(value).items() if name not in IMPORT_RECORDS}
            return ModuleType, (value.__name__,), state
        if isinstance(value, _lru_cache_wrapper) and value.__module__ in self._local:
            return operator.call, (lru_cache(**value.cache_parameters()), value.__wrapped__)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            # Given its random id, cloudpickle would load an old copy into the user's live class.
            make, arguments, *rest = reduced
            return make, tuple(None if _is_random_id(a) else a for a in arguments), *rest
        return reduced

    def _needs(self, value: Any) -> Iterator[str]:
        if isinstance(value, CodeType):
            yield from (i.argval for i in dis.get_instructions(value) if i.opname == "IMPORT_NAME")
        elif isinstance(value, ModuleType):
            yield from {value.__name__} - self._local
        elif callable(value) and isinstance(home := getattr(value, "__module__", None), str):
            if home not in self._local:
                yield home
            elif isinstance(value, FunctionType):
                yield value.__globals__.get("__package__") or ""  # For its relative imports.


class _Fingerprinter(_Copier):
    """Leaves out what differs between two processes that define the same class. Never loaded."""

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            # Otherwise it would matter whether two equal strings are one object.
            return value.encode(errors="surrogatepass")
        return (type(value), sorted(value, key=repr)) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            placeless = value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            return self.dispatch_table[CodeType](placeless)
        if type(value).__module__ == "torch.storage" and hasattr(value, "untyped"):
            # torch names a storage after its address.
            data = sys.modules["torch"].ByteTensor().set_(value.untyped().cpu()).numpy()
            return tuple, ([str(value.dtype), data],)
        reduced = super().reducer_override(value)
        if isinstance(value, type | FunctionType) and len(_parts(reduced)) > 2:
            make, arguments, (attributes, slots), *rest = reduced
            attributes = {name: v for name, v in attributes.items() if name not in CLASS_RECORDS}
            slots = {name: v for name, v in slots.items() if name != "_cloudpickle_submodules"}
            if isinstance(value, FunctionType):
                # Not where its script lies. Any global that it reads is among the slots.
                arguments = tuple(a for a in arguments if not isinstance(a, dict))
            return make, arguments, (attributes, slots), *rest
        return reduced


def _parts(reduced: Any) -> tuple[Any, ...]:
    return () if reduced is NotImplemented else reduced


def _is_random_id(argument: object) -> bool:
    return isinstance(argument, str) and bool(re.fullmatch("[0-9a-f]{32}", argument))
