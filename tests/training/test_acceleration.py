import copy
import random

import numpy as np
import pytest
import torch
from torch import nn

import scatterbench as sb
from scatterbench.prediction.predictor import Predictor
from scatterbench.protocol.metrics import psnr
from scatterbench.training import loop, samples
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.graphs import Graphed
from scatterbench.training.seeding import host_generators
from support import CPU, build, fit

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
NETWORKS = [
    *((name, {}) for name in ("dynaflownet", "pix2pix", "cyclegan", "bbdm")),
    *(("glimpse-stream", {"path": path, "clip_steps": 6}) for path in ("local", "dense")),
]
GEOMETRY = sb.Geometry((32, 32), (32, 32))
TARGETS = np.random.default_rng(0).random((16, 32, 32), np.float32) / 2
PAIRS = sb.Pairs(TARGETS + np.float32(0.2), TARGETS, {"sequence": np.arange(16) // 2})
FRAMES = torch.from_numpy(PAIRS.speckle)[:, None]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "options"), NETWORKS)
def test_accelerated_and_plain_scores_agree_on_the_same_weights(name, options, device):
    notes, place = [], torch.device(device)
    method = build(name, "smoke", GEOMETRY, **options).to(place)
    fit(
        method,
        PAIRS,
        "checkpoints",
        acceleration=Acceleration(place, notify=notes.append),
        clips=PAIRS,
    )
    scores = []
    for enabled in (False, True):
        acceleration = Acceleration(place, enabled, notes.append)
        predictor = Predictor(copy.deepcopy(method), FRAMES[:1], acceleration, seed=0)
        for _ in range(5):  # Past the warm-up, so that a graph is replayed on new frames.
            predictor(1 - FRAMES, range(16))
        scores.append(psnr(predictor(FRAMES, range(16))[0][:, 0].numpy(), TARGETS))
        assert (acceleration.compile_seconds > 0) is enabled
    assert notes == []
    assert scores[1] == pytest.approx(scores[0], abs=0.02 if device == "cuda" else 1e-3)


class Sly(nn.Conv2d):
    level = 0.0

    def forward(self, frames):
        self.kept = super().forward(frames)
        return self.kept + self.level


def branching(network, speckle):
    network.level = float(speckle.mean() > 0)
    return network(speckle)


def telling(network, speckle):
    for network.level in (0.1, 0.2):
        speckle = network(speckle)
    return speckle


def asking(network, speckle):
    return network(speckle) + network.kept


@pytest.mark.parametrize("use", [branching, telling, asking])
def test_what_a_trace_would_miss_keeps_a_method_in_pytorch(use):
    class Method(sb.Method):
        def forward(self, speckle):
            return use(self.network, speckle)

    notes, method = [], Method(GEOMETRY)
    method.network = Sly(1, 1, 1)
    expected = [method(frames) for frames in (FRAMES, -FRAMES)]
    predictor = Predictor(method, FRAMES[:1], Acceleration(CPU, notify=notes.append), seed=0)
    torch.testing.assert_close([predictor(f, range(16))[0] for f in (FRAMES, -FRAMES)], expected)
    assert "not ONNX Runtime" in notes[0]


@pytest.mark.parametrize("device", DEVICES)
def test_a_state_may_be_the_frame_itself(device):
    class Delay(sb.StreamMethod):
        state_shape = (1, 32, 32)

        def forward(self, speckle, state):
            return state.clone(), speckle

    predictor = Predictor(Delay(GEOMETRY), FRAMES[:1], Acceleration(torch.device(device)), seed=0)
    images = [image for _, image in predictor.reconstruct(PAIRS.speckle, [range(16)], 1)]
    assert (np.concatenate(images)[1:] == PAIRS.speckle[:-1]).all()


def test_draws_on_the_host_are_noticed():
    assert host_generators() == host_generators()
    for draw in (random.random, np.random.rand, lambda: torch.rand(1)):
        before = host_generators()
        draw()
        assert host_generators() != before


def test_half_precision_stays_inside_the_network():
    acceleration, network = Acceleration(CPU), nn.Conv2d(1, 4, 3)
    exact = network(FRAMES)
    acceleration._has_bfloat16 = True
    acceleration.prepare([network], compiled=False)
    assert network(FRAMES).dtype == torch.float32
    assert 0 < (network(FRAMES) - exact).abs().max() < 0.02
    acceleration.release([network])
    assert torch.allclose(network(FRAMES), exact, atol=1e-6)


def test_without_a_compiler_it_says_so_and_runs_eager(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    notes, network = [], nn.Conv2d(1, 1, 3)
    expected = network(FRAMES)
    with torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",)}):
        Acceleration(CPU, notify=notes.append).prepare([network], compiled=True)
        assert torch.allclose(network(FRAMES), expected, atol=1e-6)
    assert "No working compiler" in notes[0]


@needs_cuda
@pytest.mark.parametrize("compiled", [False, True])
def test_training_in_a_cuda_graph_follows_eager_training(compiled, monkeypatch):
    monkeypatch.setattr(loop, "COMPILE_FROM_STEPS", 0 if compiled else 10**9)
    curves, notes, cuda = [], [], torch.device("cuda")
    for enabled in (False, True):
        torch.manual_seed(0)
        method = sb.Supervised(GEOMETRY, nn.Conv2d(1, 1, 3, padding=1), 30, 4, 0.01).to(cuda)
        history = fit(
            method, PAIRS, str(enabled), acceleration=Acceleration(cuda, enabled, notes.append)
        )
        curves.append(history.losses["loss"])
    assert notes == []
    assert curves[1] == pytest.approx(curves[0], rel=0.05, abs=1e-3)


@needs_cuda
def test_a_cuda_graph_draws_new_random_numbers_and_what_it_cannot_replay_runs_eager():
    notes = []
    acceleration = Acceleration(torch.device("cuda"), notify=notes.append)
    drawing = Graphed(lambda x: [x + torch.rand_like(x)], acceleration)
    assert len({float(drawing(torch.zeros(1))[0]) for _ in range(8)}) == 8
    syncing = Graphed(lambda x: [x * x.item()], acceleration)
    assert [float(syncing(torch.tensor([1.0 * i]))[0]) for i in range(6)] == [0, 1, 4, 9, 16, 25]
    on_host = Graphed(lambda x: [x + random.random()], acceleration)
    assert len({float(on_host(torch.zeros(1))[0]) for _ in range(8)}) == 8
    assert len(notes) == 2
    assert torch.rand(1, device="cuda") < 1


@needs_cuda
def test_a_capture_that_cuda_refuses_gives_its_memory_back():
    def waits_only_in_capture(values):
        large = values.repeat(2**26)
        if torch.cuda.is_current_stream_capturing():
            values.item()
        return [large[:1] + 1]

    acceleration = Acceleration(torch.device("cuda"))
    acceleration.free_memory()
    before, run = torch.cuda.memory_reserved(), Graphed(waits_only_in_capture, acceleration)
    assert [float(run(torch.tensor([1.0 * i]))[0]) for i in range(6)] == [1, 2, 3, 4, 5, 6]
    acceleration.free_memory()
    assert not acceleration.graphs
    assert torch.cuda.memory_reserved() - before < 2**27
    assert torch.rand(1, device="cuda") < 1


@needs_cuda
def test_a_set_too_large_for_cuda_gives_the_same_batches(monkeypatch):
    cuda, index = torch.device("cuda"), np.array([5, 1])
    resident = sb.Samples(PAIRS, cuda).take(index)
    monkeypatch.setattr(samples, "RESIDENT_SHARE", 0)
    torch.testing.assert_close(sb.Samples(PAIRS, cuda).take(index), resident)
