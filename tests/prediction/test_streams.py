"""Long sequences: how they are batched, timed and shown."""

import numpy as np
import pytest
import torch

import scatterbench as sb
from scatterbench.prediction.predictor import Predictor
from scatterbench.prediction.stopwatch import measure
from scatterbench.protocol import timing
from scatterbench.protocol.gallery import pick_cases
from scatterbench.training.acceleration import Acceleration
from support import CPU

FRAMES = np.zeros((1500, 2, 2), np.float32)
GROUP = [range(300), range(300, 1500)]


class LateUpdate(sb.StreamMethod):
    """On its own clock, a frame takes 1 ms, but the 1,100th of a sequence takes 3.6 s more."""

    state_shape = (1,)

    def __init__(self):
        super().__init__(sb.Geometry((2, 2), (2, 2)))
        self.now, self.batches = 0.0, set()

    def forward(self, speckle, state):
        self.batches.add(len(speckle))
        self.now += len(speckle) * (0.001 + 3.6 * bool(state[0] == 1099))
        return speckle, state + 1


@pytest.fixture
def predictor():
    example = torch.zeros(1, 1, 2, 2)
    return Predictor(LateUpdate(), example, Acceleration(CPU, False), 0, costed=True)


def test_two_sequences_are_a_batch_of_two_and_stills_are_filled(predictor):
    numbers = np.concatenate([n for n, _ in predictor.reconstruct(FRAMES, GROUP)])
    assert sorted(numbers) == list(range(1500)) and predictor.method.batches == {1, 2}
    next(predictor.reconstruct(FRAMES, [range(1), range(1, 2)]))
    assert predictor.method.batches == {1, 2, 64}


def test_an_update_late_in_a_sequence_is_timed(predictor, monkeypatch):
    monkeypatch.setattr(timing.time, "perf_counter", lambda: predictor.method.now)
    found = measure(predictor, FRAMES, 0.1, GROUP)
    assert len(found.latency_samples_ms) == 1200
    assert found.latency_samples_ms.index(3601) == 1099
    assert (found.latency_ms.median, found.latency_ms.mean) == (1, 4)
    assert (found.throughput_batch, found.throughput_fps) == (2, 250)


@pytest.mark.parametrize("length", [7, 50, 700])
def test_the_gallery_spans_the_first_sequence(length):
    pairs = sb.Pairs(FRAMES, FRAMES, {"sequence": np.arange(1500) // length})
    index = pick_cases(pairs, FRAMES, False).index
    assert (index[0], index[-1], len(index)) == (0, length - 1, min(length, 50))
    assert np.ptp(np.diff(index)) <= 1
