from functools import partial
from itertools import count

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal
from skimage.metrics import peak_signal_noise_ratio

import scatterbench as sb
from scatterbench.errors import Stopped
from scatterbench.progress import Monitor
from scatterbench.training.replay.checkpoints import OPENING_STEPS
from scatterbench_glimpse.dense_inputs import AmplitudeViews, SmoothedLogSpectrum, stationarity
from scatterbench_glimpse.dense_path import LEAST_STATIONARITY
from scatterbench_glimpse.loss import log_errors
from scatterbench_glimpse.memory import KalmanMemory, state_shape
from scatterbench_glimpse.moves import moved
from scatterbench_glimpse.muon import DECAY, MOMENTUM, Muon
from scatterbench_glimpse.synthetic_spectra import SpectrumSynthesiser
from scatterbench_glimpse.tracking import ShiftTracker
from support import build, fit

SIDE = 16
SMALL = sb.Geometry((SIDE, SIDE), (SIDE, SIDE))


def blobs(count, seed, side=SIDE):
    noise = np.random.default_rng(seed).normal(size=(count, side, side))
    smooth = ndimage.gaussian_filter(noise, (0, 2.5, 2.5), mode="wrap")
    return (0.5 + smooth / smooth.std() / 6).clip(0, 1).astype("f")


def noisy(targets, seed, spread=0.2):
    noise = spread * np.random.default_rng(seed).normal(size=targets.shape)
    return (targets + noise).clip(0, 1).astype("f")


def scrambled(targets, seed):
    order = np.random.default_rng(0).permutation(SIDE**2)
    return noisy(targets, seed).reshape(len(targets), -1)[:, order].reshape(targets.shape)


def images(frames):
    return torch.from_numpy(frames).unsqueeze(-3)


def error(ours, target):
    return float((ours - images(target)).square().mean())


@pytest.mark.parametrize(("medium", "path"), [(noisy, "local"), (scrambled, "dense")])
def test_it_finds_the_path_that_suits_the_medium_and_a_fresh_instance_follows(medium, path):
    torch.manual_seed(0)
    options = {"train_steps": 160, "width": 8, "hidden": 32, "learning_rate": 1e-2, "batch_size": 8}
    method, fresh = (build("glimpse", "smoke", SMALL, **options) for _ in range(2))
    train, new = blobs(2000, 1), blobs(50, 2)
    fit(method, sb.Pairs(medium(train, 3), train), "run")
    fresh.load_state_dict(method.state_dict())
    assert list(fresh.reader.paths) == [path]
    with torch.no_grad():
        assert error(fresh.eval()(images(medium(new, 4))), new) < 0.7 * new.var()


@pytest.mark.parametrize("name", ["glimpse", "glimpse-stream"])
@pytest.mark.parametrize("path", ["local", "dense"])
def test_both_paths_conform(name, path):
    sb.assert_conforms(f"{name}[path={path}]")


def clips_of(targets, frames, seed):
    shown = targets.repeat(frames, 0)
    sequence, frame = np.divmod(np.arange(len(shown)), frames)
    return sb.Pairs(noisy(shown, seed, 0.3), shown, {"sequence": sequence, "frame": frame})


def trained_stream(folder, monitor=None, **options):
    torch.manual_seed(0)
    method, clips = (
        build("glimpse-stream", "smoke", SMALL, **options),
        clips_of(blobs(200, 1), 4, 2),
    )
    fit(method, clips, folder, monitor, clips=clips)
    return method


@pytest.mark.parametrize("loop", range(4))
def test_training_resumes_exactly_from_either_trial_the_main_run_or_the_clips(loop, monkeypatch):
    # A loop first asks whether to stop after its opening steps. Each of these asks three times.
    steps = OPENING_STEPS + 3
    train = partial(trained_stream, train_steps=3 * steps, clip_steps=steps)
    monkeypatch.setattr("scatterbench_glimpse.estimator.RACE_SHARE", 1)
    monkeypatch.setattr("scatterbench_glimpse.estimator.RACE_STEPS", steps)
    asked, stop_at = count(1), 3 * loop + 2
    with pytest.raises(Stopped):
        train("broken", Monitor(stopping=lambda: next(asked) == stop_at))
    resumed, unbroken = (train(name).state_dict() for name in ("broken", "unbroken"))
    assert resumed.keys() == unbroken.keys()
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)


def test_the_stream_starts_as_glimpse_gains_from_the_past_and_lets_go_at_a_cut():
    method = trained_stream("run", train_steps=80, path="local", width=8, clip_steps=40)
    first, second = blobs(20, 3), blobs(20, 4)
    state, errors, alone = torch.zeros(20, *method.state_shape), [], []
    with torch.no_grad():
        for moment, shown in enumerate([first] * 60 + [second] * 20):
            frame = images(noisy(shown, 10 + moment, 0.3))
            image, state = method(frame, state)
            errors.append(error(image, shown))
            alone.append(error(method.reader(frame)[0], shown))
    assert errors[0] == alone[0]
    assert max(errors[5:60]) < 0.85 * np.mean(alone)
    assert errors[-1] < np.mean(alone)


def test_without_clips_the_stream_is_glimpse():
    pairs, made = clips_of(blobs(8, 1), 2, 2), []
    for name in ("glimpse", "glimpse-stream"):
        torch.manual_seed(0)
        made.append(build(name, "smoke", SMALL))
        fit(made[-1], pairs, name)
    frames = images(pairs.speckle[:3])
    streamed, _ = made[1](frames, torch.ones(3, *made[1].state_shape))
    assert torch.equal(streamed, made[0](frames))


def test_the_memory_keeps_its_past_in_float32_when_its_layers_run_in_16_bits():
    memory, image = KalmanMemory((14, 15), 3, 4), torch.rand(1, 1, 14, 15)
    features, state = torch.rand(1, 3, 1, 1), torch.zeros(1, *state_shape((14, 15)))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        for _ in range(5):
            output, state = memory(image, features, state)
    assert torch.allclose(output, image, atol=1e-5)


@pytest.mark.parametrize("shape", [(12, 30), (12, 5, 3, 2)])
def test_muon_follows_torchs_own(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.flatten(1).clone())
    muon = Muon([ours])
    reference = torch.optim.Muon([theirs], lr=0.1, weight_decay=DECAY, momentum=MOMENTUM)
    for gradient in torch.randn(5, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.flatten(1)
        muon(torch.tensor(0.1))
        reference.step()
    # torch's works in bfloat16.
    assert (ours.flatten(1) - theirs).norm() < 0.03 * (ours - start).norm()


def test_the_loss_is_psnr_of_the_clipped_image():
    target = blobs(1, 0).round()
    image = noisy(target, 1) + (target - 0.5) / 2
    expected = peak_signal_noise_ratio(target, image.clip(0, 1), data_range=1)
    ours = -10 * float(log_errors(images(image), images(target))) / np.log(10)
    assert ours == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("shape", "symmetries"), [((5, 5), 8), ((4, 6), 4)])
def test_moves_are_the_symmetries_of_the_frame_and_keep_pairs_together(shape, symmetries):
    torch.manual_seed(0)
    image = torch.randperm(shape[0] * shape[1]).view(shape).float()
    pairs = torch.stack([image, -image]).expand(200, -1, -1, -1).contiguous()
    turned = moved(pairs, 0, turning=1)
    assert torch.equal(turned[:, 0], -turned[:, 1])
    turns = [side.rot90(k) for side in (image, image.flip(0)) for k in range(4)]
    expected = {str(turn.tolist()) for turn in turns if turn.shape == shape}
    assert {str(one.tolist()) for one in turned[:, 0]} == expected
    assert len(expected) == symmetries
    rolls = {str(image.roll((y, x), (0, 1)).tolist()) for y in (-1, 0, 1) for x in (-1, 0, 1)}
    assert {str(one.tolist()) for one in moved(pairs, 1, turning=0)[:, 0]} == rolls


@given(st.floats(-0.9, 0.9), st.floats(-0.9, 0.9))
def test_the_tracker_measures_and_makes_a_shift_of_a_gaussian(down, across):
    y, x = torch.meshgrid(torch.arange(28.0), torch.arange(36.0), indexing="ij")

    def spot(down, across):
        y_, x_ = y + down - 14, x + across - 18
        return torch.exp(-(y_**2 + x_**2 + y_ * x_ / 2) / 20)[None, None]

    tracker, offset = ShiftTracker(28, 36), torch.tensor([[down, across]])
    assert torch.allclose(tracker.move(spot(0, 0), offset), spot(down, across), atol=2e-3)
    assert torch.allclose(tracker.offset(spot(0, 0), spot(down, across)), offset, atol=0.08)


def test_the_spectrum_peaks_at_a_gratings_frequency_whatever_the_exposure():
    y, x = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")
    grating = 1 + torch.cos(2 * torch.pi * (21 * y + 42 * x) / 128)[None, None]
    spectrum = SmoothedLogSpectrum((64, 64))
    assert divmod(int(spectrum(grating).argmax()), 16) == (21 // 4, 42 // 4)
    assert torch.allclose(spectrum(grating / 7), spectrum(grating), atol=0.01)


def test_a_thin_diffusers_frames_are_stationary_and_a_fibres_are_not():
    diffused, guided = (
        images(sb.as_float(sb.load_dataset(name, "train", preset="smoke").speckle))
        for name in ("diffuser", "fiber")
    )
    assert abs(stationarity(guided)) < LEAST_STATIONARITY < stationarity(diffused)
    assert stationarity(diffused[..., :40, :]) > LEAST_STATIONARITY


def test_through_a_strange_fibre_it_falls_back_to_about_the_mean_image():
    def through(seed, targets):
        real, imaginary = np.random.default_rng(seed).normal(size=(2, SIDE**2, SIDE**2))
        field = (targets.reshape(len(targets), -1) - 0.3) @ (real + 1j * imaginary)
        return (abs(field) ** 2 / 200).reshape(targets.shape).astype("f")

    torch.manual_seed(0)
    options = {"train_steps": 250, "hidden": 48, "learning_rate": 1e-2, "batch_size": 16}
    method, train, new = (
        build("glimpse", "smoke", SMALL, path="dense", **options),
        blobs(3000, 1),
        blobs(200, 2),
    )
    fit(method, sb.Pairs(through(0, train), train), "run")
    with torch.no_grad():
        known, strange = (error(method(images(through(seed, new))), new) for seed in (0, 1))
    assert known < 0.8 * new.var()
    assert strange < 1.15 * new.var()


def test_a_large_frame_gives_its_middle_and_a_small_copy():
    frame = torch.rand(1, 1, 128, 192)
    middle, small = AmplitudeViews((128, 192))(frame)[0].square()
    for ours, theirs in (
        (middle, frame[0, 0, 32:96, 64:128]),
        (small, frame.view(64, 2, 64, 3).mean((1, 3))),
    ):
        assert torch.allclose(ours, theirs / theirs.mean(), atol=1e-4)


def test_imagination_predicts_a_spectrum_that_is_linear_in_the_autocorrelation():
    rng = np.random.default_rng(0)
    targets = (rng.random((400, 4, 4)) < 0.4).astype("f")
    lags = np.stack([signal.correlate(one, one).ravel() for one in targets])
    spectra = lags / np.linalg.norm(lags, axis=1, keepdims=True) @ rng.normal(size=(49, 6))
    spectra = torch.tensor(spectra - spectra[:300].mean(0)).float()
    synthesiser = SpectrumSynthesiser(images(targets[:300]), spectra[:300])
    missed = synthesiser.expected(images(targets[300:])) - spectra[300:]
    assert missed.std() < 0.25 * spectra.std()
    # Each pair's own miss is as large as a new pair's.
    assert float(synthesiser.residuals.std()) == pytest.approx(float(missed.std()), rel=0.3)
