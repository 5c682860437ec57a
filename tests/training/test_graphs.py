"""CUDA graphs, with a stand-in for the driver and for torch's allocator."""

import random
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import Mock
from warnings import warn

import numpy as np
import pytest
import torch
from torch import nn

import scatterbench as sb
from scatterbench.errors import Stopped
from scatterbench.progress import Monitor
from scatterbench.training.acceleration import GRAPHS, Acceleration
from scatterbench.training.graphs import Graphed
from support import CPU, build, fit

GEOMETRY = sb.Geometry((32, 32), (32, 32))
PAIRS = sb.Pairs(
    *np.random.default_rng(0).random((2, 16, 32, 32), np.float32), {"sequence": np.arange(16) // 2}
)
POOL = (0, 1)


@dataclass
class Driver:
    """Fails each capture into `POOL`. Builds of torch differ in how much of it they then undo."""

    ends_recording: bool = True
    releases: bool = False
    recording: bool = False
    holders: int = 0
    reserved: bool = False
    captures: int = 0

    @contextmanager
    def graph(self, graph, pool=None, stream=None):
        if pool != POOL:
            yield
            return
        self.captures, self.holders, self.reserved = self.captures + 1, self.holders + 1, True
        self.recording = not self.ends_recording
        graph.reset = lambda: self.releases and self.release(0, pool)
        yield
        raise RuntimeError("operation failed due to a previous error during capture")

    def end(self, device, pool):
        if not self.recording:
            raise RuntimeError("endAllocateToPool: not currently recording to mempool_id")
        self.recording = False

    def release(self, device, pool):
        assert self.holders > 0
        self.holders -= 1

    def empty_cache(self):
        self.reserved &= self.recording or self.holders > 0


class Handle:
    def __init__(self, *_):
        self.wait_stream = Mock()


@pytest.fixture
def driver(monkeypatch):
    driver = Driver()
    for name in ("Stream", "CUDAGraph", "current_stream", "set_stream", "current_device"):
        monkeypatch.setattr(torch.cuda, name, Handle)
    for name, part in {
        "graph": driver.graph,
        "graph_pool_handle": lambda: POOL,
        "memory_snapshot": lambda pool: [{"active_size": 0}] * driver.reserved,
        "empty_cache": driver.empty_cache,
        "stream": lambda stream: nullcontext(),
        "get_sync_debug_mode": Mock(),
        "set_sync_debug_mode": Mock(),
    }.items():
        monkeypatch.setattr(torch.cuda, name, part)
    monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", driver.end)
    monkeypatch.setattr(torch._C, "_cuda_releasePool", driver.release)
    return driver


class WithGraphs(Acceleration):
    graphs = property(lambda self: GRAPHS not in self.given_up)

    def __init__(self):
        self.notes = []
        super().__init__(CPU, notify=self.notes.append)

    def free_memory(self):
        torch.cuda.empty_cache()


def note_of_doubling(work=lambda: None):
    acceleration = WithGraphs()
    run = Graphed(lambda values: [work(), 2 * values][1:], acceleration)
    assert [float(run(torch.tensor(1.0 * i))[0]) for i in range(6)] == [0, 2, 4, 6, 8, 10]
    [note] = acceleration.notes
    return note


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (random.random, "random numbers"),
        (lambda: warn("called a synchronizing CUDA operation", stacklevel=1), "waits"),
    ],
)
@pytest.mark.filterwarnings("ignore:called a synchronizing")
def test_what_cannot_be_replayed_is_never_captured(work, cause, driver):
    assert cause in note_of_doubling(work)
    assert driver.captures == 0


@pytest.mark.parametrize(("ends", "releases"), [(False, False), (True, False), (True, True)])
def test_a_failed_capture_gives_its_memory_back_once_and_runs_eager(ends, releases, driver):
    driver.ends_recording, driver.releases = ends, releases
    assert "previous error during capture" in note_of_doubling()
    assert driver == Driver(ends, releases, captures=1)


def test_a_step_whose_capture_failed_leaves_nothing_in_the_weights(driver):
    def trained(folder, acceleration):
        torch.manual_seed(0)
        method = sb.Supervised(GEOMETRY, nn.Conv2d(1, 1, 3, padding=1), 8, 4, 0.01)
        fit(method, PAIRS, folder, acceleration=acceleration)
        return method.state_dict()

    acceleration = WithGraphs()
    weights = acceleration.fitting(lambda: trained("failed", acceleration))
    torch.testing.assert_close(weights, trained("usual", None), rtol=0, atol=0)
    assert (driver.captures, acceleration.given_up) == (1, {GRAPHS})


@pytest.mark.parametrize("counts", [False, True])
def test_a_resumed_step_is_captured_unless_it_counts_in_python(counts, driver, monkeypatch):
    class Writing(sb.Supervised):
        """Writes a file, as a compiler does, so that its first steps are not taken again."""

        replayable, calls = True, 0

        def augment(self, batch):
            Path("kernel").write_bytes(bytes(1000))
            if counts:
                self.calls += 1
            return batch

    def train(**settings):
        torch.manual_seed(0)
        method = Writing(GEOMETRY, nn.Conv2d(1, 1, 1), 8, 4, 0.01)
        fit(method, PAIRS, "checkpoints", acceleration=WithGraphs(), **settings)

    monkeypatch.setattr(Graphed, "_capture", capture := Mock())
    with pytest.raises(Stopped):
        train(monitor=Monitor(stopping=lambda: True))
    train()
    assert capture.called is not counts


@pytest.mark.parametrize(
    ("name", "options", "loops"),
    [
        *((name, {}, 1) for name in ("dynaflownet", "pix2pix", "cyclegan", "bbdm")),
        *((name, {}, 1) for name in ("unet", "nafnet", "mlp")),
        *(("glimpse-stream", {"path": path, "clip_steps": 4}, 2) for path in ("local", "dense")),
    ],
)
def test_each_built_in_step_gets_as_far_as_its_capture(name, options, loops, driver, monkeypatch):
    obstacles, acceleration = [], WithGraphs()
    # Here the device's random numbers are the host's.
    monkeypatch.setattr("scatterbench.training.graphs.host_generators", bytes)
    monkeypatch.setattr(Graphed, "_capture", lambda self, _: obstacles.append(self._obstacle))
    method = build(name, "smoke", GEOMETRY, train_steps=4, batch_size=2, **options)
    fit(method, PAIRS, "checkpoints", acceleration=acceleration, clips=PAIRS)
    assert (obstacles, acceleration.notes) == ([""] * loops, [])
