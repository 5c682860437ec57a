"""Which runtime takes a batch on a CPU, and on how many of torch's threads."""

import pytest
import torch
from torch import nn

import scatterbench as sb
from scatterbench.prediction.inspection import intensity_of, is_traceable
from scatterbench.prediction.predictor import Predictor
from scatterbench.runs.borrowing import borrowing
from scatterbench.training.acceleration import Acceleration
from support import CPU


class Watched(sb.Method):
    def __init__(self, network, passes):
        super().__init__(sb.Geometry((8, 8), (8, 8)))
        self.network = network
        self.passes, self.threads = passes, None

    def forward(self, speckle):
        self.threads = torch.get_num_threads()
        for _ in range(self.passes):
            speckle = speckle.sin()
        return self.network(speckle)


def test_intensity_has_its_closed_form():
    down, up = nn.Conv2d(4, 6, 3, 2, 1), nn.ConvTranspose2d(6, 2, 2, 2)
    found = intensity_of([down, up], lambda: up(down(torch.zeros(1, 4, 8, 8))))
    assert found == (16 * 6 * 4 * 9 + 16 * 6 * 2 * 4) / (256 + 96 + 96 + 128)
    assert intensity_of([nn.Linear(2, 2)], lambda: None) is None


def test_a_lazy_layer_can_be_watched():
    assert is_traceable(nn.LazyConv2d(1, 1), [torch.zeros(1, 1, 4, 4)])


@pytest.mark.parametrize(
    ("convolutional", "passes", "in_torch", "threads"),
    [(False, 1, 0, 1), (False, 100, 0, 2), (True, 1, 1, 2)],
)
def test_a_batch_takes_the_way_that_suits_it(convolutional, passes, in_torch, threads):
    torch.manual_seed(0)
    layer = nn.Conv2d(1, 1, 3, padding=1) if convolutional else nn.Linear(8, 8)
    method, frames, calls = Watched(nn.Sequential(layer), passes), torch.rand(4, 1, 8, 8), []
    expected = method(frames).detach()
    with borrowing():
        torch.set_num_threads(2)
        predictor = Predictor(method, frames, Acceleration(CPU, notify=pytest.fail), 0)
        predictor(frames, range(4))
        method.network[0].register_forward_hook(lambda *_: calls.append(1))
        predictor(frames[:1], [0])
        assert not calls
        torch.testing.assert_close(predictor(frames, range(4))[0], expected)
        assert (len(calls), method.threads, torch.get_num_threads()) == (in_torch, threads, 2)
