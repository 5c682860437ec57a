"""Opens and runs an ONNX file, which may be a stranger's, without torch."""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scatterbench.data.importing.formats.limits import MAX_FRAME_PIXELS
from scatterbench.data.pairs import Frames, as_float
from scatterbench.errors import InputError, MethodError, describe
from scatterbench.machine import thread_count
from scatterbench.models.card import Card, bare_card, read_card
from scatterbench.models.noise import Noise
from scatterbench.prediction.sessions import open_session
from scatterbench.protocol.limits import MAX_ONNX_BYTES, check_size

# Keys of the model's metadata. The seal is the SHA-256 of the file when the seal is `BLANK`.
CARD, SEAL, BLANK = "scatterbench_card", "scatterbench_seal", "0" * 64
# In one frame's input or output.
MOST_VALUES = 2**28
_SIGNATURES = {
    ("speckle", "image"),
    ("speckle", "noise", "image"),
    ("speckle", "state", "image", "next_state"),
}


def sealed(content: bytes) -> bytes:
    """A file with its seal brought up to date. One without a seal stays as it is."""
    # The key, and then the tag and the length of its value.
    before, key, after = content.rpartition(SEAL.encode() + b"\x12\x40")
    if not key:
        return content
    rest = after[len(BLANK) :]
    digest = hashlib.sha256(before)
    digest.update(key + BLANK.encode() + rest)
    return b"".join([before, key, digest.hexdigest().encode(), rest])


class OnnxFile:
    """Runs a frame at a time, so that a frame's image never depends on how it came."""

    def __init__(self, path: Path) -> None:
        content = _read(path)
        if sealed(content) != content:
            raise InputError(f"{path} is damaged: it has changed since it was exported.")
        try:
            _refuse_other_files(content, path)
            self._session = open_session(content, thread_count(), batch=1)
            metadata = self._session.get_modelmeta().custom_metadata_map
            ends = [*self._session.get_inputs(), *self._session.get_outputs()]
            shapes = {end.name: end.shape for end in ends}
        except InputError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            cause = describe(error)[:200]
            raise InputError(f"{path} is damaged or is not an ONNX model ({cause}).") from error
        if (CARD in metadata) != (SEAL in metadata):
            raise InputError(f"{path} is damaged: it has changed since it was exported.")
        self.card = _card(metadata.get(CARD), shapes, path)
        seed = self.card.source.seed if self.card.source else 0
        self._noise = Noise(seed, shapes["noise"]) if "noise" in shapes else None
        self._state_shape = shapes.get("state")
        self.is_stream = "state" in shapes

    def step(self, frame: Frames, number: int, state: Any) -> tuple[NDArray[np.float32], Any]:
        feed = {"speckle": frame[None, None] if frame.ndim == 2 else frame.transpose(2, 0, 1)[None]}
        if self._noise:
            feed["noise"] = self._noise(number)
        if self._state_shape:
            feed["state"] = np.zeros(self._state_shape, np.float32) if state is None else state
        try:
            images, *states = self._session.run(None, feed)
        except Exception as error:
            raise MethodError(f"The ONNX model failed: {describe(error)[:200]}") from error
        image = images[0, 0] if frame.ndim == 2 else images[0].transpose(1, 2, 0)
        if image.shape != self.card.image_shape:
            raise MethodError(f"The ONNX model returned {image.shape}, not what it declares.")
        return image, states[0] if states else None

    def reconstruct(self, frames: Frames, sequence: bool = False) -> Iterator[NDArray[np.float32]]:
        state = None
        for number, frame in enumerate(frames):
            image, state = self.step(as_float(frame), number, state if sequence else None)
            yield finite(image)[None]


def finite(image: NDArray[np.float32]) -> NDArray[np.float32]:
    if not np.isfinite(image).all():
        raise MethodError("The model returned NaN or infinity.")
    return image


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    check_size(path, path.stat().st_size, MAX_ONNX_BYTES, "an ONNX model")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _refuse_other_files(content: bytes, path: Path) -> None:
    # A tensor names its file under this key. Without the word, the slow import is spared.
    if b"location" in content:
        import onnx

        if _has_external_data(onnx.load_model_from_string(content)):
            raise InputError(
                f"{path} keeps data in other files, which are never read. Export it again."
            )


def _has_external_data(message: Any) -> bool:
    """Anywhere: also in attributes, subgraphs, functions and sparse tensors."""
    return any(
        field.name == "external_data"
        or any(map(_has_external_data, [value] if hasattr(value, "ListFields") else value))
        for field, value in message.ListFields()
        if field.message_type
    )


def _card(text: str | None, shapes: dict[str, list[Any]], path: Path) -> Card:
    if tuple(shapes) not in _SIGNATURES or {len(shapes["speckle"]), len(shapes["image"])} != {4}:
        raise InputError(
            f"{path} is no model from `export`, which takes speckle and gives image, as N×C×H×W. "
            f"It has {', '.join(shapes)[:200]}."
        )
    for name in {"speckle", "noise", "state", "image"} & set(shapes):
        sides = shapes[name][name == "image" :]
        fixed = all(isinstance(side, int) and side > 0 for side in sides)
        if not fixed or math.prod(sides) > MOST_VALUES:
            raise InputError(f"{path} has an unusable size for {name}: {shapes[name]}.")
    (_, channels, height, width), target = shapes["speckle"], tuple(shapes["image"][2:])
    if height * width > MAX_FRAME_PIXELS:
        raise InputError(f"{path} takes frames past the limit of {MAX_FRAME_PIXELS:,} pixels.")
    card = read_card(text, path) if text else bare_card((height, width), target, channels, None)
    card.require_sizes((height, width), target, channels, path)
    return card
