"""Finding GPUs, with a stand-in for torch that fails as each driver or card makes it fail."""

import os

import pytest
import torch

import scatterbench as sb
from scatterbench import machine
from scatterbench.runs.borrowing import borrowing
from scatterbench.runs.plan.planning import default_preset, settle_preset
from scatterbench.training.seeding import preserving_generators
from support import write

TORCH = """
    import os
    from types import SimpleNamespace as Parts
    from unittest.mock import MagicMock

    conv2d = MagicMock()

    CARDS = os.environ["CARDS"].split(",")
    ERRORS = {
        "old driver": "The NVIDIA driver on your system is too old (found version 12040).",
        "GTX 1080": "CUDA error: no kernel image is available for execution on the device\\nMore",
    }

    def ones(*shape, device):
        card = CARDS[int(device[5:])]
        if card == "crash":
            os._exit(1)
        if card in ERRORS:
            raise RuntimeError(ERRORS[card])
        return MagicMock()

    def properties(name):
        card = CARDS[int(name[5:])]
        mebibytes = {"RTX 2080 Ti": 11_264, "RTX 3060": 12_288, "A100": 40_960}[card]
        return Parts(name=card, total_memory=(mebibytes - 400) * 2**20)  # The driver keeps some.

    cuda = Parts(device_count=lambda: len(CARDS), get_device_properties=properties)
    backends = Parts(mps=Parts(is_available=lambda: False))
"""


@pytest.fixture
def cards(tmp_path, monkeypatch, empty_cache):
    write(tmp_path / "driver/torch.py", TORCH)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "driver"), prepend=os.pathsep)
    monkeypatch.setattr(machine, "version", lambda library: "2.13.0")
    return lambda *names: monkeypatch.setenv("CARDS", ",".join(names))


@pytest.mark.parametrize(
    ("card", "cause"), [("old driver", "too old"), ("GTX 1080", "no kernel"), ("crash", "crashed")]
)
def test_a_gpu_that_cannot_run_a_kernel_is_passed_over_with_one_line(cards, card, cause):
    cards(card)
    assert [device.name for device in machine.find_devices("auto")] == ["cpu"]
    [line] = machine.passed_over().values()
    assert cause in line
    assert "\n" not in line
    assert machine.passed_over("cpu") == {}
    with pytest.raises(sb.InputError, match=cause):
        machine.find_devices("cuda")


def test_the_other_gpus_are_used_and_the_bad_one_is_tried_again_later(cards, monkeypatch):
    cards("GTX 1080", "A100")
    assert [device.name for device in machine.find_devices("auto")] == ["cuda:1"]
    assert machine.passed_over("cuda:1") == {}
    cards("A100", "A100")
    assert len(machine.find_devices("auto")) == 1
    monkeypatch.setattr(machine, "RETRY_SECONDS", 0)
    assert len(machine.find_devices("auto")) == 2


def test_paper_is_the_default_only_if_every_gpu_in_use_can_hold_it(cards):
    cards("RTX 3060", "RTX 2080 Ti", "GTX 1080")
    assert default_preset("auto") == ("quick", "while cuda:1 has under 12 GB")
    defaults = [settle_preset(None, device) for device in ("cuda:0", "cuda:1", "cpu")]
    assert defaults == ["paper", "quick", "quick"]
    assert settle_preset("paper", "cuda:1") == settle_preset(None, "cuda", "slurm") == "paper"


def test_the_callers_gpu_is_current_again_after_its_process_was_borrowed(monkeypatch):
    current = [1]
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    with borrowing():
        torch.cuda.set_device(0)
    assert torch.cuda.current_device() == 1


def test_work_on_the_cpu_does_not_start_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda *_: pytest.fail("It started CUDA."))
    before = torch.get_rng_state()
    with preserving_generators():
        torch.rand(1)
    assert torch.equal(torch.get_rng_state(), before)
