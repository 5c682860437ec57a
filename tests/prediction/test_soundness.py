"""`run` checks the trained method before it scores it."""

from pathlib import Path

import numpy as np
import pytest
import torch

import scatterbench as sb
from scatterbench.prediction.soundness import Probe
from support import CPU, run_toy, write

TARGETS = np.random.default_rng(0).random((12, 8, 8), np.float32) ** 6
DARK = sb.Pairs(TARGETS + np.float32(0.1), TARGETS)


def problem(function, pairs=DARK):
    class Given(sb.Method):
        def forward(self, speckle):
            return function(speckle - 0.1)

    return Probe(Given(sb.Geometry((8, 8), (8, 8))), pairs.speckle, CPU, 0).problem(None, pairs)


def blurred(images):
    return 0.8 * images + 0.2 * images.roll(1, 3)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: blurred(x) * 2 - 1, "from −1 to 1"),
        (lambda x: blurred(x) * 255, "from 0 to 255"),
        (lambda x: blurred(x) * 65535, "from 0 to 65535"),
        (lambda x: torch.nn.functional.dropout(x, 0.01), "other images when the same frames"),
        (lambda x: x / x.max(), "other frames in its batch"),
        (lambda x: x / len(x), "other frames in its batch"),
    ],
)
def test_each_fault_is_named(function, cause):
    assert cause in problem(function)


def chaotic(images):
    for _ in range(12):
        images = 4 * images * (1 - images)
    return images


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 5,
        lambda x: x * 0 - 0.75,
        lambda x: x * 0 + 36,
        lambda x: x - 0.3,
        lambda x: x - 0.85,
        lambda x: -x,
        lambda x: x.flip(3) * 2 - 1,
        lambda x: x.zero_(),
        # As if another batch size took a kernel that rounds differently.
        lambda x: chaotic(x.clamp(0, 1) * (0.9 + 1e-7 * len(x))),
    ],
)
def test_a_poor_or_sensitive_method_is_no_fault(function):
    assert problem(function) is None


@pytest.mark.usefixtures("toy")
def test_a_faulty_method_is_a_failed_row_and_clipping_is_recorded():
    code = """
        import scatterbench as sb
        LEARNED = [0.0]
        class Global(sb.Method):
            def fit(self, training):
                LEARNED[0] = 0.1
            def forward(self, speckle):
                return speckle - LEARNED[0]
    """
    write("leaky.py", code)
    names = ("Unseeded", "Coupled", "Forgetful", "Offset[offset=0.3]")
    *failed, clipping = run_toy(["leaky.py:Global", *(f"methods.py:{name}" for name in names)])
    causes = ("saved weights", "same frames", "its batch", "saved weights")
    assert [cause in run.result.error for cause, run in zip(causes, failed, strict=True)] == [
        True
    ] * 4
    expected = (sb.load_dataset("toy").speckle < 0.3).mean()
    assert clipping.result.clipped == {"test": pytest.approx(expected, abs=1e-4)}


@pytest.mark.usefixtures("toy")
def test_the_instance_that_is_scored_was_never_timed():
    code = """
        import scatterbench as sb
        class Tiring(sb.Method):
            calls = 0
            def forward(self, speckle):
                self.calls += 1
                return speckle - (0.09 if self.calls < 40 else 0)
    """
    write("tiring.py", code)
    result = run_toy("tiring.py:Tiring")[0].result
    assert len(result.timing.latency_samples_ms) > 40
    assert result.sets["test"].summary["psnr"].min == pytest.approx(40, abs=0.01)


def test_a_packaged_stream_is_marked_and_a_misspelt_use_is_refused(install, toy):
    specs = """
        import scatterbench as sb
        @sb.hookimpl
        def scatterbench_methods():
            return [sb.MethodSpec(name="packed", target="packed.code:Counting")]
    """
    install("packed", __init__=specs, code=Path("methods.py").read_text())
    assert run_toy("packed")[0].result.method.uses == ["history"]
    with pytest.raises(sb.InputError, match="Did you mean 'clips'"):
        sb.MethodSpec(name="any", target="any:Any", uses=("clip",))
