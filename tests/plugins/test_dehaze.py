import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import scatterbench as sb
from classical import check_any_geometry, fitted, mean_score, reconstruct
from scatterbench.protocol.metrics import pcc, psnr
from scatterbench_datasets import mist_datasets
from scatterbench_dehaze.method import Blur, Dehaze

shapes = st.tuples(st.integers(7, 30), st.integers(7, 30))


@settings(max_examples=6)
@given(shapes, shapes)
def test_any_geometry(speckle, target):
    check_any_geometry(Dehaze, speckle, target)


def test_the_blur_is_scipys_gaussian_filter_normalised_at_the_edges():
    image = np.random.default_rng(0).random((20, 40))
    blur = Blur((20, 40))
    blur.set_width(1 / 10)
    total, weight = (
        ndimage.gaussian_filter(x, (2, 4), mode="constant", truncate=8)
        for x in (image, np.ones_like(image))
    )
    np.testing.assert_allclose(blur(torch.tensor(image).float()), total / weight, atol=1e-5)


def test_it_undoes_noiseless_haze_of_any_density():
    rng = np.random.default_rng(0)
    scene = (rng.random((40, 32, 32)) < 0.03).astype(np.float32) / 2
    transmission = np.linspace(0.25, 0.75, 40, dtype=np.float32)[:, None, None]
    pairs = sb.Pairs(scene * transmission + 0.5 * (1 - transmission), scene)
    val, test = pairs.take(np.s_[::2]), pairs.take(np.s_[1::2])
    images = reconstruct(fitted(Dehaze, val, val), test.speckle)
    assert np.abs(images - test.target).max() < 0.1


def test_through_mist_it_beats_the_speckle_and_a_black_image():
    val, test = (mist_datasets.digits(split, 0, val=32, test=64) for split in ("val", "test"))
    images = reconstruct(fitted(Dehaze, val, val), test.speckle)
    assert mean_score(psnr, images, test) > mean_score(psnr, 0.0, test) + 2
    assert mean_score(pcc, images, test) > mean_score(pcc, test.speckle / 255, test) + 0.1
