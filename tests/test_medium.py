"""The forward models against direct sums, and the built-in calibrations against their frames."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import scatterbench as sb

SHAPES = st.tuples(st.integers(1, 7), st.integers(1, 7))


def medium(speckle, target, **arrays):
    return sb.Geometry.of(speckle, target, sb.Calibration(**arrays)).medium


def complex_normal(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


@settings(max_examples=60, derandomize=True)
@given(SHAPES, SHAPES, SHAPES, st.tuples(st.integers(-3, 9), st.integers(-3, 9)))
def test_a_convolution_is_the_direct_sum_and_has_its_adjoint(speckle, target, spread, offset):
    rng = np.random.default_rng(0)
    psfs, scene = rng.random((2, *spread)), torch.rand(1, 1, *target)
    model = medium(speckle, target, psfs=psfs, offset=offset, gain=2, pedestal=0.5)
    direct = np.zeros((2, *speckle))
    for (i, j), (m, n) in itertools.product(np.ndindex(speckle), np.ndindex(target)):
        row, column = i + offset[0] - m, j + offset[1] - n
        if 0 <= row < spread[0] and 0 <= column < spread[1]:
            direct[:, i, j] += float(scene[0, 0, m, n]) * psfs[:, row, column]
    np.testing.assert_allclose(model(scene)[0], 2 * direct + 0.5, atol=1e-4)
    light = torch.rand(1, 2, *speckle)
    there, back = (model.convolve(scene) * light).sum(), (scene * model.adjoint(light)).sum()
    assert float(there) == pytest.approx(float(back), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("with_modes", [False, True])
def test_matrices_add_intensities_and_have_their_adjoint(with_modes):
    rng = np.random.default_rng(0)
    modes = complex_normal(rng, 4, 6) if with_modes else None
    matrices = complex_normal(rng, 2, 20, 4 if with_modes else 6)
    model, scene = medium((4, 5), (2, 3), matrices=matrices, modes=modes), torch.rand(3, 1, 2, 3)
    whole = matrices @ modes if with_modes else matrices
    direct = (np.abs(np.einsum("kij,nj->nki", whole, scene.flatten(1).sqrt())) ** 2).sum(1)
    np.testing.assert_allclose(model(scene).flatten(1), direct, rtol=1e-4)
    x, y = torch.randn(3, 1, 2, 3, dtype=torch.cfloat), torch.randn(3, 2, 4, 5, dtype=torch.cfloat)
    there, back = (model.field(x).conj() * y).sum(), (x.conj() * model.adjoint(y)).sum()
    assert complex(there) == pytest.approx(complex(back), rel=1e-4)


def test_a_black_target_has_a_finite_gradient():
    black = torch.zeros(1, 1, 2, 2, requires_grad=True)
    medium((2, 2), (2, 2), matrices=np.ones((1, 4, 4)))(black).sum().backward()
    assert black.grad.isfinite().all()


def test_a_matrix_of_another_size_is_refused():
    frames = np.zeros((1, 2, 2), np.float32)
    with pytest.raises(sb.InputError, match="camera pixels × target pixels"):
        sb.Pairs(frames, frames, calibration=sb.Calibration(matrices=np.ones((1, 4, 5))))


@pytest.mark.parametrize(
    ("name", "full_well"),
    [("diffuser", 2000), ("fiber", 2000), ("bent-fiber", 2000), ("lensless", 10_000)],
)
def test_a_built_in_calibration_explains_its_frames_down_to_the_noise(name, full_well):
    pairs = sb.load_dataset(name, "train", preset="smoke")
    model = sb.Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration).medium
    expected = model(torch.from_numpy(sb.as_float(pairs.target))[:, None]).clamp_max(1).numpy()
    expected = expected[np.arange(len(pairs)), pairs.labels.get("diffuser", 0)]
    step = 1 / 255 if pairs.speckle.dtype == np.uint8 else 1 / 4095
    variance = expected / full_well + (4 / full_well) ** 2 + step**2 / 12
    errors = (sb.as_float(pairs.speckle) - expected) / np.sqrt(variance)
    assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.03)
    assert sb.load_dataset(name, "val", preset="smoke").calibration is None
