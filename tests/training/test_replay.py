"""A resumed training ends as an unbroken one does, wherever its step keeps its state."""

import collections
import copy
import itertools
import os
import random
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import scatterbench as sb
from scatterbench.errors import Outdated, Stopped
from scatterbench.progress import Monitor
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.replay.plain_data import decode, encode
from support import CPU, build, fit

PAIRS = sb.Pairs(*np.random.default_rng(0).random((2, 16, 8, 8), np.float32))
STEPS = 20
TICKS = [0]


def by_nonlocal(method):
    count = 0

    def weight():
        nonlocal count
        count += 1
        return count

    return weight


def by_list(method):
    seen = []
    return lambda: seen.append(time.time()) or len(seen)


def by_attribute(method):
    def weight():
        if method.filter.weight.grad is not None:
            method.late = getattr(method, "late", 0) + 1
        return getattr(method, "late", 1)

    return weight


def by_global(method):
    TICKS[0] = 0

    def weight():
        TICKS[0] += 1
        return TICKS[0]

    return weight


def by_count(method):
    counter = itertools.count(1)
    return lambda: 1 + 5 * (next(counter) % 7 == 0)


def by_generators(method):
    numpy, python, own = np.random.default_rng(1), random.Random(2), torch.Generator()
    own.manual_seed(3)
    return lambda: numpy.random() + python.random() + torch.rand((), generator=own)


def by_object(method):
    class Meter:
        def __init__(self):
            self.recent, self.sums = collections.deque(maxlen=3), collections.defaultdict(float)
            self.table = np.zeros(2)

        def __call__(self):
            self.table += 1
            self.recent.append(np.float32(self.table[0]))
            self.sums[len(self.recent)] += 1
            return float(sum(self.recent)) + self.sums[3]

    return Meter()


def by_own_optimiser(method):
    other = nn.Linear(1, 1)
    momentum = torch.optim.SGD(other.parameters(), 0.1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.StepLR(momentum, 4, 0.5)
    counter = itertools.count(1)

    def weight():
        (other(torch.ones(1)) - 3).square().sum().backward()
        if next(counter) % 3 == 0:
            momentum.step()
            momentum.zero_grad()
            schedule.step()
        return other.bias.detach().abs().sum()

    return weight


def by_best_weights(method):
    best, counter = method.state_dict(), itertools.count()

    def weight():
        nonlocal best
        if next(counter) == 4:
            best = {name: tensor.clone() for name, tensor in method.state_dict().items()}
        return 1 + 100 * best["filter.bias"].abs().sum().item()

    return weight


def by_copied_state(method):
    best, counter = None, itertools.count()

    def weight():
        nonlocal best
        if next(counter) in (0, 4):
            best = copy.deepcopy(method.state_dict())
        return 1 + 100 * best["filter.bias"].abs().sum().item()

    return weight


def by_generator_function(method):
    weights = (1 + 5 * (index % 7 == 6) for index in range(100))
    return lambda: next(weights)


class Weighted(sb.Method):
    """The weight of one loss against the other comes from state that is kept in Python."""

    def __init__(self, keeper, steps=STEPS):
        super().__init__(sb.Geometry((8, 8), (8, 8)))
        torch.manual_seed(0)
        self.filter, self.steps = nn.Conv2d(1, 1, 3, padding=1), steps
        self.keeper, self.taken = keeper, itertools.count().__next__

    def fit(self, training):
        optimiser, weight = training.optimiser(self.parameters(), 0.01), self.keeper(self)
        started = time.time()

        def step(batch):
            assert self.taken() >= 0 < started
            image = self.filter(batch.speckle)
            loss = (image - batch.target).square().mean() + 0.1 * weight() * image.abs().mean()
            optimiser.minimise(loss)
            return {"loss": loss}

        training.loop(step, self.steps, 4)


def interrupt(method, folder, after):
    asked = itertools.count(1)
    with pytest.raises(Stopped):
        fit(method, PAIRS, folder, Monitor(stopping=lambda: next(asked) >= after))


@pytest.mark.parametrize(
    "keeper",
    [
        by_nonlocal,
        by_list,
        by_attribute,
        by_global,
        by_count,
        by_generators,
        by_object,
        by_own_optimiser,
        by_best_weights,
        by_copied_state,
    ],
)
def test_python_state_survives_a_resume(keeper):
    unbroken = Weighted(keeper)
    expected = fit(unbroken, PAIRS, "unbroken")
    interrupt(Weighted(keeper), "broken", 6)
    interrupt(Weighted(keeper), "broken", 3)
    resumed = Weighted(keeper)
    assert fit(resumed, PAIRS, "broken").losses == expected.losses
    assert torch.equal(resumed.filter.weight, unbroken.filter.weight)
    assert resumed.taken() == STEPS - 8


def test_state_that_cannot_be_saved_starts_training_again_and_is_named():
    unbroken, resumed, notes = Weighted(by_generator_function), Weighted(by_generator_function), []
    fit(unbroken, PAIRS, "unbroken")
    with pytest.raises(Stopped):
        stop, plain = Monitor(stopping=lambda: True), Acceleration(CPU, notify=notes.append)
        fit(Weighted(by_generator_function), PAIRS, "broken", stop, plain)
    fit(resumed, PAIRS, "broken")
    assert torch.equal(resumed.filter.weight, unbroken.filter.weight)
    assert "cannot hold weights" in notes[0]


def only_in_the_middle(setting):
    def keeper(method):
        counter = itertools.count()
        return lambda: setting if 8 < next(counter) < 12 else 1

    return keeper


def in_a_scheduler(setting):
    def keeper(method):
        other = torch.optim.SGD(nn.Linear(1, 1).parameters(), 1.0)
        schedule = torch.optim.lr_scheduler.MultiStepLR(other, [int(4 * setting)])
        return lambda: other.step() or schedule.step() or schedule.get_last_lr()[0]

    return keeper


def in_a_module(setting):
    class Criterion(nn.Module):
        def forward(self):
            return self.boost if 8 < next(self.counter) < 12 else 1

    criterion = Criterion()
    criterion.boost, criterion.counter = setting, itertools.count()
    return lambda method: criterion


@pytest.mark.parametrize("kept", [only_in_the_middle, in_a_scheduler, in_a_module])
def test_a_setting_that_matters_only_in_the_middle_is_not_skipped_over(kept):
    fit(Weighted(kept(2.0)), PAIRS, "done")
    same, other = Weighted(kept(2.0)), Weighted(kept(2.5))
    for method in (same, other):
        fit(method, PAIRS, "done")
    assert (same.taken(), other.taken()) == (3, STEPS)


def test_a_finished_loop_is_not_reused_under_another_variable(monkeypatch):
    def keeper(method):
        counter = itertools.count()
        return lambda: float(os.environ["MIDDLE"]) if 8 < next(counter) < 12 else 1

    samples, taken = dict.fromkeys(("train", "val"), sb.Samples(PAIRS, CPU)), []
    for number, value in enumerate("223"):
        monkeypatch.setenv("MIDDLE", value)
        method, checkpoints = Weighted(keeper), Checkpoints(Path(str(number)), [Path("0")] * number)
        method.fit(sb.Training(method, samples, 0, Acceleration(CPU), checkpoints, Monitor()))
        taken.append(method.taken())
    assert taken == [STEPS, 3, STEPS]


def test_a_replay_leaves_the_best_weights_that_a_step_saved():
    def keeper(method):
        counter = itertools.count()
        return lambda: ((now := next(counter)) < 5 and torch.save(now, "best.pt")) or 1

    interrupt(Weighted(keeper), "broken", 8)
    for _ in ("resumed", "checked"):
        method = Weighted(keeper)
        fit(method, PAIRS, "broken")
        assert torch.load("best.pt") == 4
    assert method.taken() == 1


def test_a_change_that_shows_only_at_the_end_is_found(monkeypatch):
    def keeper(method):
        counter = itertools.count()
        name = "late"
        return lambda: float(__import__("os").environ[name.upper()]) if next(counter) > 10 else 1

    monkeypatch.setenv("LATE", "2")
    fit(Weighted(keeper), PAIRS, "done")
    monkeypatch.setenv("LATE", "2.01")
    with pytest.raises(Outdated):
        fit(Weighted(keeper), PAIRS, "done")


@pytest.mark.parametrize("name", ["dynaflownet", "pix2pix"])
def test_another_thread_count_rounds_differently_and_still_resumes(name, tmp_path):
    pairs = sb.Pairs(*np.random.default_rng(0).random((2, 16, 32, 32), np.float32))
    samples, usual = (
        dict.fromkeys(("train", "val"), sb.Samples(pairs, CPU)),
        torch.get_num_threads(),
    )
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            torch.manual_seed(0)
            method = build(name, "smoke", sb.Geometry((32, 32), (32, 32)), train_steps=5)
            checkpoints = Checkpoints(tmp_path, cpu=f"{threads} threads")
            method.fit(sb.Training(method, samples, 0, Acceleration(CPU), checkpoints, Monitor()))
    finally:
        torch.set_num_threads(usual)
    assert len(list(tmp_path.glob("loop*"))) == 1


def test_a_value_logged_on_some_steps_makes_a_curve_with_fewer_points():
    class Sometimes(Weighted):
        def fit(self, training):
            counter = itertools.count(1)

            def step(batch):
                number = next(counter)
                return {"step": torch.tensor(number)} | ({} if number % 20 else {"rare": number})

            training.loop(step, 200, 4)

    history = fit(Sometimes(None), PAIRS, "checkpoints")
    assert history.losses["step"] == [number + 1.5 for number in range(0, 200, 2)]
    assert [value for value in history.losses["rare"] if value] == list(range(20, 201, 20))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(
    st.recursive(
        SCALARS,
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(st.integers() | st.text(), inner)
        ),
    )
)
def test_plain_data_come_back_equal(value):
    assert decode(encode(value, [], lambda _: False), {}) == value
