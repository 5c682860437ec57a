import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal

import scatterbench as sb
from classical import check_any_geometry, fitted, mean_score, reconstruct
from scatterbench.protocol.metrics import pcc_aligned
from scatterbench_datasets import diffuser
from scatterbench_speckle_correlation.autocorrelation import Autocorrelation
from scatterbench_speckle_correlation.method import SpeckleCorrelation
from scatterbench_speckle_correlation.retrieval import PaddedFourierTransform, retrieve

shapes = st.tuples(st.integers(7, 30), st.integers(7, 30))


@settings(max_examples=10)
@given(shapes, shapes)
def test_any_geometry(speckle, target):
    check_any_geometry(SpeckleCorrelation, speckle, target, restarts=2, iterations=3, side=12)


def test_the_autocorrelation_is_the_mean_product_at_each_lag():
    frame = np.random.default_rng(0).random((12, 15))
    centred, ones = frame - frame.mean(), np.ones_like(frame)
    expected = signal.correlate2d(centred, centred) / signal.correlate2d(ones, ones) / frame.var()
    autocorrelation = Autocorrelation(sb.Geometry((12, 15), (4, 5)), (4, 5))
    found = np.fft.fftshift(autocorrelation(torch.tensor(frame).float()))
    np.testing.assert_allclose(found, expected[11 - 4 : 11 + 4, 14 - 5 : 14 + 5], atol=1e-5)


def test_the_matrices_give_the_fft_of_the_padded_image_and_its_inverse():
    torch.manual_seed(0)
    images, transform = torch.rand(3, 5, 7), PaddedFourierTransform(5, 7)
    expected = torch.view_as_real(torch.fft.rfft2(images, (10, 14))).permute(3, 1, 0, 2)
    spectra = transform(images.transpose(0, 1).contiguous())
    assert torch.allclose(spectra, expected, atol=1e-5)
    assert torch.allclose(transform.inverse(spectra), images.transpose(0, 1), atol=1e-5)


def test_exact_magnitudes_give_the_object_back():
    generator = torch.Generator().manual_seed(0)
    support = torch.zeros(8, 8)
    support[:6, :6] = 1
    scene = torch.rand(1, 1, 8, 8, generator=generator) ** 3 * support
    starts = torch.rand(1, 64, 8, 8, generator=generator)
    magnitude = torch.fft.rfft2(scene, (16, 16)).abs()
    found = retrieve(PaddedFourierTransform(8, 8), magnitude, support, starts, iterations=100)
    assert pcc_aligned(found[0, 0].numpy(), scene[0, 0].numpy()) > 0.999


@pytest.fixture(scope="module")
def recovered():
    val, unseen = (diffuser.build(split, 0, val=16, test=48) for split in ("val", "unseen"))
    method = fitted(SpeckleCorrelation, val, val, restarts=8, iterations=30, side=32)
    return reconstruct(method, unseen.speckle), unseen


def test_it_sees_through_diffusers_it_has_never_met(recovered):
    images, unseen = recovered
    control = mean_score(pcc_aligned, unseen.target.mean(0), unseen)
    assert mean_score(pcc_aligned, images, unseen) > control + 0.1


def test_objects_come_out_centred_and_as_bright_as_targets(recovered):
    images, unseen = recovered
    centres = np.array([ndimage.center_of_mass(image) for image in images])
    assert np.abs(centres - 7.5).max() < 0.5
    assert images.mean() == pytest.approx(unseen.target.mean() / 255, rel=0.2)
