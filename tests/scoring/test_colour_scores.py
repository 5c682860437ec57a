"""Metrics on RGB images, against other libraries."""

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import scatterbench as sb
from scatterbench.data.catalog import load_registry
from scatterbench.scoring.scores import score_frames

RNG = np.random.default_rng(0)
TARGETS = (RNG.random((3, 20, 24, 3)) * [1, 0.6, 0.2]).astype(np.float32)
IMAGES = (TARGETS + RNG.normal(0, [0.02, 0.1, 0.2], TARGETS.shape)).clip(0, 1).astype(np.float32)
GAUSSIAN = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
EXPECTED = {
    "psnr": lambda a, b: peak_signal_noise_ratio(b, a, data_range=1),
    "pcc": lambda a, b: np.corrcoef(a.ravel(), b.ravel())[0, 1],
    "ssim": lambda a, b: structural_similarity(a, b, data_range=1, channel_axis=-1),
    "ssim-gaussian": lambda a, b: structural_similarity(
        a, b, data_range=1, channel_axis=-1, **GAUSSIAN
    ),
}


def scores(name, images, sequences=()):
    return score_frames(load_registry().metrics[name], images, TARGETS, sequences)


@pytest.mark.parametrize("name", EXPECTED)
def test_psnr_and_pcc_pool_the_channels_and_ssim_averages_them(name):
    pairs = zip(IMAGES.astype(float), TARGETS.astype(float), strict=True)
    assert scores(name, IMAGES) == pytest.approx([EXPECTED[name](*p) for p in pairs], abs=1e-6)


def test_the_channels_are_aligned_together():
    moved = np.roll(IMAGES[:, ::-1, ::-1], (3, 5), (1, 2))
    assert scores("pcc-aligned", moved) == pytest.approx(scores("pcc", IMAGES), abs=1e-6)
    apart = np.stack([np.roll(TARGETS[..., c], 4 * c, 1) for c in range(3)], -1)
    assert max(scores("pcc-aligned", apart)) < 0.9


def test_flicker_pools_the_channels():
    change = np.diff(IMAGES.astype(float) - TARGETS, axis=0)
    expected = np.linalg.norm(change) / change.size**0.5
    assert scores("flicker", IMAGES, [range(3)]) == pytest.approx([expected], abs=1e-6)


def test_a_metric_written_for_grey_images_gets_each_channel(monkeypatch):
    def corner(reconstruction, target):
        assert reconstruction.shape == target.shape == (20, 24)
        return reconstruction[0, 0]

    monkeypatch.setattr(np, "corner", corner, raising=False)
    found = score_frames(sb.MetricSpec(name="corner", target="numpy:corner"), IMAGES, TARGETS)
    assert found == pytest.approx(IMAGES[:, 0, 0].mean(1), abs=1e-6)
