"""A GPU's fast path proves itself. Here the CPU stands in for the GPU, with its own bfloat16."""

import copy
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.compilers import nop
from torch._inductor.exc import InductorError

import scatterbench as sb
from scatterbench.errors import Stopped
from scatterbench.prediction.agreement import PlainImages
from scatterbench.prediction.predictor import Predictor
from scatterbench.progress import Monitor
from scatterbench.training import acceleration as parts
from scatterbench.training import loop
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.graphs import is_replayable
from scatterbench.training.stepping.rehearsal import Rehearsal
from scatterbench.workers.serving import explain
from support import CPU, build, fit

GEOMETRY = sb.Geometry((32, 32), (32, 32))
TARGETS = np.random.default_rng(0).random((16, 32, 32), np.float32) / 2
PAIRS = sb.Pairs(TARGETS + np.float32(0.2), TARGETS, {"sequence": np.arange(16) // 2})
FRAMES = torch.from_numpy(PAIRS.speckle)[:, None]
NETWORKS = [
    *((name, {}) for name in ("dynaflownet", "pix2pix", "cyclegan", "bbdm")),
    *((name, {}) for name in ("unet", "nafnet", "mlp")),
    *(("glimpse-stream", {"path": path, "clip_steps": 2}) for path in ("local", "dense")),
]


class StandIn(Acceleration):
    on_gpu = _has_bfloat16 = True

    def __init__(self, *given_up):
        self.notes = []
        super().__init__(CPU, notify=self.notes.append, given_up=frozenset(given_up))

    def free_memory(self):
        pass


class Offset(nn.Conv2d):
    """Loses its signal in 16 bits."""

    def forward(self, frames):
        return super().forward(frames + 300) - super().forward(torch.full_like(frames, 300))


def supervised(layer=nn.Conv2d):
    torch.manual_seed(0)
    return sb.Supervised(GEOMETRY, nn.Sequential(layer(1, 1, 3, padding=1)), 10, 4, 0.01)


def trained(method, folder, acceleration=None, pairs=PAIRS, **more):
    fit(method, pairs, folder, acceleration=acceleration, **more)
    return method.state_dict()


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize(("name", "options"), NETWORKS)
def test_a_rehearsal_leaves_no_trace_in_a_built_in_method(name, options):
    proving, weights = StandIn(parts.HALF), []
    for folder, acceleration in (("usual", None), ("proved", proving)):
        torch.manual_seed(0)
        method = build(name, "smoke", GEOMETRY, train_steps=2, batch_size=2, **options)
        weights.append(trained(method, folder, acceleration, clips=PAIRS))
    assert is_replayable(method)
    assert proving.notes == []
    assert_identical(*weights)


@pytest.mark.parametrize(("name", "options"), NETWORKS)
def test_each_built_in_network_compiles_as_one_graph(name, options):
    method = build(name, "smoke", GEOMETRY, train_steps=1, batch_size=2, **options)
    calls = {}
    for network in method.networks():
        network.register_forward_pre_hook(lambda module, inputs: calls.update({module: inputs}))
    fit(method, PAIRS, "checkpoints", clips=PAIRS)
    assert set(calls) >= set(method.networks())
    for network in method.train().networks():
        torch._dynamo.reset()
        inputs = [value.detach() for value in calls[network]]
        # `fullgraph` raises at a break.
        torch.compile(StandIn()._in_half(network.forward), backend="eager", fullgraph=True)(*inputs)


def test_16_bits_are_kept_where_they_do_no_harm():
    acceleration, method = StandIn(), supervised()
    half, full = trained(method, "half", acceleration), trained(supervised(), "full")
    assert not torch.equal(half["network.0.weight"], full["network.0.weight"])
    predictor = Predictor(method, FRAMES[:8], acceleration, 0, compiled=False)
    predictor(FRAMES, range(16))
    assert (acceleration.notes, predictor.precision) == ([], "bfloat16")


def test_training_that_16_bits_spoil_steps_down_and_resumes_as_it_began(monkeypatch):
    first, resumed = StandIn(), StandIn()
    with pytest.raises(Stopped):
        trained(supervised(Offset), "proved", first, monitor=Monitor(stopping=lambda: True))
    assert first.given_up == {parts.HALF}
    assert "of its first steps" in first.notes[0]
    monkeypatch.delattr(Rehearsal, "settle")
    weights = trained(supervised(Offset), "proved", resumed)
    assert_identical(weights, trained(supervised(Offset), "usual"))


def test_inference_that_16_bits_spoil_steps_down():
    acceleration, method = StandIn(), supervised(Offset)
    expected = method(FRAMES).detach()
    predictor = Predictor(method, FRAMES[:8], acceleration, 0, compiled=False)
    torch.testing.assert_close(predictor(FRAMES, range(16))[0], expected, atol=1e-3, rtol=0)
    assert (acceleration.given_up, predictor.precision) == ({parts.HALF}, "float32")
    assert "differ from plain float32" in acceleration.notes[0]


def test_a_small_difference_counts_if_it_moves_the_score():
    images = FRAMES[:2, None] + 0.01
    assert PlainImages(images, None).disagreement(images + 0.001, [0, 1]) is None
    # 20 log10(0.011 / 0.01)
    assert "0.83 dB" in PlainImages(images, FRAMES[:2]).disagreement(images + 0.001, [0, 1])
    assert PlainImages(images, None).disagreement(images * torch.nan, [0, 1])


def test_dim_speckle_stays_in_float32():
    dim, training, inference = sb.Pairs(PAIRS.speckle / 20, TARGETS), StandIn(), StandIn()
    weights = trained(supervised(), "dim", training, dim)
    assert_identical(weights, trained(supervised(), "usual", pairs=dim))
    assert Predictor(supervised(), FRAMES / 20, inference, 0).precision == "float32"
    assert all("too dim" in acceleration.notes[0] for acceleration in (training, inference))


def test_a_method_without_a_network_reports_float32():
    assert Predictor(build("black", "smoke", GEOMETRY), FRAMES, StandIn(), 0).precision == "float32"


class Counting(nn.Conv2d):
    def __init__(self, *sizes, **options):
        super().__init__(*sizes, **options)
        self.calls, self.rng = 0, np.random.default_rng(0)

    def forward(self, frames):
        self.calls += 1
        return super().forward(frames) + self.rng.random() / self.calls


class CountingLazily(nn.Conv2d):
    def forward(self, frames):
        self.calls = getattr(self, "calls", 0) + 1
        return super().forward(frames) + 1 / self.calls


@pytest.mark.parametrize(("layer", "notes"), [(Counting, 0), (CountingLazily, 1)])
def test_state_in_python_is_put_back_or_else_fit_starts_again(layer, notes):
    acceleration = StandIn(parts.HALF)
    weights = acceleration.fitting(lambda: trained(supervised(layer), "proved", acceleration))
    torch.testing.assert_close(weights, trained(supervised(layer), "usual"))
    assert len(acceleration.notes) == notes


def test_a_training_that_fits_only_in_16_bits_is_compared_on_smaller_batches():
    class Hungry(nn.Conv2d):
        def forward(self, frames):
            if len(frames) > 2 and not torch.is_autocast_enabled("cpu"):
                raise torch.OutOfMemoryError
            return super().forward(frames)

    acceleration = StandIn()
    assert_identical(
        trained(supervised(Hungry), "hungry", acceleration),
        trained(supervised(), "usual", StandIn()),
    )
    assert acceleration.notes == []


def test_out_of_memory_steps_down_once_and_then_names_a_remedy():
    notes, work = [], Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory"))
    acceleration = Acceleration(torch.device("cuda"), notify=notes.append)
    with pytest.raises(torch.OutOfMemoryError) as raised:
        acceleration.fitting(work)
    assert (work.call_count, acceleration.graphs, len(notes)) == (2, False, 1)
    for error in (raised.value, RuntimeError("MPS backend out of memory")):
        assert "--preset quick" in str(explain(error, Monitor()))


def test_only_a_step_that_is_known_or_declared_to_be_safe_is_captured():
    class Augmented(type(build("mlp", "smoke", GEOMETRY))):
        pass

    own, hooked = supervised(Counting), supervised()
    hooked.network.register_forward_hook(print)
    inherited = copy.copy(build("mlp", "smoke", GEOMETRY))
    inherited.__class__ = Augmented
    assert is_replayable(supervised())
    assert not any(map(is_replayable, (own, hooked, inherited)))
    own.network.replayable = Augmented.replayable = True
    assert all(map(is_replayable, (own, inherited)))


class Compiling(StandIn):
    on_cuda = _has_compiler = True
    graphs, gpu_model = False, "made up"


def refuse(*_):
    raise RuntimeError("It has no kernel for this.")


@pytest.mark.parametrize(
    ("backend", "note"),
    [
        ("eager", None),
        (refuse, "A network does not compile"),
        (aot_autograd(fw_compiler=nop, bw_compiler=lambda *_: failing_backward()), "backward pass"),
    ],
)
def test_a_compiled_training_resumes_and_one_that_cannot_compile_runs_eager(
    backend, note, monkeypatch
):
    torch._dynamo.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setattr(loop, "COMPILE_FROM_STEPS", 0)
    acceleration, steps = Compiling(parts.HALF), []
    with pytest.raises(Stopped):
        trained(supervised(), "compiled", acceleration, monitor=Monitor(stopping=lambda: True))
    assert [note in text for text in acceleration.notes] == ([True] if note else [])
    monitor = Monitor(lambda stage, done, total: steps.append(done))
    weights = trained(supervised(), "compiled", Compiling(parts.HALF), monitor=monitor)
    assert steps[0] == 3
    torch.testing.assert_close(weights, trained(supervised(), "usual"))


def failing_backward():
    raise InductorError(RuntimeError("It has no kernel for this."), None)
