import numpy as np
import pytest
import torch
from torch import nn

import scatterbench as sb
from scatterbench.errors import Stopped
from scatterbench.progress import Monitor
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.samples import Clips
from support import CPU, build, fit

NUMBERED = np.arange(10, dtype=np.float32)[:, None, None] * np.ones((10, 2, 2), np.float32)
RANDOM = sb.Pairs(*np.random.default_rng(0).random((2, 16, 32, 32), np.float32))
GEOMETRY = sb.Geometry((32, 32), (32, 32))


class Recorder(sb.Method):
    def __init__(self, **options):
        super().__init__(GEOMETRY)
        self.options, self.seen = options, []

    def fit(self, training):
        def step(batch):
            self.seen += torch.stack(batch, 1)[:, :, 0, 0, 0].tolist()
            return {"mean": batch.speckle.mean()}

        training.loop(step, 5, 4, **self.options)


class TwoLoops(sb.Supervised):
    def fit(self, training):
        super().fit(training)
        with torch.no_grad():
            self.network.weight.add_(torch.randn(()))
        super().fit(training)


def stopping_after(calls):
    count = iter(range(1, 10**6))
    return Monitor(stopping=lambda: next(count) >= calls)


def test_each_epoch_shows_every_pair_once_in_a_new_order():
    method = Recorder()
    history = fit(method, sb.Pairs(NUMBERED, NUMBERED), "checkpoints")
    speckles, targets = np.array(method.seen).T
    assert sorted(speckles[:10]) == sorted(speckles[10:]) == list(range(10))
    assert list(speckles[:10]) != list(speckles[10:])
    assert list(speckles) == list(targets)
    assert history.losses["mean"] == pytest.approx(speckles.reshape(5, 4).mean(1))


def test_unpaired_targets_are_drawn_apart_from_the_speckle():
    method = Recorder(unpaired=True)
    fit(method, sb.Pairs(NUMBERED, NUMBERED), "checkpoints")
    assert sum(speckle == target for speckle, target in method.seen) < 8


def test_the_loop_matches_plain_pytorch():
    one = RANDOM.take([0])
    ours, theirs = nn.Conv2d(1, 1, 3, padding=1), nn.Conv2d(1, 1, 3, padding=1)
    theirs.load_state_dict(ours.state_dict())
    fit(sb.Supervised(GEOMETRY, ours, 20, 1, 0.01), one, "checkpoints")
    adam = torch.optim.Adam(theirs.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda step: sb.linear_decay(step / 20))
    for _ in range(20):
        adam.zero_grad()
        (theirs(torch.tensor(one.speckle)) - torch.tensor(one.target)).square().mean().backward()
        adam.step()
        schedule.step()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-6)


@pytest.mark.parametrize("name", ["dynaflownet", "pix2pix", "cyclegan", "bbdm", "two loops"])
def test_interrupted_training_ends_with_the_same_weights(name):
    def fresh():
        torch.manual_seed(0)
        if name == "two loops":
            return TwoLoops(GEOMETRY, nn.Conv2d(1, 1, 1), 6, 4, 0.1)
        # 16 steps of 4 fill CycleGAN's pools.
        return build(name, "smoke", GEOMETRY, train_steps=16 if name == "cyclegan" else 8)

    unbroken = fresh()
    expected = fit(unbroken, RANDOM, "unbroken")
    for steps in (2, 3, 1) if name != "cyclegan" else (2, 12):
        with pytest.raises(Stopped):
            fit(fresh(), RANDOM, "broken", stopping_after(steps))
    resumed = fresh()
    history = fit(resumed, RANDOM, "broken")
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert (history.steps, history.losses) == (expected.steps, expected.losses)


def test_a_truncated_checkpoint_starts_training_again(tmp_path):
    with pytest.raises(Stopped):
        fit(Recorder(), RANDOM, "checkpoints", stopping_after(3))
    [checkpoint] = (tmp_path / "checkpoints").iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:20])
    method = Recorder()
    fit(method, RANDOM, "checkpoints")
    assert len(method.seen) == 20


def test_a_network_with_complex_weights_trains_as_it_does_unaccelerated():
    class Filter(nn.Module):
        def __init__(self):
            super().__init__()
            self.response = nn.Parameter(torch.ones(32, 32, dtype=torch.complex64))

        def forward(self, frames):
            return torch.fft.ifft2(torch.fft.fft2(frames) * self.response).real

    methods = [sb.Supervised(GEOMETRY, Filter(), 5, 4, 0.01) for _ in range(2)]
    for method, enabled in zip(methods, (True, False), strict=True):
        fit(method, RANDOM, str(enabled), acceleration=Acceleration(CPU, enabled))
    assert methods[0].network.response.imag.any()
    torch.testing.assert_close(*(method.state_dict() for method in methods))


def test_clips_keep_their_frames_in_order():
    clips = Clips(sb.Pairs(NUMBERED, NUMBERED, {"sequence": [0] * 4 + [1] * 3 + [2] * 3}), CPU)
    assert clips.take(np.array([2, 0])).target[:, :, 0, 0, 0].tolist() == [[7, 8, 9], [0, 1, 2]]
