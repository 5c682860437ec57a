import numpy as np
import pytest
import torch

import scatterbench as sb
from scatterbench_datasets import bent_fiber, objects
from scatterbench_datasets.targets import Display
from support import build, fit


def fitted(pairs, folder, **options):
    geometry = sb.Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration)
    method = build("phase-retrieval", "quick", geometry, **options)
    fit(method, pairs, folder)
    return method


def correlations(method, pairs):
    images = method(torch.from_numpy(sb.as_float(pairs.speckle))[:, None])
    both = zip(images.flatten(1).numpy(), pairs.target, strict=True)
    return np.array([np.corrcoef(image, target.ravel())[0, 1] for image, target in both])


def oversampled(target, unit=1.0):
    """Through a Gaussian matrix with four camera pixels for each unknown, and shot noise."""
    rng, side = np.random.default_rng(0), target.shape[1]
    matrix = unit * rng.standard_normal((4 * side**2, side**2, 2)).view(complex)[..., 0]
    light = np.abs(np.sqrt(target).reshape(len(target), -1) @ matrix.T) ** 2
    gain = 0.1 / light.mean()
    speckle = rng.poisson(2000 * (gain * light + 0.02)).reshape(-1, 2 * side, 2 * side) / 2000
    calibration = sb.Calibration(matrices=matrix[None], gain=gain, pedestal=0.02)
    return sb.Pairs(speckle.astype(np.float32), target.astype(np.float32), {}, calibration)


def digits(count):
    return Display(12, 12).show(objects.digits("val", 0, count).images[:, None])[:, 0] / 255


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_four_pixels_for_each_unknown_give_the_object_in_any_units(unit, tmp_path):
    pairs = oversampled(digits(32), unit)
    method = fitted(pairs.take(np.arange(16)), tmp_path)
    assert correlations(method, pairs.take(np.arange(16, 32))).min() > 0.97


def test_objects_need_not_be_sparse_or_like_those_of_training(tmp_path):
    noise = np.random.default_rng(1).random((16, 12, 12))
    pairs = oversampled(np.concatenate([digits(16), noise]))
    method = fitted(pairs.take(np.arange(16)), tmp_path)
    assert correlations(method, pairs.take(np.arange(16, 32))).mean() > 0.97


def test_the_step_follows_from_the_largest_singular_value(tmp_path):
    pairs = oversampled(digits(4))
    [matrix] = pairs.calibration.matrices
    largest = np.linalg.norm(np.vstack([matrix.real, matrix.imag]), 2)
    method = fitted(pairs, tmp_path, iterations=1)
    assert float(method.squared_norm) == pytest.approx(largest**2, rel=0.05)


def test_two_polarisations_of_few_modes(tmp_path):
    method = fitted(bent_fiber.stills("train", 0, train=12), tmp_path, iterations=30)
    assert correlations(method, bent_fiber.stills("val", 0, val=12)).mean() > 0.85


@pytest.mark.parametrize("calibration", [None, sb.Calibration(psfs=np.ones((1, 3, 3)))])
def test_without_a_matrix_it_does_not_apply(calibration):
    with pytest.raises(sb.NotApplicable, match="transmission matrix"):
        build("phase-retrieval", "smoke", sb.Geometry.of((8, 8), (8, 8), calibration))
