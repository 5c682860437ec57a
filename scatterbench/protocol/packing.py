"""What keeps a result file small.

The parts of a set hold no copy of its scores, and for publishing, the long lists are compressed.
"""

import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from scatterbench.protocol.limits import MAX_RESULT_BYTES

if TYPE_CHECKING:
    from scatterbench.protocol.result import Result

KEY = "packed"
LONG_LISTS: dict[str, Any] = {
    "sets": {"__all__": {"labels", "scores", "stability"}},
    "training": {
        "loss_steps",
        "losses",
        "validation_steps",
        "validation_psnr",
        "validation_frames",
    },
    "timing": {"latency_samples_ms", "batch_samples_ms"},
}


def as_text(result: "Result", packed: bool) -> str:
    """What the result's file holds."""
    wholes = [name for name, scored in result.sets.items() if scored.breakdown]
    copies = {n: {"labels", "scores"} for n, s in result.sets.items() if s.part_of in wholes}
    if packed:
        lists = result.model_dump(include=LONG_LISTS, exclude={"sets": copies})
        content = result.model_dump(exclude=LONG_LISTS) | _pack(lists)
    else:
        content = result.model_dump(exclude={"sets": copies})
    return to_json(content).decode() + "\n"


def _pack(long_lists: dict[str, Any]) -> dict[str, bytes]:
    # Digits seldom repeat in runs, and this strategy does not look for short ones.
    packer = zlib.compressobj(9, strategy=zlib.Z_FILTERED)
    return {KEY: b64encode(packer.compress(to_json(long_lists)) + packer.flush())}


def unpack(content: dict[str, Any]) -> dict[str, Any]:
    """The content of a result file with its lists in their places, whether or not it is packed."""
    if KEY in content:
        unpacker = zlib.decompressobj()
        text = unpacker.decompress(b64decode(content.pop(KEY)), MAX_RESULT_BYTES)
        if not unpacker.eof:
            raise ValueError(f"{KEY}: cut short, or past the limit of {MAX_RESULT_BYTES >> 20} MiB")
        content = _merged(content, from_json(text))
    sets = content.get("sets", {})
    # All are split before any is filled in, so that no file grows to more than twice its values.
    splits = {name: split(s, s["breakdown"]) for name, s in sets.items() if s.get("breakdown")}
    for name, parts in splits.items():
        for value, lists in parts.items():
            part = f"{name}/{value}" if f"{name}/{value}" in sets else value
            sets[part] = lists | sets[part]
    return content


def split(whole: dict[str, Any], label: str) -> dict[str, dict[str, Any]]:
    """A set's `labels` and `scores` for each value of a label, in order of appearance."""
    images = defaultdict(list)
    for index, value in enumerate(whole["labels"][label]):
        images[str(value)].append(index)
    lists = {"labels": {"object": whole["labels"]["object"]}, "scores": whole["scores"]}
    return {
        value: {key: {n: [v[i] for i in at] for n, v in of.items()} for key, of in lists.items()}
        for value, at in images.items()
        if value
    }


def _merged(first: Any, second: Any) -> Any:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    return first | {key: _merged(first.get(key), value) for key, value in second.items()}
