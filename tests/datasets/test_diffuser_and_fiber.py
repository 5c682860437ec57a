import numpy as np
import pytest
from scipy import signal, special, stats

from scatterbench_datasets import diffuser, fiber, objects


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.fixture(scope="module")
def scenes():
    return diffuser.DISPLAY.show(objects.mnist().images[:8]) / 255


def test_a_diffuser_convolves_without_wrapping_round(scenes):
    spread = diffuser.point_spread(0, 0)
    expected = signal.convolve2d(spread, scenes[0], mode="valid")[1:, 1:] * 2 / 16**2
    np.testing.assert_allclose(diffuser.transmit(scenes[0], spread), expected)


def test_a_point_spread_is_fully_developed_speckle():
    spreads = np.stack([diffuser.point_spread(0, number) for number in range(10)])
    assert spreads.mean() == pytest.approx(1)
    assert spreads.std() == pytest.approx(1, abs=0.03)


def test_different_diffusers_are_uncorrelated():
    spreads = [diffuser.point_spread(0, number).ravel() for number in range(24)]
    assert np.abs(np.corrcoef(spreads) - np.eye(24)).max() < 0.1


def test_the_images_autocorrelation_approaches_the_objects_blurred_by_the_grain():
    scene = (np.random.default_rng(0).random((16, 16)) < 0.02).astype(float)
    images = [diffuser.transmit(scene, diffuser.point_spread(0, n)) for n in range(100)]
    centred = [image - image.mean() for image in images]
    measured = sum(signal.correlate(c, c[15:-15, 15:-15], "valid", "fft") for c in centred)
    x = 2 * np.pi * 0.25 * np.hypot(*np.ogrid[-8:9, -8:9]).clip(1e-9)
    airy = (2 * special.j1(x) / x) ** 2
    right, mirrored = (
        correlation(measured, signal.convolve(signal.correlate(s, s), airy, "same"))
        for s in (scene, scene[::-1])
    )
    assert right > 0.99
    assert mirrored < 0.9


def test_training_validation_and_test_each_have_unseen_diffusers_of_their_own():
    sizes = {"train": 32, "val": 32, "test": 32}
    labels = {s: diffuser.build(s, 0, **sizes).labels for s in (*sizes, "unseen")}
    train, val, test, unseen = (set(part["diffuser"]) for part in labels.values())
    assert test == train < val
    assert not unseen & val
    is_seen = labels["val"]["condition"] == "seen"
    assert set(labels["val"]["diffuser"][is_seen]) == train


def test_fibre_speckle_is_exponential(scenes):
    light = np.stack(
        [fiber.transmit(scenes[0], fiber.transmission_matrix(s, 0.7)) for s in range(9)]
    )
    assert stats.kstest(light.ravel(), stats.expon(scale=0.75 * scenes[0].mean()).cdf).pvalue > 0.01


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.9, 1.0])
def test_drift_leaves_an_intensity_correlation_of_rho_squared(scenes, rho):
    before, after = (
        np.stack([fiber.transmit(scenes[0], fiber.transmission_matrix(s, r)) for s in range(20)])
        for r in (1.0, rho)
    )
    assert correlation(before, after) == pytest.approx(rho**2, abs=0.04)


def test_each_fibre_set_has_the_drift_in_its_name():
    calibrated, drifted = (fiber.build(f"rho-{rho}", 0, test=100).speckle for rho in (1.0, 0.7))
    correlations = list(map(correlation, calibrated, drifted))
    assert np.mean(correlations) == pytest.approx(0.7**2, abs=0.08)
