import math

import pytest
import torch
from scipy.integrate import quad

import plain_dynaflownet
from scatterbench.training.acceleration import Acceleration
from scatterbench_dynaflownet import flow
from scatterbench_dynaflownet.network import SpectralEmbedding
from support import CPU, build, count_parameters

VARIANTS = ["ablation-a", "ablation-b", "ablation-c", "ablation-d", "dynaflownet"]


def test_the_paper_preset_has_the_papers_size_and_each_ablation_less():
    with torch.device("meta"):
        counts = [count_parameters(build(name, "paper")) for name in VARIANTS]
    assert counts[-1] == pytest.approx(19.4e6, rel=0.03)
    assert counts == sorted(set(counts))


@pytest.mark.parametrize("name", VARIANTS)
def test_every_parameter_takes_part(name):
    torch.manual_seed(0)
    network = build(name, "smoke").network
    torch.nn.init.normal_(network.head.weight)
    network(torch.randn(2, 1, 64, 64), torch.rand(2, 1), torch.randn(2, 1, 64, 64)).sum().backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []


def test_an_untrained_flow_leaves_the_speckle_where_it_is():
    speckle = torch.rand(2, 1, 64, 64)
    assert torch.allclose(build("dynaflownet", "smoke")(speckle), speckle, atol=1e-6)


def test_the_embedding_is_equation_9():
    expected = [f(10 ** (4 * k / 8) * 0.3) for k in range(4) for f in (math.sin, math.cos)]
    assert SpectralEmbedding(8)(torch.tensor([[0.3]]))[0].tolist() == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("weighting", "weight"),
    [
        ("ends", lambda t: 1 / (t * (1 - t) + 1e-3)),
        ("late", lambda t: 1 / (1 - t + 1e-3)),
        ("uniform", lambda t: 1),
    ],
)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.93, 1])
def test_times_are_drawn_in_proportion_to_the_weight(weighting, weight, share):
    time = flow.quantile(torch.tensor(share, dtype=torch.float64), weighting)
    assert quad(weight, 0, time)[0] / quad(weight, 0, 1)[0] == pytest.approx(share, abs=1e-6)
    assert float(flow.weight(time, weighting)) == pytest.approx(weight(float(time)))


def test_euler_takes_ten_steps_from_time_zero():
    one = torch.ones(1, 1, 1, 1)
    assert float(flow.integrate(lambda z, t: z, one, 10)) == pytest.approx(1.1**10)
    assert float(flow.integrate(lambda z, t: t, 0 * one, 10)) == pytest.approx(0.45)


def test_the_true_velocity_has_no_loss():
    source, image = torch.rand(2, 3, 1, 4, 4, dtype=torch.float64)
    time = torch.tensor([[0.1], [0.5], [0.9]], dtype=torch.float64)

    def velocity(state, time):
        return (image - state) / (1 - time[..., None, None])

    assert flow.matching_errors(velocity, source, image, time).max() < 1e-20


@pytest.mark.parametrize("name", VARIANTS)
def test_the_accelerated_network_has_the_plain_ones_output_and_gradients(name):
    torch.manual_seed(0)
    network = build(name, "smoke").network
    torch.nn.init.normal_(network.head.weight)
    inputs = torch.randn(2, 1, 64, 64), torch.rand(2, 1), torch.randn(2, 1, 64, 64)

    def with_gradients(output):
        return [output, *torch.autograd.grad(output.square().mean(), [*network.parameters()])]

    plain = with_gradients(plain_dynaflownet.velocity(network, *inputs))
    Acceleration(CPU).prepare([network], compiled=False)
    for ours, theirs in zip(with_gradients(network(*inputs)), plain, strict=True):
        assert (ours - theirs).abs().max() <= 2e-3 * theirs.abs().max() + 1e-5
