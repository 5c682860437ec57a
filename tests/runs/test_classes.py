import json
import subprocess
import sys
import threading
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch

import scatterbench as sb
from scatterbench.runs.plan.classes import store_class
from scatterbench.training.loading import load_target
from support import run_toy, write

CELL = """
import dataclasses, enum, functools
import torch
from torch import nn
import parts

OFFSET, KINDS, KERNEL = 0.09, {"a", "b", "c", "d"}, torch.ones(1)
parts.GAIN = 1.0

class Mode(enum.Enum):
    PLAIN = 0

@dataclasses.dataclass
class Settings:
    mode: Mode = Mode.PLAIN

@functools.cache
def shift():
    return OFFSET * len(KINDS) / 4 + Settings().mode.value

class Net(nn.Module):
    def __init__(self, extra=0.0):
        super().__init__()
        self.extra, self.unused = extra, nn.Parameter(torch.zeros(()))

    def forward(self, speckle):
        return parts.scaled(speckle) * KERNEL - shift() + self.extra + 0 * self.unused
"""
RUN = """
import json, scatterbench as sb
print("The script runs.")
[run] = sb.run(Net, "toy", options={"extra": 0.09}, preset="smoke", device="cpu", progress=False)
print(json.dumps(str(run.path)))
"""


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    """Runs a cell in a new namespace, which no worker can import."""
    write("parts.py", "GAIN = 2.0\ndef scaled(frames):\n    return GAIN * frames\n")
    monkeypatch.syspath_prepend(tmp_path)

    def execute(cell, file="<cell>"):
        module = ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", module)
        exec(compile(cell, file, "exec", dont_inherit=True), vars(module))
        return module

    yield execute
    sys.modules.pop("parts", None)


def test_a_script_without_a_guard_runs_once_and_its_class_outlives_it(toy, notebook):
    script = write("script.py", CELL + RUN)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout + done.stderr).count("The script runs.") == 1
    path = json.loads(done.stdout.splitlines()[-1])
    result = sb.load_result(path)
    assert result.method.label == "Net[extra=0.09]"
    assert result.sets["test"].summary["psnr"].mean == pytest.approx(20, abs=1e-3)
    assert result.command.startswith("scatterbench.run(Net, suite='toy', preset='smoke', seed=0")

    [again] = run_toy(notebook(CELL).Net, options={"extra": 0.09})
    assert again.result == result

    edited = notebook(CELL.replace("0.09", "0.18"))
    [run] = run_toy(edited.Net, options={"extra": 0.09})
    assert run.result.sets["test"].summary["psnr"].mean == pytest.approx(40, abs=1e-2)

    script.unlink()
    Path("parts.py").unlink()
    sb.clear_cache(["classes"])
    np.save("frames.npy", np.full((2, 12, 14), 0.5, np.float32))
    sb.reconstruct(run.path, "frames.npy", out="images.npy")
    assert np.load("images.npy") == pytest.approx(0.41)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.09", "0.08"),
        ('"d"', '"e"'),
        ("torch.ones(1)", "torch.zeros(1)"),
        ("GAIN = 1.0", "GAIN = 3.0"),
        ("PLAIN = 0", "PLAIN = 1"),
        ("/ 4", "* 4"),
        ("extra=0.0", "extra=0.1"),
        ("- shift()", "+ shift()"),
    ],
)
def test_any_edit_to_what_it_uses_changes_its_file_and_no_other_does(notebook, old, new):
    first = store_class(notebook(CELL).Net)
    assert store_class(notebook(f"# A comment.\nUNUSED = 1\n{CELL}", "<another>").Net) == first
    assert store_class(notebook(CELL.replace(old, new)).Net) != first


def test_a_module_that_it_imports_when_called_is_part_of_its_code(notebook):
    from scatterbench.plugin.source import source_of

    target = store_class(notebook("def make():\n    import parts\n    return parts.GAIN").make)
    assert "parts.py" in source_of(target).files


def test_loading_a_copy_leaves_the_live_class_alone(notebook):
    live = notebook(CELL)
    copy = load_target(store_class(live.Net))
    live.KERNEL = torch.zeros(1)
    frame = torch.ones(1)
    assert (copy()(frame).item(), live.Net()(frame).item()) == pytest.approx((0.91, -0.09))


def test_what_cannot_be_run_is_refused(notebook):
    live = notebook(CELL)
    with pytest.raises(sb.InputError, match="not an instance of Net"):
        run_toy(live.Net(), "fidelity")
    with pytest.raises(sb.InputError, match="Unknown option of Net 'exra'"):
        run_toy(live.Net, "fidelity", options={"exra": 1})
    live.KERNEL = threading.Lock()
    with pytest.raises(sb.InputError, match=r"cannot be copied .*lock"):
        run_toy(live.Net, "fidelity")
