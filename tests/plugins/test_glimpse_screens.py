from functools import cache, partial
from itertools import count

import numpy as np
import pytest
import torch
from scipy import ndimage

import scatterbench as sb
from scatterbench.errors import Stopped
from scatterbench.progress import Monitor
from scatterbench.training.replay.checkpoints import OPENING_STEPS
from scatterbench_frames.reduction import over_mean
from scatterbench_glimpse import screen_fit
from scatterbench_glimpse.bending import bent
from scatterbench_glimpse.computed_pairs import ComputedPairs
from scatterbench_glimpse.dense_inputs import SmoothedLogSpectrum
from scatterbench_glimpse.screen_fit import find_placement, fit_media
from support import CPU, build, fit

FRAME, TARGET = (28, 32), (12, 14)
# Cycles a camera pixel for each pixel of the object, across and down: mirrored, and turned by 20°.
TO_FREQUENCY = 0.05 * np.array([[-0.9397, 0.3420], [0.3420, 0.9397]])
PLACEMENT = np.linalg.inv(TO_FREQUENCY) / np.array(TARGET)[::-1, None]
FINE = 4


@pytest.fixture(autouse=True)
def short_fit(monkeypatch):
    monkeypatch.setattr(screen_fit, "STEPS", 250)


def spots(count, seed):
    noise = np.random.default_rng(seed).normal(size=(count, *TARGET))
    smooth = ndimage.gaussian_filter(noise, (0, 1, 1))
    shapes = (smooth / smooth.std() - 0.3).clip(0, 1)
    return np.pad(shapes[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1))).astype("f")


def matrix(seed, shift=(0, 0)):
    """Object pixels × camera pixels, as a direct sum of plane waves from points of random phase."""
    height, width = TARGET
    points = (np.indices((FINE * height, FINE * width)).reshape(2, -1) + 0.5) / FINE - 0.5
    basis = np.eye(height * width).reshape(-1, *TARGET)
    lit = np.stack([ndimage.map_coordinates(pixel, points, order=1) for pixel in basis])
    frequencies = TO_FREQUENCY @ points[::-1]
    camera = (np.indices(FRAME).reshape(2, -1) + np.array(shift)[:, None])[::-1]
    phases = np.random.default_rng(seed).random((points.shape[1], 1))
    return lit @ np.exp(2j * np.pi * (frequencies.T @ camera + phases))


def through(transmission, targets):
    frames = abs(targets.reshape(len(targets), -1) @ transmission) ** 2
    return (frames / frames.max()).reshape(-1, *FRAME).astype("f")


def tensor(frames):
    return torch.from_numpy(frames)[:, None]


def correlation(first, second):
    """Of what differs from frame to frame."""
    return np.corrcoef(*((x - x.mean(0)).flatten() for x in map(over_mean, (first, second))))[0, 1]


def media_of(speckle, targets, **labels):
    return fit_media(sb.Samples(sb.Pairs(speckle, targets, labels), CPU), targets.shape[1:])


@cache
def two_media():
    targets = spots(100, 0)
    speckle = np.concatenate([through(matrix(seed), targets) for seed in (1, 2)])
    return media_of(speckle, np.tile(targets, (2, 1, 1)), condition=np.repeat(["a", "b"], 100))


def test_each_fitted_screen_is_its_own_mediums_matrix_on_new_objects():
    new = spots(50, 3)
    first, second = (tensor(through(matrix(seed), new)) for seed in (1, 2))
    for (screen, _), own, other in zip(two_media(), (first, second), (second, first), strict=True):
        assert correlation(screen(tensor(new)), own) > 0.9
        assert abs(correlation(screen(tensor(new)), other)) < 0.1
        # Half a turn cannot be seen.
        assert min(abs(sign * screen.placement.numpy() - PLACEMENT).max() for sign in (1, -1)) < 0.1


def test_the_fit_follows_a_camera_that_moved_half_way_through():
    targets = spots(120, 0)
    halves = map(through, (matrix(1, (-0.5, 0)), matrix(1, (0.5, 0))), np.split(targets, 2))
    ((screen, _),) = media_of(np.concatenate([*halves]), targets)
    assert screen.wander.tolist() == pytest.approx([0.5, 0], abs=0.12)


def test_computed_pairs_are_what_the_media_would_give():
    torch.manual_seed(0)
    spectrum = SmoothedLogSpectrum(FRAME)
    frames, spectra, targets = ComputedPairs(two_media(), spectrum, torch.clone).like(
        tensor(spots(200, 3))
    )
    targets = targets[:, 0].numpy()
    for seed, ours, shown in zip((1, 2), frames.chunk(2), np.split(targets, 2), strict=True):
        assert correlation(ours, tensor(through(matrix(seed), shown))) > 0.85
    # They are as like a strange medium's spectra as another strange medium's are.
    one, another = (spectrum(tensor(through(matrix(seed), targets))) for seed in (4, 5))
    assert 0.85 < (spectra - one).std() / (another - one).std() < 1.15
    assert (spectra - one).std() < (spectra - one.roll(1, 0)).std()


@pytest.mark.parametrize("name", ["diffuser", "fiber", "mist-digits"])
def test_no_screen_is_tried_on_other_kinds_of_medium(name):
    pairs = sb.load_dataset(name, "train", preset="smoke")
    speckle, target = (tensor(sb.as_float(frames)) for frames in (pairs.speckle, pairs.target))
    target = torch.nn.functional.adaptive_avg_pool2d(target, min(32, target.shape[-1]))
    assert find_placement(speckle, target)[1] < screen_fit.LEAST_MATCH


def test_a_diffuser_that_changes_between_frames_looks_right_but_is_refused():
    targets = spots(100, 0)
    parts = map(through, map(matrix, range(10)), np.split(targets, 10))
    speckle = np.concatenate([*parts])
    assert find_placement(tensor(speckle), tensor(targets))[1] > screen_fit.LEAST_MATCH
    assert media_of(speckle, targets) == []


@pytest.mark.parametrize("blank", ["speckle", "target"])
def test_blank_pairs_fit_nothing(blank):
    targets = spots(60, 0)
    speckle = through(matrix(1), targets)
    assert media_of(speckle * (blank != "speckle"), targets * (blank != "target")) == []


def test_a_centred_bend_keeps_the_centre_of_mass():
    torch.manual_seed(0)
    spot = torch.zeros(100, 1, 28, 28)
    spot[..., 8:16, 12:20] = 1
    strays = [
        np.std([ndimage.center_of_mass(one[0].numpy()) for one in bent(spot, centred)], 0).max()
        for centred in (False, True)
    ]
    assert strays[1] < strays[0] / 4


def trained(folder, monitor=None, **options):
    torch.manual_seed(0)
    targets = spots(80, 0)
    method = build("glimpse", "smoke", sb.Geometry(FRAME, TARGET), path="dense", **options)
    fit(method, sb.Pairs(through(matrix(1), targets), targets), folder, monitor)
    return method.eval()


def test_with_few_pairs_computed_frames_improve_new_images(monkeypatch):
    options = {"train_steps": 200, "hidden": 64, "learning_rate": 1e-2, "batch_size": 16}
    new, errors = spots(100, 3), []
    for most in (screen_fit.MOST_MEDIA, 0):
        monkeypatch.setattr(screen_fit, "MOST_MEDIA", most)
        images = trained(f"run{most}", **options)(tensor(through(matrix(1), new))).detach()
        errors.append(float((images - tensor(new)).square().mean()))
    assert errors[0] < 0.85 * errors[1]


def test_training_on_computed_frames_resumes_exactly():
    train, asked = partial(trained, train_steps=OPENING_STEPS + 3), count(1)
    with pytest.raises(Stopped):
        train("broken", Monitor(stopping=lambda: next(asked) == 2))
    resumed, unbroken = (train(name).state_dict() for name in ("broken", "unbroken"))
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)
