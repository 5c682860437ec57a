import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import optimize, signal

import scatterbench as sb
from scatterbench_deconvolution.tuning import REACH, climb
from support import CPU, ROOT, build, fit

NAMES = ("wiener", "admm", "admm-unet")


def setting(frame=(9, 8), target=(4, 5), psf=(7, 6), count=1, frames=2, noise=0.05, **camera):
    """A geometry, blocky objects, and their frames through each point spread function in turn."""
    rng = np.random.default_rng(0)
    calibration = sb.Calibration(psfs=rng.random((count, *psf)) ** 4, **camera)
    geometry = sb.Geometry.of(frame, target, calibration)
    blocks = rng.uniform(-0.4, 0.8, (frames, 1, *target)).clip(0)[..., ::2, ::2]
    objects = blocks.repeat(2, 2).repeat(2, 3)[..., : target[0], : target[1]]
    objects = torch.tensor(objects, dtype=torch.float32)
    speckle = geometry.medium(objects)[range(frames), np.arange(frames) % count][:, None]
    speckle += torch.tensor(calibration.gain * noise * rng.standard_normal(speckle.shape))
    return geometry, speckle, objects


def dense(geometry, speckle):
    """The cropped convolution as a matrix, and the first frame, both over the PSF's norm."""
    medium, (height, width) = geometry.medium, geometry.speckle
    psf, (top, left) = medium.calibration.psfs[0].astype(float), medium.offset
    pixels = np.eye(np.prod(geometry.target)).reshape(-1, *geometry.target)
    full = np.array([signal.convolve2d(pixel, psf) for pixel in pixels])
    matrix = full[:, top : top + height, left : left + width].reshape(len(pixels), -1).T
    light = medium.light_in(speckle)[0].double().numpy().ravel()
    return matrix / np.linalg.norm(psf), light / np.linalg.norm(psf)


def differences(shape, border):
    pixels = np.eye(np.prod(shape)).reshape(-1, *shape)
    pixels = np.pad(pixels, ((0, 0), (border, border), (border, border)))
    return np.hstack([np.diff(pixels, axis=axis).reshape(len(pixels), -1) for axis in (1, 2)]).T


def psnr(images, objects):
    return -10 * (images - objects).square().mean((1, 2, 3)).log10()


CAMERAS = [{}, {"offset": (0, 2), "gain": 0.01, "pedestal": 0.1}]


@pytest.mark.parametrize("camera", CAMERAS)
def test_wiener_is_the_posterior_mean(camera):
    geometry, speckle, _ = setting(**camera)
    method = build("wiener", "quick", geometry)
    method.penalties.copy_(torch.tensor([0.03, 0.2]))
    matrix, light = dense(geometry, speckle)
    rough = differences(geometry.target, border=1)
    precision = matrix.T @ matrix + 0.03 * np.eye(20) + 0.2 * rough.T @ rough
    expected = np.linalg.solve(precision, matrix.T @ light).clip(0, 1)
    assert method(speckle)[0].ravel().numpy() == pytest.approx(expected, abs=1e-4)


def test_without_a_crop_the_filter_alone_inverts_the_blur():
    geometry, speckle, objects = setting(frame=(10, 10), noise=0)
    method = build("wiener", "quick", geometry, iterations=0)
    method.penalties.fill_(1e-9)
    assert torch.allclose(method(speckle), objects, atol=1e-4)


@pytest.mark.parametrize("camera", CAMERAS)
def test_admm_finds_the_minimum_that_a_general_solver_does(camera):
    geometry, speckle, _ = setting(noise=0.2, **camera)
    speckle -= 0.3 * geometry.medium.calibration.gain
    method, tau = build("admm", "quick", geometry, iterations=600), 0.02
    method.penalties.copy_(torch.tensor([tau, 0.5, 0.3, 0.7]))
    matrix, light = dense(geometry, speckle)
    rough = differences(geometry.target, border=0)
    # A quadratic programme in the pixels and a bound on each difference's size.
    slack = np.eye(len(rough))
    found = optimize.minimize(
        lambda v: np.square(matrix @ v[:20] - light).sum() / 2 + tau * v[20:].sum(),
        np.zeros(20 + len(rough)),
        jac=lambda v: np.r_[matrix.T @ (matrix @ v[:20] - light), np.full(len(rough), tau)],
        method="SLSQP",
        bounds=optimize.Bounds(0),
        constraints=optimize.LinearConstraint(np.block([[rough, slack], [-rough, slack]]), 0),
        tol=1e-13,
    ).x[:20]
    assert (found < 1e-9).any() and (abs(rough @ found) < 1e-9).any(), "both priors must bite"
    assert method(speckle)[0].ravel().numpy() == pytest.approx(found.clip(0, 1), abs=1e-3)


@pytest.mark.parametrize("name", ["wiener", "admm"])
def test_each_frame_is_inverted_with_the_psf_that_made_it(name):
    geometry, speckle, objects = setting((24, 24), (6, 6), (29, 29), count=3, frames=6)
    images = build(name, "quick", geometry)(speckle)
    for number, psf in enumerate(geometry.medium.calibration.psfs):
        told = sb.Geometry.of(speckle.shape, objects.shape, sb.Calibration(psfs=psf[None]))
        expected = build(name, "quick", told)(speckle[number::3])
        assert psnr(images[number::3], expected).min() > 35


@pytest.mark.parametrize("name", ["wiener", "admm"])
def test_fit_suits_the_settings_to_the_camera_at_any_gain(name):
    def fitted(**camera):
        geometry, speckle, objects = setting((16, 16), (8, 8), (15, 15), frames=4, **camera)
        method = build(name, "quick", geometry, iterations=10)
        before = psnr(method(speckle), objects).mean()
        val = sb.Samples(sb.Pairs(speckle[:, 0].numpy(), objects[:, 0].numpy()), CPU)
        method.fit(SimpleNamespace(val=val))
        return float(before), float(psnr(method(speckle), objects).mean())

    before, after = fitted()
    assert after > before + 5
    assert fitted(gain=1e-4) == pytest.approx((before, after), abs=0.05)


def test_the_search_finds_a_far_peak_and_ends_where_there_is_none():
    assert climb(lambda at: -((at[0] - 11) ** 2) - (at[1] + 4) ** 2, 2) == (11, -4)
    assert climb(sum, 2) == (REACH, REACH)
    assert climb(lambda at: float("nan"), 2) == (0, 0)


def test_admm_unet_learns_every_step_and_the_network(tmp_path):
    geometry, speckle, objects = setting(frames=8, noise=0.3)
    torch.manual_seed(0)
    method = build("admm-unet", "smoke", geometry, train_steps=30)
    untrained = method(speckle)
    fit(method, sb.Pairs(speckle[:, 0].numpy(), objects[:, 0].numpy()), tmp_path)
    assert psnr(method(speckle), objects).mean() > psnr(untrained, objects).mean()
    assert method.log_factors[:, 1:].all() and method.unet.head.weight.any()


@pytest.mark.parametrize("name", NAMES)
def test_a_dark_frame_gives_a_dark_image(name):
    geometry, speckle, _ = setting()
    assert not build(name, "quick", geometry)(torch.zeros_like(speckle)).any()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("calibration", [None, sb.Calibration(matrices=np.ones((1, 4, 4)))])
def test_they_need_a_point_spread_function(name, calibration):
    with pytest.raises(sb.NotApplicable, match="point spread function"):
        build(name, "smoke", sb.Geometry.of((2, 2), (2, 2), calibration))


@pytest.mark.parametrize("name", ["wiener", "admm"])
def test_the_real_hand_is_an_object_that_explains_its_frame(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "hand.npy")])
    runpy.run_path(str(ROOT / "examples/real_hand.py"))
    frame = torch.from_numpy(np.load(tmp_path / "hand.npy"))[None, None]
    pairs = sb.load_dataset("lensless", "train", preset="smoke")
    geometry = sb.Geometry.of(frame.shape, pairs.target.shape, pairs.calibration)
    image = build(name, "quick", geometry)(frame)
    assert (geometry.medium(image) - frame).norm() < 0.1 * frame.norm()
    assert image[..., 18:32, 38:52].mean() > 0.4 and image[..., :25].mean() < 0.03
