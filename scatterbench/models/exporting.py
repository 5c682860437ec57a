"""`export`: a result's trained method as an ONNX model, or its weights as a file to share."""

import logging
import shutil
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from scatterbench.data.outputs import check_output
from scatterbench.errors import InputError, ScatterbenchError, describe
from scatterbench.files import replacing
from scatterbench.models.trained import load_trained
from scatterbench.prediction.onnx_runtime import open_model
from scatterbench.protocol.result import Result, load_result
from scatterbench.runs.job import WEIGHTS_FILE, cached_weights
from scatterbench.runs.plan.suites import validation_speckle
from scatterbench.training.method import StreamMethod
from scatterbench.training.samples import to_tensor

TOLERANCE = 1e-3
CHECKED_BATCHES = (1, 5)


def export(result: Result | str | Path, out: str | Path, *, replace: bool = False) -> float:
    """Write a trained method as an ONNX model, or its weights as a file to share.

    An ONNX model is written only if ONNX Runtime reproduces PyTorch's output on validation frames
    to within 0.001. It needs the extra `onnx` (docs/verifying.md).

    Args:
        result: A result, or its file. Its weights must still be in the cache.
        out: The file to write, which ends in .onnx or .safetensors.
        replace: Whether to write over an existing file.

    Returns:
        The largest difference between ONNX Runtime's output and PyTorch's, or 0 for weights.
    """
    stored, path = result if isinstance(result, Result) else load_result(result), Path(out)
    # Even a model that we wrote may be the last copy of hours of training.
    check_output(path, [".onnx", ".safetensors"], lambda _: False, replace)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".onnx":
            return _write_onnx(stored, scratch)
        shutil.copyfile(cached_weights(stored).path / WEIGHTS_FILE, scratch)
        return 0.0


def _write_onnx(result: Result, path: Path) -> float:
    if find_spec("onnxscript") is None:
        raise InputError('ONNX export needs an extra: pip install ".[onnx]" in the project folder.')
    trained, label = load_trained(result, "cpu", accelerate=False), result.method.label
    frames = validation_speckle(result.protocol)
    predictor = trained.predictor(frames, brief=True)

    def inputs(start: int, count: int) -> tuple[Tensor, ...]:
        numbers = [number % len(frames) for number in range(start, start + count)]
        return to_tensor(frames[numbers]), *predictor.extra_inputs(numbers, None)

    streams, example = isinstance(trained.method, StreamMethod), inputs(0, 2)
    names = ["speckle", "state" if streams else "noise"][: len(example)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                trained.method,
                example,
                input_names=names,
                output_names=["image", "next_state"][: 1 + streams],
                dynamic_shapes=tuple({0: "batch"} for _ in example),
                verbose=False,
            )
        assert program is not None
        # The exporter's notes on each node hold stack traces, with the user's paths.
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()
        program.save(path, external_data=False)
        run = open_model(str(path), names)
    except Exception as error:
        # The exporter wraps the cause in a page of advice.
        cause = describe(error.__cause__ or error)[:300]
        raise ScatterbenchError(f"{label} cannot be exported: {cause}") from error
    worst = 0.0
    for batch in (inputs(2, count) for count in CHECKED_BATCHES):
        with torch.no_grad():
            expected = trained.method(*(tensor.clone() for tensor in batch))
        for ours, theirs in zip(run(*batch), expected if streams else [expected], strict=True):
            difference = float((ours - theirs).abs().max())
            if not difference <= TOLERANCE:
                raise ScatterbenchError(
                    f"The ONNX model of {label} differs from PyTorch by {difference:.2g}, "
                    "so it was not written."
                )
            worst = max(worst, difference)
    return worst
