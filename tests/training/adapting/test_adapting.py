import copy
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import scatterbench as sb
from scatterbench.errors import MethodError
from scatterbench.progress import Monitor
from scatterbench.training.loading import factory
from scatterbench.training.seeding import host_generators
from scatterbench.workers.serving import explain

SMALL, SHRINKING = sb.Geometry((10, 12), (10, 12)), sb.Geometry((16, 12), (8, 6))


class Doing(nn.Module):
    """`work` is given the frames, doubled by a weight, and the frames themselves."""

    def __init__(self, work):
        super().__init__()
        self.work, self.gain = work, nn.Parameter(torch.tensor(2.0))

    def forward(self, x):
        return self.work(self.gain * x, x)


def adapted(network, geometry=SMALL, **options):
    notes = []
    network = network if isinstance(network, nn.Module) else Doing(network)
    method = factory(lambda: network, options, notes.append)(geometry)
    return method.eval(), " ".join(notes)


def frames(geometry=SMALL):
    return torch.rand(3, 1, *geometry.speckle, generator=torch.Generator().manual_seed(1))


def half(x):
    return functional.avg_pool2d(x, 2)


def coarsened(x, factor):
    return functional.interpolate(functional.max_pool2d(x, factor), scale_factor=factor)


@pytest.mark.parametrize(
    ("work", "options", "note"),
    [
        (lambda y, x: (y, x), {}, "item 0"),
        (lambda y, x: [x, y], {}, "item 1"),
        (lambda y, x: (y, y), {}, "item 0"),
        (lambda y, x: (half(y), y, None, y.mean()), {}, "item 1"),
        (lambda y, x: {"deep": y.repeat(1, 8, 1, 1), "out": y}, {}, "item out"),
        (lambda y, x: (y + 1, y), {"output_item": 1}, "item 1"),
        (lambda y, x: {"a": [y + 1, y]}, {"output_item": "a.1"}, "item a.1"),
        (lambda y, x: torch.cat([y + 1, y], 1), {"output_channel": 1}, "channel 1"),
        (lambda y, x: torch.cat([y + 1, y, y - 1], 1), {}, "mean"),
        (lambda y, x: torch.cat([1 - y, y], 1), {}, "channel 1"),
        (lambda y, x: y[:, [2]], {}, "three channels"),
        (lambda y, x: y.squeeze(), {}, ""),
        (lambda y, x: y.flatten(1), {}, "folded"),
        (lambda y, x: y @ torch.eye(120), {}, "vector"),
        (lambda y, x: y + 1, {"signed_range": True}, "-1 to 1"),
    ],
)
def test_the_image_is_found(work, options, note):
    method, notes = adapted(work, **options)
    for count in (1, 3):
        torch.testing.assert_close(method(frames()[:count]), 2 * frames()[:count])
    assert note in notes


@pytest.mark.parametrize(
    ("work", "remedy"),
    [
        (lambda y, x: (y, y + 1), r"several images: 0, 1.*\[output_item=0\]"),
        (lambda y, x: (y.repeat(1, 3, 1, 1), y), "output_item"),
        (lambda y, x: (coarsened(y, 4), y), "output_item"),
        (lambda y, x: (y[:, [2]], y[:, [1]] + 1), r"^The network returns several images"),
        (lambda y, x: y[:, [2], 1:-1, 1:-1], "^The network does not turn"),
        (lambda y, x: torch.cat([y, y], 1), r"2 channels.*\[output_channel=0\]"),
        (lambda y, x: torch.cat([y, y, x], 1).softmax(1), "output_channel"),
        (lambda y, x: y[..., 1:-1, 1:-1], "padded or not"),
        (lambda y, x: (y[..., 1:-1, 1:-1], x), "padded or not"),
        (lambda y, x: y.mean((1, 2, 3)), "--suite"),
        (lambda y, x: functional.interpolate(y, 32), r"built for 32×32.*size_multiple=32"),
    ],
)
def test_what_is_unclear_is_never_guessed(work, remedy):
    with pytest.raises(MethodError, match=remedy):
        adapted(work)[0](frames())


def test_the_speckle_may_be_mapped_straight_to_the_target():
    method, notes = adapted(lambda y, x: half(y), SHRINKING)
    torch.testing.assert_close(method(frames(SHRINKING)), half(2 * frames(SHRINKING)))
    assert "straight" in notes


def test_predicted_speckle_is_not_taken_for_the_image():
    with pytest.raises(MethodError, match="output_item"):
        adapted(lambda y, x: (half(y), y), SHRINKING)[0](frames(SHRINKING))
    method, _ = adapted(lambda y, x: (half(y), y), SHRINKING, output_item=0)
    torch.testing.assert_close(method(frames(SHRINKING)), half(2 * frames(SHRINKING)))


@given(st.integers(5, 40), st.integers(5, 40), st.sampled_from([2, 4, 8, 16, 32]))
def test_the_multiple_that_is_found_gives_what_declaring_it_gives(height, width, multiple):
    geometry = sb.Geometry((height, width), (height, width))
    declared = Doing(lambda y, x: torch.cat([y, coarsened(y, multiple)], 1).mean(1, True))
    found = copy.deepcopy(declared)
    declared.size_multiple = multiple
    first, second = (adapted(n, geometry)[0](frames(geometry)) for n in (declared, found))
    assert torch.equal(first, second)


def test_a_colour_network_sees_the_frame_in_every_channel():
    layer = nn.Conv2d(3, 3, 3, padding=1)
    expected = layer(frames().expand(-1, 3, -1, -1)).mean(1, keepdim=True)
    torch.testing.assert_close(adapted(layer)[0](frames()), expected)


def test_tanh_is_noted_and_never_rescaled_unasked():
    method, notes = adapted(lambda y, x: y.tanh())
    assert torch.equal(method(frames()), (2 * frames()).tanh())
    assert "signed_range=true" in notes


def test_log_probabilities_become_probabilities():
    method, notes = adapted(lambda y, x: torch.cat([0 * y, y], 1).log_softmax(1))
    torch.testing.assert_close(method(frames()), (2 * frames()).sigmoid())
    assert "log_softmax" in notes


def test_a_network_that_writes_to_its_input_gets_a_copy():
    (method, notes), given = adapted(lambda y, x: x.add_(1) + 1), frames()
    torch.testing.assert_close(method(given), frames() + 2)
    assert (given.equal(frames()), "copy" in notes) == (True, True)


def test_lazy_layers_have_their_weights_from_the_start_and_from_the_seed():
    def weights(seed):
        torch.manual_seed(seed)
        network = nn.Sequential(nn.Flatten(), nn.LazyLinear(120), nn.LazyBatchNorm1d())
        return adapted(network)[0].network[1].weight

    assert weights(0).shape == (120, 120)
    assert (weights(0).equal(weights(0)), weights(0).equal(weights(1))) == (True, False)


def open_weights():
    Path("weights.txt").read_text()


def add_in_place():
    x = torch.ones(1, requires_grad=True).exp()
    x.add_(1).backward()


@pytest.mark.parametrize(("fault", "remedy"), [(open_weights, "__file__"), (add_in_place, "x + y")])
def test_a_common_fault_gets_its_remedy(fault, remedy):
    with pytest.raises((OSError, RuntimeError)) as raised:
        fault()
    assert remedy in str(explain(raised.value, Monitor()))


class Touchy(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.calls = nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1), []
        self.last = nn.utils.spectral_norm(nn.Conv2d(1, 1, 1))
        self.through = lambda x: self.norm(x)

    def forward(self, x):
        self.calls.append(x.shape)
        return self.last(self.through(self.first(x))) + torch.rand(1)


def test_trying_a_network_leaves_no_trace():
    torch.manual_seed(0)
    untried, generators = Touchy(), host_generators()
    torch.manual_seed(0)
    method = factory(Touchy, {})(SMALL)
    assert host_generators() == generators
    assert method.network.calls == []
    assert all(module.training for module in method.modules())
    for network in (untried, method.network):
        torch.manual_seed(1)
        network(frames())
    expected = {f"network.{name}": value for name, value in untried.state_dict().items()}
    torch.testing.assert_close(dict(method.state_dict()), expected, rtol=0, atol=0)


def test_a_network_that_cannot_be_tried_runs_as_it_is():
    method, notes = adapted(lambda y, x: y.view(3, 1, 10, 12))
    assert torch.equal(method(frames()), 2 * frames())
    assert notes == ""


class OwnLoss(sb.Supervised):
    def __init__(self, geometry):
        super().__init__(geometry, Doing(lambda y, x: (x, y[:, [2]])), 1, 1, 0.1)


class OwnForward(sb.Supervised):
    def __init__(self, geometry):
        super().__init__(geometry, Doing(lambda y, x: y[:, [0, 1, 2]]), 1, 1, 0.1)

    def forward(self, speckle):
        return super().forward(torch.cat([0 * speckle, speckle, 0 * speckle], 1))[:, [1]]


@pytest.mark.parametrize("subclass", [OwnLoss, OwnForward])
def test_a_subclass_is_adapted_unless_it_adapts_itself(subclass):
    assert torch.equal(factory(subclass, {})(SMALL)(frames()), 2 * frames())


@pytest.mark.parametrize(
    "options",
    [{"output_item": 5}, {"output_channel": 1}, {"size_multiple": 0}, {"signed_range": 2}],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(sb.ScatterbenchError, match=next(iter(options))):
        adapted(lambda y, x: (y, x), **options)
