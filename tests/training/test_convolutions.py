import copy

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from scatterbench.training import convolutions
from scatterbench.training.acceleration import Acceleration
from support import CPU

# Each takes another route: one product, patches, Winograd's, and the usual one.
CASES = {
    "pointwise": ({"kernel_size": 1}, (2, 5, 6, 7)),
    "tiny": ({"kernel_size": 3, "padding": 1}, (2, 5, 2, 3)),
    "wide": ({"kernel_size": 3, "padding": 1}, (3, 64, 16, 24)),
    "wide, no bias": ({"kernel_size": 3, "padding": 1, "bias": False}, (3, 64, 24, 16)),
    "wide, odd sides": ({"kernel_size": 3, "padding": 1}, (3, 64, 18, 21)),
    "reflected": ({"kernel_size": 3, "padding": 1, "padding_mode": "reflect"}, (2, 5, 3, 3)),
    "strided": ({"kernel_size": 1, "stride": 2}, (2, 5, 6, 7)),
    "unbatched": ({"kernel_size": 1}, (5, 6, 7)),
}


@pytest.fixture(autouse=True)
def _winograd_on_small_inputs(monkeypatch):
    monkeypatch.setattr(convolutions, "WINOGRAD_PRODUCT", 0)


def layer_and_input(case):
    torch.manual_seed(0)
    options, shape = CASES[case]
    return nn.Conv2d(shape[-3], shape[-3] + 3, **options), torch.randn(shape, requires_grad=True)


@pytest.mark.parametrize("case", CASES)
def test_every_route_gives_torchs_output_and_its_first_and_second_gradients(case):
    layer, given = layer_and_input(case)

    def everything():
        output = layer(given)
        wanted = [given, *layer.parameters()]
        gradients = torch.autograd.grad(output.square().sum(), wanted, create_graph=True)
        # As a gradient penalty does.
        return [output, *gradients, *torch.autograd.grad(gradients[0].square().sum(), wanted)]

    plain = everything()
    convolutions.reroute(layer)
    for ours, theirs in zip(everything(), plain, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max()


def test_only_accelerated_training_takes_the_route_with_less_arithmetic():
    layer, given = layer_and_input("wide")
    network = nn.Sequential(layer)

    def flops():
        with FlopCounterMode(display=False) as counter:
            network(given)
        return counter.get_total_flops()

    direct = 2 * 9 * given.numel() * layer.out_channels
    Acceleration(CPU, enabled=False).prepare([network], compiled=False)
    assert flops() == direct
    Acceleration(CPU).prepare([network], compiled=False)
    assert flops() < 0.6 * direct
    Acceleration(CPU).release([network])
    assert flops() == direct


def test_a_copy_made_during_training_uses_its_own_weights():
    layer, given = layer_and_input("pointwise")
    convolutions.reroute(layer)
    other = copy.deepcopy(layer)
    for parameter in other.parameters():
        nn.init.zeros_(parameter)
    assert not other(given).any()
