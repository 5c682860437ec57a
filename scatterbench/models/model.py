"""`load_model`: a trained model that takes a camera's frames and returns pictures."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scatterbench.data.imported import Range
from scatterbench.data.importing.scaling import check_range
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.models.card import Card, read_card
from scatterbench.models.onnx_file import OnnxFile, finite
from scatterbench.protocol.result import Result
from scatterbench.protocol.result_file import load_result
from scatterbench.protocol.weights_file import read_weights_file

if TYPE_CHECKING:
    from scatterbench.runs.plan.methods import NamedMethod

ModelSource: TypeAlias = Result | str | Path


class Engine(Protocol):
    """A trained method, for frames that are prepared already."""

    @property
    def is_stream(self) -> bool:
        """Whether an image depends on the frames before it."""

    def step(self, frame: Frames, number: int, state: Any) -> tuple[NDArray[np.float32], Any]:
        """A float32 frame's image, and the next state. `number` chooses a sampler's noise."""

    def reconstruct(self, frames: Frames, sequence: bool = False) -> Iterator[NDArray[np.float32]]:
        """Stored frames' images in order, some at a time. With `sequence`, they run in time."""


class Model:
    """A trained model, from `load_model`. Call it with a frame as the camera gives it.

    The frame is a NumPy array: H×W, or H×W×3 in the order RGB. It is cropped, scaled and resized as
    the training frames were, and one of another size, type or scale raises an `InputError`. The
    picture is float32 from 0 to 1: h×w, or h×w×3 for a model in colour. A stack of N frames is
    taken as N calls, and gives N pictures. One thread at a time may call a model.

    Attributes:
        preprocessing: What is done to a frame, in words.
        source: The run that it came from, with its `method`, `suite`, `preset`, `seed`, training
            `data`, `command` and `weights_sha256`. None for an ONNX file of 0.2.0.
    """

    def __init__(self, card: Card, engine: Engine, speckle_range: Range | None) -> None:
        self.preprocessing, self.source = str(card.preprocessing), card.source
        self._card, self._engine, self._range = card, engine, speckle_range
        self._number, self._state = 0, None

    def __call__(self, frame: NDArray[Any]) -> NDArray[np.float32]:
        steps = self._card.preprocessing
        frames, stacked = steps.frames_in(frame)
        images = np.empty((len(frames), *self._card.image_shape), np.float32)
        # A refused frame leaves the state as it was.
        number, state = self._number, self._state
        for row, one in enumerate(frames):
            prepared = steps.prepare(
                one, self._range, f"Frame {row + 1}" if stacked else "The frame"
            )
            image, state = self._engine.step(prepared, number + row, state)
            finite(image).clip(0, 1, out=images[row])
        self._number, self._state = number + len(frames), state
        return images if stacked else images[0]

    def __repr__(self) -> str:
        return f"<Model: {self._card.title}. {self.preprocessing}>"

    def reset(self) -> None:
        """Start a new sequence: forget the earlier frames, and begin a sampler's noise again."""
        self._number, self._state = 0, None


def load_model(
    model: ModelSource,
    *,
    method: NamedMethod | None = None,
    speckle_range: Range | None = None,
    device: str = "auto",
    accelerate: bool = True,
) -> Model:
    """Open a trained model, to reconstruct frames as they come (docs/models.md).

    No code that came with a file is run, and no other file is read on its word.

    Args:
        model: An .onnx file from `export`, which needs nothing else, not even torch. Or a
            .safetensors file from `export`, which needs its method. Or a result or its file, whose
            weights and dataset must still be here.
        method: For a weights file whose method is not installed: "file.py:Class", or the class.
        speckle_range: The values of black and white, if they differ from the training frames'.
            A frame's scale is then not checked.
        device: As in `run`. An ONNX file runs on the CPU.
        accelerate: False for plain PyTorch in float32.

    Returns:
        The model, ready to be called.

    Raises:
        InputError: The file is damaged or too large, or what it needs is not here.

    Example:
        ```python
        [run] = sb.run("mean-image", "fidelity", preset="smoke")
        sb.export(run.result, "mean.safetensors")
        model = sb.load_model("mean.safetensors")
        image = model(sb.load_dataset("mist-digits", "test", preset="smoke").speckle[0])
        ```
    """
    check_range(speckle_range, "speckle_range")
    card, start = open_source(model, method, device, accelerate)
    return Model(card, start(), speckle_range)


def open_source(
    model: ModelSource, method: NamedMethod | None, device: str, accelerate: bool
) -> tuple[Card, Callable[[], Engine]]:
    """A model's card, and what starts it, which is slow if it takes torch."""
    if isinstance(model, Result):
        path, suffix = Path(), ""
    else:
        path = Path(model).expanduser()
        suffix = path.suffix.lower()
    if method and suffix != ".safetensors":
        raise InputError("--method is only for a .safetensors file.")
    if suffix == ".onnx":
        if device not in ("auto", "cpu"):
            raise InputError(f"An ONNX file runs on the CPU. For {device}, export the weights.")
        file = OnnxFile(path)
        return file.card, lambda: file
    if suffix == ".safetensors":
        if (text := read_weights_file(path).card) is None:
            raise InputError(
                f"{path} names neither its method nor its preprocessing, like the weights of "
                "0.2.0. It serves `verify --weights` and `--start-from`. To reconstruct with it, "
                "export its result again."
            )
        card = read_card(text, path)
        return card, partial(_start_shared, path, card, method, device, accelerate)
    from scatterbench.models.describing import card_of

    result = model if isinstance(model, Result) else load_result(path)
    return card_of(result), partial(_start_cached, result, device, accelerate)


def _start_shared(
    path: Path, card: Card, method: NamedMethod | None, device: str, accelerate: bool
) -> Engine:
    from scatterbench.models.trained import load_shared

    if card.source is None:
        raise InputError(f"{path} is damaged: it does not name its method.")
    trained = load_shared(path, card.source, method, device, accelerate)
    sizes = trained.method.geometry
    card.require_sizes(sizes.speckle, sizes.target, sizes.channels, path)
    return trained


def _start_cached(result: Result, device: str, accelerate: bool) -> Engine:
    from scatterbench.models.trained import load_trained

    return load_trained(result, device, accelerate)
