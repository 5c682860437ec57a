"""MAT files. Arrays are named as in MATLAB: `X`, `data.X`, and `shots(3).X` or `cells(3)`."""

import math
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from scatterbench.data.importing.formats.arrays import Array, Container
from scatterbench.data.importing.formats.limits import (
    MAX_WHOLE_BYTES,
    UnusableError,
    check_bytes,
    check_frames,
)

_TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_NESTED = ("struct", "cell")
_V5_HEADER_BYTES, _V5_COMPRESSED = 128, 15


def open_v5(path: Path) -> Container:
    from scipy.io import whosmat

    variables = {name: (shape, kind) for name, shape, kind in whosmat(path)}
    nested = [name for name, (_, kind) in variables.items() if kind in _NESTED]
    stored_bytes = dict(zip(variables, _v5_sizes(path), strict=False)) if nested else {}

    @lru_cache(maxsize=1)
    def arrays_in(name: str) -> dict[str, Any]:
        shape, kind = variables[name]
        size = stored_bytes[name] if name in nested else math.prod(shape) * _type(kind).itemsize
        check_bytes(size, MAX_WHOLE_BYTES, " for MAT v5. Save it with -v7.3")
        return _load_v5(path, name)

    def keys() -> Iterator[str]:
        for name in variables:
            opens = name in nested and stored_bytes[name] <= MAX_WHOLE_BYTES
            yield from arrays_in(name) if opens else [name]

    def find(key: str) -> Array | None:
        name = re.split(r"[.(]", key)[0]
        if name not in variables or (values := arrays_in(name).get(key)) is None:
            return None
        return Array.of(np.asarray(values), matlab=True)

    return Container(lambda: list(keys()), find, separator=".")


def _load_v5(path: Path, name: str) -> dict[str, Any]:
    from scipy.io import loadmat

    def load(mat_dtype: bool) -> dict[str, Any]:
        variable = loadmat(path, variable_names=[name], mat_dtype=mat_dtype)[name]
        return dict(_v5_arrays(name, variable))

    # MATLAB stores whole-numbered doubles in a smaller type. In undoing that, SciPy drops the
    # imaginary part of complex arrays, and only warns.
    with warnings.catch_warnings(record=True, action="always") as warned:
        arrays = load(mat_dtype=True)
    if any(warning.category is np.exceptions.ComplexWarning for warning in warned):
        arrays |= {key: values for key, values in load(False).items() if np.iscomplexobj(values)}
    return arrays


def _v5_arrays(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(values, np.ndarray) or not values.dtype.hasobject:
        yield name, values
        return
    for number, item in enumerate(values.ravel(order="F"), 1):
        if not values.dtype.names:
            yield from _v5_arrays(f"{name}({number})", item)
        for field in values.dtype.names or ():
            owner = name if values.size == 1 else f"{name}({number})"
            yield from _v5_arrays(f"{owner}.{field}", item[field])


def _v5_sizes(path: Path) -> Iterator[int]:
    """Each variable's unpacked size, from its tag. SciPy would read a struct to learn it."""
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(_V5_HEADER_BYTES).endswith(b"IM") else ">II")
        while start := file.read(tag.size):
            kind, size = tag.unpack(start)
            end = file.tell() + size
            if kind == _V5_COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))
            yield size
            file.seek(end)


def open_v73(file: Any) -> Container:
    import h5py

    def elements(references: Any) -> Iterator[tuple[int, Any]]:
        check_frames(references.size, (), 1)
        return enumerate((file[reference] for reference in references[()].ravel()), 1)

    def is_references(node: Any) -> bool:
        return isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype) is not None

    def walk(name: str, node: Any) -> Iterator[tuple[str, Any]]:
        if is_references(node):
            for number, cell in elements(node):
                yield from walk(f"{name}({number})", cell)
        elif isinstance(node, h5py.Dataset):
            yield name, node.ref
        elif node is not None and "MATLAB_sparse" not in node.attrs:
            for field, child in node.items():
                # A field of a struct array is a list of references with no class of its own.
                if is_references(child) and "MATLAB_class" not in child.attrs:
                    for number, value in elements(child):
                        yield from walk(f"{name}({number}).{field}", value)
                else:
                    yield from walk(f"{name}.{field}", child)

    found = dict(pair for name in file if name[0] != "#" for pair in walk(name, file.get(name)))
    return Container.of(found, lambda reference: v73_array(file[reference]), separator=".")


def v73_array(data: Any) -> Array:
    """HDF5 lists a MATLAB array's axes in reverse."""
    kind = np.asarray(data.attrs.get("MATLAB_class", "double")).astype(str).item()
    if "MATLAB_empty" in data.attrs:
        raise UnusableError("it holds no frames")
    stored = Array.of(data)
    if _type(kind) == np.bool_:
        stored = Array(stored.shape, np.dtype(bool), lambda index: data[index] > 0)
    return stored.reversed(matlab=True)


def _type(kind: str) -> np.dtype[Any]:
    if kind not in _TYPES:
        raise UnusableError(f"it is a MATLAB {kind}. Save the frames as a numeric array")
    return np.dtype(_TYPES[kind])


def variable_name(name: str) -> str:
    """As MATLAB's makeValidName spells it: `rho_1_0` for `rho-1.0`, and `x0um` for `0um`."""
    plain = re.sub(r"[^A-Za-z0-9]", "_", name)
    return plain if plain[:1].isalpha() else f"x{plain}"
