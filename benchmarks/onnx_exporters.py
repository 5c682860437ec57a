"""torch's tracing ONNX exporter beside the one built on torch.export, in `quick`.

The second needs the `onnx` extra. Each figure comes from a new process, as in a run.
"""

import logging
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

import numpy as np
import torch

import scatterbench as sb
from scatterbench.data.catalog import load_registry
from scatterbench.plugin.options import preset_values
from scatterbench.prediction.predictor import Predictor
from scatterbench.prediction.stopwatch import warmed_up
from scatterbench.protocol.timing import sample_calls
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.loading import factory, load_target
from scatterbench.training.samples import to_tensor

CASES = {"dynaflownet": {}, "glimpse": {"path": "local"}}


def measure(name: str, current: bool) -> str:
    export = torch.onnx.export

    def export_with_current(network, inputs, file, **options):  # noqa: ANN001, ANN003, ANN202
        program = export(network, inputs, **options | {"dynamo": True, "verbose": False})
        file.write(program.model_proto.SerializeToString())

    if current:
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        torch.onnx.export = export_with_current
    spec, size = load_registry().methods[name], (64, 64)
    build = factory(load_target(spec.target), preset_values(spec.options, "quick") | CASES[name])
    method = build(sb.Geometry(size, size))
    # An exporter may drop the layers before one whose weights are still zero.
    for parameter in method.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    frames = np.random.default_rng(0).random((64, *size), np.float32)
    acceleration = Acceleration(torch.device("cpu"), notify=print)
    started = time.perf_counter()
    predictor = Predictor(method, to_tensor(frames[:1]), acceleration, 0)
    warmed_up(predictor, frames, predictor.batch_size, 0)
    seconds = time.perf_counter() - started
    latency = median(sample_calls(warmed_up(predictor, frames, 1, 1.0), 1.0))
    return f"{seconds:.1f} s to prepare both batch sizes, then {latency:.3g} ms a frame"


if __name__ == "__main__":
    for name in CASES:
        for current in (False, True):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                figures = pool.submit(measure, name, current).result()
            print(f"{name}, {'current' if current else 'tracing'}: {figures}", flush=True)
