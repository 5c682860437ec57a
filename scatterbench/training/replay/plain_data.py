"""Numbers, text, arrays and containers of them, as JSON and tensors. Nothing is pickled."""

from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, OrderedDict, dict, deque)}
MAPPINGS = ("OrderedDict", "dict")


class NotPlain(Exception):
    pass


def encode(value: Any, tensors: list[Tensor], in_place: Callable[[Any], bool]) -> Any:
    """`value` as JSON, with its arrays appended to `tensors`.

    Whatever is `in_place` will be restored into the object that is there, as others may hold it.
    """
    if value is None or type(value) in (bool, int, float, str):
        return value
    kind = next((name for name, base in CONTAINERS.items() if isinstance(value, base)), None)
    node: dict[str, Any] = {"in_place": in_place(value)}
    if type(value) is Tensor and value.layout == torch.strided:
        tensors.append(value)
        return node | {"kind": "tensor", "index": len(tensors) - 1, "device": value.device.type}
    if (type(value) is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufc":
        tensors.append(torch.from_numpy(value.flatten().view(np.uint8)))
        kind = "number" if isinstance(value, np.generic) else "array"
        layout = {"type": value.dtype.str, "shape": value.shape}
        return node | layout | {"kind": kind, "index": len(tensors) - 1}
    # A subclass, such as a defaultdict, can be refilled but not made.
    if kind is None or not (type(value) is CONTAINERS[kind] or node["in_place"]):
        raise NotPlain
    items = [part for item in value.items() for part in item] if kind in MAPPINGS else value
    node |= {"kind": kind, "limit": getattr(value, "maxlen", None)}
    return node | {"items": [encode(item, tensors, in_place) for item in items]}


def decode(node: Any, tensors: Mapping[int, Tensor], present: Any = None) -> Any:
    """The value that `encode` described. `present` is what stands in its place now."""
    if not isinstance(node, dict):
        return node
    kind, refill = node["kind"], node["in_place"] and present is not None
    if kind == "tensor":
        if refill:
            present.data.copy_(tensors[node["index"]])
        return present if refill else tensors[node["index"]].to(node["device"])
    if kind in ("array", "number"):
        array = tensors[node["index"]].numpy().view(node["type"]).reshape(node["shape"])
        if refill and kind == "array":
            present[...] = array
            return present
        return array if kind == "array" else array[()]
    content: Any
    if kind in MAPPINGS:
        keys = [decode(key, tensors) for key in node["items"][::2]]
        old = present if isinstance(present, dict) else {}
        pairs = zip(keys, node["items"][1::2], strict=True)
        content = {key: decode(item, tensors, old.get(key)) for key, item in pairs}
    else:
        old = dict(enumerate(present)) if isinstance(present, list | tuple | deque) else {}
        content = [decode(item, tensors, old.get(i)) for i, item in enumerate(node["items"])]
    if not refill or kind == "tuple":
        return deque(content, node["limit"]) if kind == "deque" else CONTAINERS[kind](content)
    present.clear()
    (present.update if kind in (*MAPPINGS, "set") else present.extend)(content)
    return present
