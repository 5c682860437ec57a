import pytest
import torch

from scatterbench_bbdm import bridge
from scatterbench_bbdm.schedules import PlateauSchedule, WeightAverage
from support import build, count_parameters


def test_the_paper_preset_has_the_originals_size():
    with torch.device("meta"):
        method = build("bbdm", "paper", steps=3)
        assert method(torch.zeros(1, 1, 64, 64), torch.zeros(1, 2, 1, 64, 64)).shape == (
            1,
            1,
            64,
            64,
        )
    assert count_parameters(method) == 237_087_873


@pytest.mark.parametrize(
    ("time", "mix", "variance"),
    [
        (0, 0.001, 0.001998),
        (499, 0.4995005, 0.4999995),
        (993, 0.9930060, 0.0138902),
        (999, 0.999, 0.001998),
    ],
)
def test_the_schedule(time, mix, variance):
    assert (bridge.mix(time), bridge.variance(time)) == pytest.approx((mix, variance), abs=1e-6)


def test_the_sampling_times():
    times = bridge.sampling_times(200)
    assert (times[:3], times[-4:], sum(times)) == ([999, 993, 988], [10, 5, 1, 0], 99_307)
    assert bridge.sampling_times(10) == [999, 874, 749, 624, 499, 374, 249, 124, 1, 0]
    assert len(set(bridge.sampling_times(501))) == 501


@pytest.mark.parametrize(
    ("time", "following", "state", "output", "variance", "expected"),
    [
        (999, 993, -0.2, -0.7, 0.0119161, (-0.1958000, -0.0866393)),
        (494, 489, 0.3, -0.1, 0.0098891, (0.3010101, 0.4004540)),
        (494, 489, 0.3, -1.2, 0.0098891, (0.3070707, 0.4065146)),
        (1, 0, 0.3, -0.1, 0.0009995, (0.3499750, 0.3815898)),
    ],
)
def test_single_steps(time, following, state, output, variance, expected):
    state, speckle = torch.tensor(state), torch.tensor(-0.2)
    image = bridge.estimate(state, torch.tensor(output))
    stepped = bridge.step_back(state, image, speckle, time, following, torch.tensor([0.0, 1.0]))
    assert bridge.step_variance(time, following) == pytest.approx(variance, abs=1e-6)
    assert stepped.tolist() == pytest.approx(expected, abs=1e-6)


def test_the_plateau_rule_is_pytorchs():
    ours, adam = PlateauSchedule(steps=30), torch.optim.Adam([torch.zeros(1)], 1e-4)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(
        adam, factor=0.5, patience=ours.patience, cooldown=ours.patience, min_lr=5e-7
    )
    for loss in torch.rand(200, generator=torch.Generator().manual_seed(0)):
        ours.observe(loss)
        theirs.step(loss)
        assert 1e-4 * ours.schedule(0) == pytest.approx(adam.param_groups[0]["lr"])
    assert ours.schedule(0) < 0.01


def test_the_average_copies_at_first_and_then_decays_by_0_995_in_8_steps():
    weight = torch.nn.Parameter(torch.zeros(1))
    average = WeightAverage([weight], steps=17_600)
    for value, steps in ((1.0, 1320), (0.0, 8)):
        weight.data.fill_(value)
        for _ in range(steps):
            average.update()
    average.adopt()
    assert weight.item() == pytest.approx(0.995)
