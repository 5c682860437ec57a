import numpy as np
import pytest
from scipy import special, stats

from scatterbench_datasets import mist
from scatterbench_datasets.camera import CAMERA
from scatterbench_datasets.mist_datasets import wander
from scatterbench_datasets.streams import FrameStreams


def streams(count, frames=1):
    return FrameStreams(0, "test", range(count), frames)


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def even_weather(depth, density=0.35 / 2):
    """With this density, the local optical depth is the frame's."""
    grid = np.ones((1, 1, 96, 96))
    return mist.Weather(np.full((1, 1, 1, 1), depth), density * grid, 0 * grid)


@pytest.fixture
def scene():
    return np.random.default_rng(0).random((1, 1, 64, 64))


@pytest.fixture(scope="module")
def weather():
    return mist.draw_weather(streams(400, frames=2))


@pytest.mark.parametrize("depth", [0.0, 0.5, 3.0])
def test_ballistic_light_follows_beer_lambert(scene, depth, monkeypatch):
    monkeypatch.setattr(mist, "speckle", lambda streams: 0)
    light = mist.transmit(scene, even_weather(depth), streams(1))
    np.testing.assert_allclose(light, scene * np.exp(-depth), atol=1e-12)


def test_a_dark_scene_shows_only_the_veil(scene, monkeypatch):
    monkeypatch.setattr(mist, "speckle", lambda streams: 1)
    light = mist.transmit(0 * scene, even_weather(2.0), streams(1))
    np.testing.assert_allclose(light, 0.28 * (1 - np.exp(-0.72)))


def test_refraction_moves_light_and_keeps_its_energy(scene):
    padded = np.pad(scene, [(0, 0), (0, 0), (16, 16), (16, 16)])
    refracted = mist.refract(padded, mist.draw_weather(streams(1)))
    assert refracted.sum() == pytest.approx(scene.sum(), rel=1e-12)
    assert np.abs(refracted - padded).max() > 0.01


@pytest.mark.parametrize("depth", [0.5, 3.0])
def test_the_halo_is_the_sum_over_orders_of_scattering(depth):
    wave = np.cos(2 * np.pi * np.arange(96) / 48) * np.ones((96, 1))
    orders = np.arange(1, 40)
    flat, ripple = (
        np.sum(stats.poisson.pmf(orders, depth) * forward**orders)
        for forward in (0.5, 0.5 / np.sqrt(1 + (2 * np.pi * 12 / 48) ** 2))
    )
    np.testing.assert_allclose(mist.halo(1 + wave, np.array(depth)), flat + ripple * wave)


def test_speckle_has_unit_mean_and_the_contrast_of_four_modes():
    speckle = mist.speckle(streams(40))
    assert speckle.mean() == pytest.approx(1, abs=0.01)
    assert speckle.std() == pytest.approx(1 / np.sqrt(4), abs=0.01)


@pytest.mark.parametrize("lag", [1, 2, 3])
def test_the_grain_is_the_pupils_airy_pattern(lag):
    speckle = mist.speckle(streams(40))
    x = 2 * np.pi * 0.3 * lag
    airy = (2 * special.j1(x) / x) ** 2
    assert correlation(speckle[..., lag:], speckle[..., :-lag]) == pytest.approx(airy, abs=0.01)
    assert correlation(speckle[:, :, lag:], speckle[:, :, :-lag]) == pytest.approx(airy, abs=0.01)


def test_speckle_is_new_in_every_frame():
    speckle = mist.speckle(streams(20, frames=2))
    assert abs(correlation(speckle[:, 0], speckle[:, 1])) < 0.02


@pytest.mark.parametrize("frame", [0, 1])
def test_any_frame_has_a_weibull_depth_and_independent_unit_fields(weather, frame):
    depth, density, phase = (values[:, frame] for values in weather)
    assert stats.kstest(depth.ravel(), stats.weibull_min(1.95, scale=2.46).cdf).pvalue > 0.01
    assert [density.var(), phase.var()] == pytest.approx([1, 1], abs=0.04)
    assert abs(correlation(density, phase)) < 0.03


def test_depth_has_a_correlation_time_of_five_frames(weather):
    normal = stats.norm.ppf(stats.weibull_min.cdf(weather.depth, 1.95, scale=2.46))
    assert correlation(normal[:, 0], normal[:, 1]) == pytest.approx(np.exp(-1 / 5), abs=0.04)


def test_patches_drift_with_the_wind_and_decorrelate_in_five_frames(monkeypatch):
    monkeypatch.setattr(mist, "WIND_PIXELS_A_FRAME", 10.0)
    spectra = np.fft.rfft2(mist.draw_weather(streams(100, frames=2)).density)
    overlap = np.fft.irfft2(spectra[:, 1] * spectra[:, 0].conj()).reshape(100, -1)
    energy = np.fft.irfft2(np.abs(spectra[:, 0]) ** 2)[:, 0, 0]
    moved = (np.array(np.divmod(overlap.argmax(1), 96)) + 48) % 96 - 48
    assert np.median(np.hypot(*moved)) == pytest.approx(10, abs=0.5)
    assert overlap.max(1).sum() / energy.sum() == pytest.approx(np.exp(-1 / 5), abs=0.03)


def test_a_wandering_object_moves_half_a_pixel_a_frame():
    steps = np.diff(wander(streams(100, frames=20)), axis=1)
    assert np.linalg.norm(steps, axis=-1).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("light", [0.0, 0.2, 0.7])
def test_the_cameras_variance_is_shot_read_and_rounding_noise(light):
    frames = CAMERA.expose(np.full((20, 1, 64, 64), light), streams(20))
    electrons, gain = 2000 * (light + 0.017), 255 / 2000
    assert frames.mean() == pytest.approx(gain * electrons, rel=0.005)
    assert frames.var() == pytest.approx(gain**2 * (electrons + 4**2) + 1 / 12, rel=0.02)


def test_the_camera_saturates():
    assert (CAMERA.expose(np.full((1, 1, 8, 8), 3.0), streams(1)) == 255).all()
