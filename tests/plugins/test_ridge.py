import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import scatterbench as sb
from classical import check_any_geometry, fitted, mean_score, reconstruct
from scatterbench.protocol.metrics import pcc
from scatterbench_datasets import diffuser, fiber
from scatterbench_ridge.features import SpectrumFeatures
from scatterbench_ridge.method import FEATURES, Ridge
from scatterbench_ridge.regression import solve

shapes = st.tuples(st.integers(7, 30), st.integers(7, 30))


@given(st.integers(2, 30), st.integers(1, 30), st.floats(1e-3, 1e3))
def test_weights_match_least_squares_on_the_augmented_system(count, width, penalty):
    rng = np.random.default_rng(count)
    x, y = rng.random((count, width)), rng.random((count, 3))
    path = solve(lambda: zip(torch.tensor(x).split(7), torch.tensor(y).split(7), strict=True))
    system = np.block([[x, np.ones((count, 1))], [penalty**0.5 * np.eye(width, width + 1)]])
    expected = np.linalg.lstsq(system, np.pad(y, [(0, width), (0, 0)]))[0]
    np.testing.assert_allclose(path.weights(penalty), expected[:-1], atol=1e-8)
    error = np.sum(((system[:count] @ expected).clip(0, 1) - y) ** 2)
    rows = [(torch.tensor(x), torch.tensor(y))]
    assert path.errors(lambda: rows, [penalty]) == pytest.approx([error], abs=1e-4)


@given(shapes, shapes, st.sampled_from(["intensity", "spectrum"]))
def test_any_geometry(speckle, target, features):
    check_any_geometry(Ridge, speckle, target, features=features, side=12)


def test_the_weights_do_not_grow_with_the_frames():
    method = Ridge(sb.Geometry((256, 300), (256, 256)), features="intensity", side=16)
    assert method.weight.shape == (16**2, 16**2)


def test_it_inverts_a_fibre_until_the_fibre_drifts():
    sizes = {"train": 800, "val": 50, "test": 50}
    train, val, *tests = (
        fiber.build(s, 0, **sizes) for s in ("train", "val", "rho-1.0", "rho-0.5")
    )
    method = fitted(Ridge, train, val, features="intensity", side=64)
    calibrated, drifted = (mean_score(pcc, reconstruct(method, t.speckle), t) for t in tests)
    assert calibrated > 0.9
    assert drifted < calibrated - 0.15


def test_only_the_spectrum_carries_over_to_unseen_diffusers():
    sizes = {"train": 600, "val": 64, "test": 64}
    train, val, unseen = (diffuser.build(s, 0, **sizes) for s in ("train", "val", "unseen"))
    intensity, spectrum = (
        mean_score(pcc, reconstruct(method, unseen.speckle), unseen)
        for method in (fitted(Ridge, train, val, features=f, side=64) for f in FEATURES)
    )
    control = mean_score(pcc, train.target.mean(0), unseen)
    assert intensity < control + 0.01
    assert spectrum > control + 0.06


def test_holding_out_conditions_raises_the_spectrums_penalty():
    plain = [diffuser.build("train", 0, train=500).take(s) for s in (np.s_[:400], np.s_[400:])]
    named = [sb.Pairs(p.speckle, p.target, {"condition": p.labels["diffuser"]}) for p in plain]
    as_one, held_out = (fitted(Ridge, *p, features="spectrum", side=64) for p in (plain, named))
    assert held_out.weight.norm() < 0.9 * as_one.weight.norm()


def test_the_spectrum_ignores_exposure_and_a_half_turn():
    speckle = torch.rand(2, 1, 20, 24, generator=torch.Generator().manual_seed(0))
    spectrum = SpectrumFeatures((20, 24), 16)
    torch.testing.assert_close(spectrum(3 * speckle.flip(2, 3)), spectrum(speckle))


@pytest.mark.parametrize("needs", ["grain", "whole field"])
def test_validation_chooses_between_cropping_and_averaging(needs):
    rng = np.random.default_rng(0)
    target = rng.random((400, 8, 8), dtype=np.float32)
    if needs == "grain":
        speckle = np.pad(target, [(0, 0), (4, 4), (4, 4)], constant_values=0.5)
    else:
        speckle = target.repeat(2, axis=1).repeat(2, axis=2)
    train, val, test = (sb.Pairs(speckle, target).take(np.s_[i::3]) for i in range(3))
    method = fitted(Ridge, train, val, features="intensity", side=8)
    assert mean_score(pcc, reconstruct(method, test.speckle), test) > 0.98
