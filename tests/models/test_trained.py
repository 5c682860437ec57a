from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import scatterbench as sb
from scatterbench.models.trained import load_trained
from scatterbench.models.turns import bursts, take_turns
from scatterbench.prediction.onnx_runtime import open_model
from scatterbench.progress import Monitor
from support import cli, run_toy, write

pytestmark = pytest.mark.usefixtures("toy")
FRAMES = np.random.default_rng(0).random((7, 12, 14), np.float32)


def test_an_onnx_model_gives_the_methods_images_and_names_no_path(tmp_path):
    run = run_toy("methods.py:Net")[0]
    assert cli("export", run.path, "--out", "net.onnx").exit_code == 0
    [image] = open_model("net.onnx", ["speckle"])(torch.from_numpy(FRAMES[:, None]))
    expected = np.concatenate(list(load_trained(run.result, "cpu").reconstruct(FRAMES)))
    assert image[:, 0].numpy() == pytest.approx(expected, abs=1e-5)
    assert tmp_path.parent.name.encode() not in Path("net.onnx").read_bytes()
    assert "--replace" in cli("export", run.path, "--out", "net.onnx").stderr


def test_a_stream_method_exports_its_state():
    sb.export(run_toy("methods.py:Counting")[0].result, "stream.onnx")
    inputs = torch.from_numpy(FRAMES[:, None]), torch.ones(7, 1, 1, 1)
    assert (open_model("stream.onnx", ["speckle", "state"])(*inputs)[1] == 2).all()
    outputs = onnx.load("stream.onnx").graph.output
    assert [output.name for output in outputs] == ["image", "next_state"]


def test_a_model_that_disagrees_is_not_written():
    code = "import torch\nfrom methods import Resizing\nclass TwoFaced(Resizing):\n"
    code += "    def change(self, speckle):\n        return speckle + torch.compiler.is_exporting()"
    write("faces.py", code)
    with pytest.raises(sb.ScatterbenchError, match="differs from PyTorch"):
        sb.export(run_toy("faces.py:TwoFaced")[0].result, "random.onnx")
    assert not list(Path().glob("*random.onnx"))


def test_turns_run_each_sides_own_code():
    code = "import time\nfrom methods import Offset\nclass Slow(Offset):\n"
    code += "    def forward(self, speckle):\n        time.sleep({})\n        return speckle"
    results = []
    for pause in (0.02, 0.08):
        write("slow.py", code.format(pause))
        results.append(run_toy("slow.py:Slow")[0].result)
    # A sleep sets a floor that no machine can beat.
    before, after = (min(map(min, side)) for side in take_turns(results, 4))
    assert 20 <= before < 80 <= after
    sb.clear_cache(["weights"])
    with pytest.raises(sb.IncomparableError, match="not in the cache"):
        take_turns(results, 4)


def test_each_turn_of_a_stream_is_its_longest_sequence_from_the_start():
    code = """
        import time, methods
        class Late(methods.Counting):
            def forward(self, speckle, state):
                time.sleep(0.05 * (state.max().item() == 4))
                return super().forward(speckle, state)
    """
    write("late.py", code)
    turns = bursts(Monitor(), run_toy("late.py:Late", "toy-clips")[0].result)
    for burst in islice(turns, 1, 4):
        assert np.reshape(burst, (-1, 5))[:, 4].min() >= 50


def test_stored_weights_keep_the_config_beside_their_code_and_refuse_any_other_change(monkeypatch):
    code = """
        import os, pathlib, scatterbench as sb
        class Shift(sb.Method):
            def forward(self, speckle):
                offset = float((pathlib.Path(__file__).parent / "configs" / "a.txt").read_text())
                return speckle - offset - float(os.environ.get("MORE", 0))
    """
    write("shift.py", code)
    write("configs/a.txt", "0.09")
    result = run_toy("shift.py:Shift")[0].result
    write("configs/a.txt", "0.5")
    [images] = load_trained(result, "cpu").reconstruct(FRAMES)
    assert images == pytest.approx(FRAMES - 0.09)
    monkeypatch.setenv("MORE", "0.01")
    with pytest.raises(sb.InputError, match="no longer gives the images"):
        load_trained(result, "cpu")
