import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import scatterbench as sb
from scatterbench.protocol import metrics
from scatterbench.scoring.scores import score_frames

seeds = st.integers(0, 2**32 - 1)


def images(seed, shape=(13, 17)):
    return np.random.default_rng(seed).random((2, *shape))


def ssim_of_one_window(a, b, weights, correction):
    mean_a, mean_b = (weights * a).sum(), (weights * b).sum()
    spread = correction * (weights * ((a - mean_a) ** 2 + (b - mean_b) ** 2)).sum()
    shared = correction * (weights * (a - mean_a) * (b - mean_b)).sum()
    luminance = (2 * mean_a * mean_b + 1e-4) / (mean_a**2 + mean_b**2 + 1e-4)
    return luminance * (2 * shared + 9e-4) / (spread + 9e-4)


@given(seeds)
def test_psnr_and_pcc_agree_with_libraries(seed):
    a, b = images(seed)
    assert metrics.psnr(a, b) == pytest.approx(peak_signal_noise_ratio(b, a, data_range=1))
    assert metrics.pcc(a, b) == pytest.approx(stats.pearsonr(a.ravel(), b.ravel())[0])


@given(seeds)
def test_both_ssims_follow_wangs_formula(seed):
    a, b = images(seed, (7, 7))
    assert metrics.ssim(a, b) == pytest.approx(ssim_of_one_window(a, b, 1 / 49, 49 / 48))
    a, b = images(seed, (11, 11))
    bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    weights = np.outer(bell, bell) / bell.sum() ** 2
    assert metrics.ssim_gaussian(a, b) == pytest.approx(ssim_of_one_window(a, b, weights, 1))


@given(seeds, st.integers(11, 40), st.integers(11, 40), st.sampled_from([0.001, 0.1, 1]))
def test_both_ssims_are_scikit_images(seed, height, width, contrast):
    a, noise = contrast * images(seed, (height, width))
    b = (a + noise) / 2
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    for ours, settings in ((metrics.ssim, {}), (metrics.ssim_gaussian, wang)):
        theirs = structural_similarity(a, b, data_range=1, **settings)
        assert ours(a, b) == pytest.approx(theirs, abs=1e-12)


@given(st.floats(0, 1))
def test_a_constant_image_has_no_correlation(level):
    assert metrics.pcc(np.full((13, 17), level), images(0)[0]) == 0


def test_psnr_is_capped():
    assert metrics.psnr(images(0)[0], images(0)[0]) == 100


@given(seeds, st.integers(0, 12), st.integers(0, 16), st.booleans())
def test_alignment_undoes_shifts_and_half_turns(seed, down, right, turned):
    image, other = images(seed)
    moved = np.roll(image[::-1, ::-1] if turned else image, (down, right), (0, 1))
    assert metrics.pcc_aligned(moved, image) == pytest.approx(1)
    assert metrics.pcc(other, image) - 1e-12 <= metrics.pcc_aligned(other, image) < 0.5


def test_flicker_ignores_motion_and_a_steady_error():
    moving = images(0)
    assert metrics.flicker(moving + 0.2, moving) == pytest.approx(0)
    assert metrics.flicker(moving + np.array([0, 0.3])[:, None, None], moving) == pytest.approx(0.3)


def test_scoring_clips_and_does_not_rescale():
    spec = sb.MetricSpec(name="psnr", target="scatterbench.protocol.metrics:psnr")
    frames = np.array([7.0, -3.0, 0.4], np.float32)[:, None, None] * np.ones((3, 8, 8), np.float32)
    targets = np.array([229.5, 25.5, 127.5], np.float32)[:, None, None] / 255 + 0 * frames
    assert score_frames(spec, frames, targets) == pytest.approx([20, 20, 20], abs=1e-4)
