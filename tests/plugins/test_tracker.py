import numpy as np
import pytest
import scipy.linalg
import torch

import scatterbench as sb
from scatterbench_datasets import bent_fiber
from scatterbench_tracker import bending
from scatterbench_tracker.algebra import complex_rows, real_rows
from scatterbench_tracker.fibre import amplitudes
from scatterbench_tracker.retrieval import retrieve
from support import build, fit

GEOMETRY = sb.Geometry.of((41, 41), (35, 35), bent_fiber.calibration())


@pytest.fixture(scope="module")
def tracker(tmp_path_factory):
    method = build("tracker", "quick", GEOMETRY, train_steps=200, batch_size=32, width=64)
    fit(method, bent_fiber.stills("train", 0, train=600), tmp_path_factory.mktemp("tracker"))
    return method.eval().requires_grad_(False)


@pytest.fixture(scope="module")
def press():
    """A validation sequence, at five times the suite's speed."""
    pairs = bent_fiber.sequences("val", 0, each_step=10, clip_frames=1, val=1)
    return [torch.from_numpy(sb.as_float(x))[:, None] for x in (pairs.speckle, pairs.target)]


def follow(tracker, frames):
    state, images = torch.zeros(1, *tracker.state_shape), []
    for frame in frames:
        image, state = tracker(frame[None], state)
        images.append(image)
    return torch.cat(images), state


def alone(tracker, frames):
    return tracker(frames, torch.zeros(len(frames), *tracker.state_shape))[0]


def pcc(images, targets):
    both = zip(images.flatten(1), targets.flatten(1), strict=True)
    return np.mean([np.corrcoef(image, target)[0, 1] for image, target in both])


def test_it_follows_a_press_that_ruins_its_calibration(tracker, press):
    speckle, target = press
    images, state = follow(tracker, speckle)
    at_rest = pcc(alone(tracker, speckle[:20]), target[:20])
    assert at_rest > 0.85
    assert pcc(alone(tracker, speckle[-20:]), target[-20:]) < at_rest - 0.09
    assert pcc(images[-20:], target[-20:]) > at_rest - 0.03
    before = complex_rows(tracker.fibre.matrix)
    after = before + tracker._unpack(state)[0][0]
    assert (after - before).norm() > 0.2 * before.norm()
    assert (after.mH @ after - before.mH @ before).norm() < 1e-2 * (before.mH @ before).norm()


def test_a_blocked_beam_and_a_flash_do_not_derail_it(tracker, press):
    speckle, target = (frames[:20] for frames in press)
    noise = torch.rand(speckle[:10].shape, generator=torch.Generator().manual_seed(0))
    upsets = torch.cat([torch.zeros_like(noise), torch.ones_like(noise), noise])
    images, _ = follow(tracker, torch.cat([upsets, speckle]))
    assert pcc(images[-20:], target) > pcc(alone(tracker, speckle), target) - 0.02


def test_an_object_that_stays_does_not_bend_the_matrix(tracker, press):
    target = press[1][3:4].expand(80, -1, -1, -1)
    noise = torch.randn(80, 1, 41, 41, generator=torch.Generator().manual_seed(0))
    light = GEOMETRY.medium(target)
    images, _ = follow(tracker, light + noise * (light / 2000).sqrt())
    assert pcc(images[-10:], target[:10]) > pcc(images[:10], target[:10]) - 0.005


def test_its_few_points_agree_with_the_whole_forward_model(tracker, press):
    fibre, target = tracker.fibre, press[1][:8]
    outputs = complex_rows(fibre.matrix) @ fibre.launch(target).T
    found = amplitudes(fibre.fields(outputs[None]))[0]
    torch.testing.assert_close(found, fibre.measure(GEOMETRY.medium(target)), atol=0.03, rtol=0)


def test_the_evidence_is_that_of_a_gaussian_marginal(tracker, press):
    """With autograd's Jacobian J, and the code's prior Σ, the curvature is Jᵀ(1 + JcΣJcᵀ)⁻¹J."""
    fibre, objects = tracker.fibre, tracker.objects
    outputs = (complex_rows(fibre.matrix) @ objects.complex_axes)[None]
    estimate = retrieve(fibre, objects, outputs, fibre.measure(press[0][:1]))
    leaving = outputs[0] @ estimate.code.T.cfloat()
    fields = fibre.fields(leaving[None])[0]
    estimate = estimate._replace(phasors=fields / amplitudes(fields)[:, None])

    def model(parts):
        return fibre.whitening @ amplitudes(fibre.fields(complex_rows(parts[None, :, None])))[0, 0]

    jacobian = torch.func.jacrev(model)(real_rows(leaving)[:, 0]).double()
    slopes, lower = estimate.slopes[0].double(), estimate.certainty[0].double()
    covariance = slopes.T @ (lower @ lower.T - slopes @ slopes.T).inverse() @ slopes
    expected = jacobian.T @ (torch.eye(len(covariance)) + covariance).inverse() @ jacobian
    slope, curvature = bending.evidence(fibre, estimate)
    assert (curvature[0] - expected).norm() < 1e-3 * expected.norm()
    direction = estimate.residual.double() @ jacobian
    assert torch.cosine_similarity(real_rows(slope)[..., 0], direction) > 0.9999


def test_the_mixing_is_the_posterior_mean(monkeypatch):
    monkeypatch.setattr(bending, "ITERATIONS", 12)
    torch.manual_seed(0)
    slope, outputs = torch.randn(2, 1, 3, 3, dtype=torch.cdouble)
    root, variances = torch.randn(1, 6, 6).double(), torch.rand(3, 3).double()
    curvature, variances = root @ root.mT, variances + variances.T
    found, _ = bending.likeliest_mixing(slope, curvature, outputs, variances)

    def cost(parts):
        """Of K = √Q·(W − Wᴴ)/√2, where W has a unit Gaussian prior."""
        free = torch.view_as_complex(parts.view(3, 3, 2))
        mixing = (variances / 2).sqrt() * (free - free.mH)
        moved = real_rows(mixing @ outputs[0])
        quadratic = (moved * (curvature[0] @ moved)).sum() + parts.square().sum()
        return quadratic / 2 - (slope.conj() * mixing).real.sum(), mixing

    zero, value = torch.zeros(18).double(), lambda parts: cost(parts)[0]
    hessian = torch.autograd.functional.hessian(value, zero)
    best = -torch.linalg.solve(hessian, torch.autograd.functional.jacobian(value, zero))
    torch.testing.assert_close(found[0], cost(best)[1], atol=1e-6, rtol=0)


def test_a_small_mixing_is_a_matrix_exponential():
    torch.manual_seed(0)
    mixing, matrix = 0.01 * torch.randn(1, 4, 4, dtype=torch.cdouble), torch.eye(4)[None].cdouble()
    expected = scipy.linalg.expm(mixing[0].numpy())
    np.testing.assert_allclose(bending.mix(matrix, mixing)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("calibration", "reason"),
    [
        (None, "in its modes"),
        (sb.Calibration(matrices=np.ones((1, 64, 64))), "in its modes"),
        (sb.Calibration(matrices=np.ones((1, 64, 30)), modes=np.ones((30, 64))), "30 modes and 64"),
    ],
)
def test_it_says_where_it_does_not_apply(calibration, reason):
    with pytest.raises(sb.NotApplicable, match=reason):
        build("tracker", "smoke", sb.Geometry.of((8, 8), (8, 8), calibration))
