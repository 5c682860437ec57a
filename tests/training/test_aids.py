import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers.optimization import get_cosine_schedule_with_warmup
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import scatterbench as sb
from scatterbench.errors import Stopped
from scatterbench.progress import Monitor
from scatterbench.runs.executors.display import BarDisplay, LogDisplay
from scatterbench.training.aids.validating import ValidationPlan
from support import build, fit, run_toy

PAIRS = sb.Pairs(*np.random.default_rng(0).random((2, 16, 32, 32), np.float32))
BLACK = sb.Pairs(*np.zeros((2, 4, 32, 32), np.float32))
GEOMETRY = sb.Geometry((32, 32), (32, 32))
EVERY_AID = {"keep_best": True, "patience": 3, "ema": 0.5, "cosine": True, "warmup": 0.1}
SHARED = {"calls": 0, "random": random.Random(0)}


class Scripted(sb.Method):
    """After step i it gives a flat image of `levels[i]`, whose PSNR on black is −20·log₁₀ of it."""

    def __init__(self, levels=()):
        super().__init__(GEOMETRY)
        self.levels, self.level = levels, nn.Parameter(torch.tensor(1.0))
        self.taken = nn.Buffer(torch.tensor(0))

    def fit(self, training):
        def step(batch):
            self.level.data.fill_(self.levels[self.taken])
            self.taken += 1
            return {"level": self.level}

        training.loop(step, len(self.levels), 2)

    def forward(self, speckle):
        return self.level * torch.ones_like(speckle)


class Touchy(nn.Module):
    """Any call or construction that training did not make would change what it learns."""

    def __init__(self, dropout=nn.Dropout(0.2)):  # noqa: B008 (shared by all instances)
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), dropout)
        self.calls, self.gain = 0, SHARED["random"].random()

    def forward(self, speckle):
        self.calls += 1
        SHARED["calls"] += 1
        drawn = SHARED["random"].random() + random.random() + torch.rand(())
        return self.layers(speckle).sum(1, True) + 0.01 * (self.calls + SHARED["calls"] + drawn)


def supervised(steps=40, rate=0.5):
    layers = nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.Dropout(0.1), nn.Conv2d(2, 1, 1)
    return sb.Supervised(GEOMETRY, nn.Sequential(*layers), steps, 2, rate)


def seeded(make):
    torch.manual_seed(0)
    return make()


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def stopping_after(calls):
    count = itertools.count(1)
    return Monitor(stopping=lambda: next(count) >= calls)


def test_the_validation_curve_is_the_psnr_of_the_weights_at_each_point():
    levels = np.linspace(0.9, 0.1, 400).tolist()
    history = fit(Scripted(levels), BLACK, "checkpoints", twin=Scripted)
    assert history.validation_steps == [200, 400]
    assert history.validation_psnr == pytest.approx([-20 * np.log10(levels[199]), 20], abs=1e-3)


def test_validating_disturbs_nothing():
    def make():
        return sb.Supervised(GEOMETRY, Touchy(), 12, 2, 0.01)

    methods = []
    for twin in (None, make):
        SHARED.update(calls=0, random=random.Random(0))
        methods.append(seeded(make))
        history = fit(methods[-1], PAIRS, f"checkpoints{len(methods)}", twin=twin)
    assert history.validation_steps == [6, 12]
    assert None not in history.validation_psnr
    assert_same_weights(*methods)


@pytest.mark.parametrize("name", ["bbdm", "glimpse-stream"])
def test_samplers_and_streams_are_validated_and_learn_the_same(name):
    def make():
        return build(name, "smoke", GEOMETRY, train_steps=8)

    clips = replace(PAIRS, labels={"sequence": np.arange(16) // 4})
    plain, watched = seeded(make), seeded(make)
    fit(plain, PAIRS, "plain", clips=clips)
    history = fit(watched, PAIRS, "watched", clips=clips, twin=make)
    assert history.validation_steps[-1] == history.steps
    assert None not in history.validation_psnr
    assert_same_weights(plain, watched)


def test_glimpse_stream_is_validated_when_its_dense_path_wins(monkeypatch):
    errors = iter([1.0, 0.0])
    monkeypatch.setattr("scatterbench_glimpse.estimator._validation_error", lambda *_: next(errors))

    def make():
        return build("glimpse-stream", "smoke", GEOMETRY, train_steps=5)

    history = fit(method := make(), PAIRS, "checkpoints", twin=make, keep_best=True)
    assert (list(method.reader.paths), history.best_step) == (["dense"], 5)


def test_a_method_that_cannot_predict_yet_or_shares_its_network_just_trains():
    class Late(Scripted):
        def forward(self, speckle):
            return self.set_after_the_loop * speckle

    assert fit(Late([0.5] * 5), BLACK, "late", twin=Late).validation_steps == []
    method = supervised(5)
    history = fit(method, PAIRS, "shared", twin=lambda: method, ema=0.5)
    assert (history.steps, history.validation_steps) == (5, [])


@given(st.integers(1000, 10**6), st.integers(1, 64), st.integers(1, 200))
def test_a_curve_costs_little_or_else_two_frames(steps, batch, cost):
    plan = ValidationPlan.of(steps, batch, cost, deciding=False)
    passes = len(plan.steps) * plan.frames * cost
    assert max(plan.steps) == steps
    assert passes <= max(0.015 * 3 * steps * batch, 2 * max(cost, 16))


def test_the_best_weights_are_kept_and_patience_counts_worse_scores_in_a_row():
    levels = [0.9, 0.9, 0.5, 0.6, 0.7, 0.1, 0.2, 0.3, 0.4, *[0.01] * 11]
    method = Scripted(levels)
    history = fit(method, BLACK, "checkpoints", twin=Scripted, keep_best=True, patience=3)
    assert (history.steps, history.best_step, history.loss_steps[-1]) == (9, 6, 9)
    assert method.level.item() == pytest.approx(0.1)


def test_a_score_that_does_not_move_neither_stops_a_loop_nor_undoes_it():
    method = Scripted([0.5] * 20)
    fit(method, BLACK, "checkpoints", twin=Scripted, keep_best=True, patience=1)
    assert method.taken == 20


def test_the_average_is_validated_and_adopted():
    levels, mean = np.random.default_rng(0).random(60).tolist(), 1.0
    for done, level in enumerate(levels, 1):
        decay = min(0.8, done / (done + 9))
        mean = decay * mean + (1 - decay) * level
    method = Scripted(levels)
    history = fit(method, BLACK, "checkpoints", twin=Scripted, ema=0.8)
    assert (method.level.item(), method.taken) == (pytest.approx(mean), 60)
    assert history.validation_psnr[-1] == pytest.approx(-20 * np.log10(mean), abs=1e-3)


@pytest.mark.parametrize(("beta2", "betas"), [(0, (0.9, 0.999)), (0.8, (0.9, 0.8))])
def test_cosine_with_warm_up_matches_diffusers_and_adam(beta2, betas):
    one = PAIRS.take([0])
    ours, theirs = (seeded(lambda: nn.Conv2d(1, 1, 3, padding=1)) for _ in range(2))
    aids = {"cosine": True, "warmup": 0.2, "beta2": beta2}
    fit(sb.Supervised(GEOMETRY, ours, 20, 1, 0.01), one, "checkpoints", **aids)
    adam = torch.optim.Adam(theirs.parameters(), 0.01, betas)
    schedule = get_cosine_schedule_with_warmup(adam, 4, 20)
    for _ in range(20):
        adam.zero_grad()
        (theirs(torch.tensor(one.speckle)) - torch.tensor(one.target)).square().mean().backward()
        adam.step()
        schedule.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("aids", [EVERY_AID, {"ema": 0.9}, {"patience": 1}])
def test_the_aids_survive_interruptions_and_a_finished_loop_is_skipped(aids):
    def train(folder, monitor=None):
        method, calls = seeded(supervised), []
        method.network.register_forward_hook(lambda *_: calls.append(1))
        history = fit(method, PAIRS, folder, monitor, twin=supervised, **aids)
        return method, history, len(calls)

    whole, expected, _ = train("whole")
    assert (expected.steps < 40) == ("patience" in aids)
    with pytest.raises(Stopped):
        train("parts", stopping_after(2))
    for _ in range(40):
        try:
            resumed, history, _ = train("parts", stopping_after(3))
            break
        except Stopped:
            continue
    checked, _, steps_taken = train("whole")
    assert steps_taken == 3
    assert_same_weights(whole, resumed)
    assert_same_weights(whole, checked)
    for field in ("steps", "losses", "validation_steps", "validation_psnr", "best_step"):
        assert getattr(history, field) == getattr(expected, field)


def test_the_figures_reach_the_log_and_the_bar(capsys):
    log, bars = LogDisplay(), BarDisplay()
    for display in (log, bars):
        fit(Scripted([0.1] * 5), BLACK, str(id(display)), display.monitor("a"), twin=Scripted)
    log.progress("a", "checking", 0, 0)
    bars.close()
    assert "a: training left off at level 0.1, validation 20.00 dB\n" in capsys.readouterr().err
    assert bars._bars.tasks[0].fields["status"] == "level 0.1, validation 20.00 dB"


def test_a_row_names_its_aids_and_stores_the_score_of_the_weights_that_it_kept(toy):
    methods = [
        "methods.py:Net[keep_best=false|true,learning_rate=0.5,ema=0]",
        "methods.py:Noisy[keep_best=true]",
    ]
    plain, best, refused = run_toy(methods, "toy.val")
    assert plain.method == "methods.Net[learning_rate=0.5]"
    assert best.method == "methods.Net[keep_best=true,learning_rate=0.5]"
    assert plain.result.method.options == best.result.method.options
    assert (plain.result.method.aids, best.result.method.aids) == ({}, {"keep_best": True})
    for run, pick in ((plain, lambda curve: curve[-1]), (best, max)):
        scored = run.result.sets["val"].summary["psnr"].mean
        assert scored == pytest.approx(pick(run.result.training.validation_psnr), abs=0.01)
    assert "no `training.loop` validates" in refused.result.error


@pytest.mark.parametrize("method", ["ridge[keep_best=true]", "unet[ema=2]", "unet[patience=-1]"])
def test_an_aid_that_cannot_apply_is_refused(method):
    with pytest.raises(sb.InputError, match=r"ridge takes none|must be at"):
        run_toy(method, "fidelity")
