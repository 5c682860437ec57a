"""`export`: a result's trained method as a file that works on other machines."""

import logging
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scatterbench.data.importing.wording import spell_shape
from scatterbench.data.outputs import check_output
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError, ScatterbenchError, describe
from scatterbench.files import replacing
from scatterbench.models.card import Card, Source, bare_card
from scatterbench.models.describing import card_of
from scatterbench.models.onnx_file import BLANK, CARD, SEAL, OnnxFile, sealed
from scatterbench.models.trained import TrainedMethod, load_trained
from scatterbench.prediction.onnx_runtime import open_model
from scatterbench.protocol.result import Result
from scatterbench.protocol.result_file import load_result
from scatterbench.protocol.weights_file import write_with_card
from scatterbench.runs.job import WEIGHTS_FILE, cached_weights
from scatterbench.runs.plan.suites import validation_speckle
from scatterbench.training.samples import to_tensor
from scatterbench.training.weights import load_weights

TOLERANCE, HALF_TOLERANCE = 1e-3, 1e-2
CHECKED_FRAMES = 5
# Smaller tensors, such as biases and scales, would save little and lose most.
HALVED_FROM_VALUES = 1024
_WEIGHTS_WORK = "Its weights file works with `reconstruct` and `load_model`: --out FILE.safetensors"


def export(
    result: Result | str | Path,
    out: str | Path,
    *,
    half: bool = False,
    replace: bool = False,
    say: Callable[[str], None] = lambda note: None,
) -> float:
    """Write a trained model to a file, with its preprocessing and where it came from.

    An ONNX model is written only if ONNX Runtime reproduces PyTorch's output on validation frames
    to within 0.001. It needs the extra `onnx` (docs/models.md).

    Args:
        result: A result, or its file. Its weights must still be here, and for ONNX its dataset.
        out: The file to write, which ends in .onnx or .safetensors.
        half: Store an ONNX model's weights in 16 bits. It must then agree to within 0.01.
        replace: Whether to write over an existing file.
        say: Gets lines on what the model expects. Pass `print` to see them.

    Returns:
        The largest difference between ONNX Runtime's output and PyTorch's, or 0 for weights.
    """
    stored, path = result if isinstance(result, Result) else load_result(result), Path(out)
    # Even a model that we wrote may be the last copy of hours of training.
    check_output(path, [".onnx", ".safetensors"], lambda _: False, replace)
    as_onnx = path.suffix.lower() == ".onnx"
    if half and not as_onnx:
        raise InputError("--half is for ONNX. A weights file stays exact, so that it verifies.")
    with replacing(path) as scratch:
        if as_onnx:
            return _write_onnx(stored, scratch, half, say)
        _write_weights(stored, scratch, say)
        return 0.0


def _write_weights(result: Result, path: Path, say: Callable[[str], None]) -> None:
    weights, source = cached_weights(result).path / WEIGHTS_FILE, Source.of(result)
    if result.method.self_contained and not source.output:
        # By this, a later version of the method can tell whether it still reads them aright.
        output = load_trained(result, "cpu", accelerate=False).probe().output
        source = source.model_copy(update={"output": output})
    try:
        card = card_of(result).model_copy(update={"source": source})
    except InputError as error:  # The weights are worth saving even without their dataset.
        say(str(error))
        sizes = load_weights(weights)[1]
        card = bare_card(sizes.speckle, sizes.target, sizes.channels, source)
    write_with_card(weights, source.weights_sha256, card.model_dump_json(), path)
    say(str(card.preprocessing))


def _write_onnx(result: Result, path: Path, half: bool, say: Callable[[str], None]) -> float:
    if find_spec("onnxscript") is None:
        raise InputError('ONNX export needs an extra: pip install "scatterbench[onnx]"')
    card, label = card_of(result), result.method.label
    trained = load_trained(result, "cpu", accelerate=False)
    every = validation_speckle(result.protocol)
    frames = every[np.linspace(0, len(every) - 1, CHECKED_FRAMES, dtype=int)]
    extra = trained.predictor(frames, brief=True).extra_inputs(range(len(frames)), None)
    names = ["speckle", "state" if trained.is_stream else "noise"]
    inputs = dict(zip(names, (to_tensor(frames), *extra), strict=False))
    try:
        path.write_bytes(_serialised(_graph(trained, inputs), card, half))
        difference = _largest_difference(trained, path, frames, inputs)
    except Exception as error:
        raise ScatterbenchError(
            f"{label} cannot be exported as ONNX. {_WEIGHTS_WORK}. The cause: {_root_cause(error)}"
        ) from error
    if not difference <= (HALF_TOLERANCE if half else TOLERANCE):
        raise ScatterbenchError(
            f"The ONNX model of {label} differs from PyTorch by {difference:.2g}, so it was not "
            f"written. {'Try without --half.' if half else _WEIGHTS_WORK}"
        )
    shapes = (f"{name} N×{spell_shape(tensor.shape[1:])}" for name, tensor in inputs.items())
    say(str(card.preprocessing))
    say("`reconstruct` and `load_model` prepare your frames in that way.")
    say(f"The graph itself takes {' and '.join(shapes)}.")
    say(f"ONNX Runtime and PyTorch differ by at most {difference:.1e}.")
    return difference


def _root_cause(error: BaseException) -> str:
    """The exporter wraps it in pages of advice."""
    return _root_cause(error.__cause__) if error.__cause__ else describe(error)[:200]


def _graph(trained: TrainedMethod, inputs: dict[str, Tensor]) -> Any:
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            trained.method,
            tuple(tensor[:2].clone() for tensor in inputs.values()),
            input_names=[*inputs],
            output_names=["image", "next_state"][: 1 + ("state" in inputs)],
            dynamic_shapes=tuple({0: "batch"} for _ in inputs),
            verbose=False,
        )
    assert program is not None
    # The exporter's notes on each node hold stack traces, with the user's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program.model_proto


def _serialised(model: Any, card: Card, half: bool) -> bytes:
    import onnx

    # ONNX Runtime works the shapes out again, and they are much of a sampler's file.
    model.graph.ClearField("value_info")
    for tensor in model.graph.initializer if half else ():
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size >= HALVED_FROM_VALUES:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            # ONNX Runtime does this once, as it loads the file.
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    onnx.helper.set_model_props(model, {CARD: card.model_dump_json(), SEAL: BLANK})
    return sealed(model.SerializeToString())


def _largest_difference(
    trained: TrainedMethod, path: Path, frames: Frames, inputs: dict[str, Tensor]
) -> float:
    """Of the bare graph on a batch, and of the file as it is used: in time, with its own noise."""
    with torch.no_grad():
        expected = trained.method(*(tensor.clone() for tensor in inputs.values()))
    images = open_model(str(path), [*inputs])(*inputs.values())[0]
    in_batch = (images - (expected[0] if "state" in inputs else expected)).numpy()
    ours, theirs = (
        np.concatenate([*engine.reconstruct(frames, sequence=True)])
        for engine in (OnnxFile(path), trained)
    )
    return float(np.max([np.abs(in_batch).max(), np.abs(ours - theirs).max()]))
