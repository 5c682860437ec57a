"""What the tests of the classical methods share."""

from types import SimpleNamespace

import numpy as np
import torch

import scatterbench as sb
from scatterbench.training.samples import to_tensor


def fitted(method_class, train, val, **options):
    """A fresh instance loaded with what another one learned, as the harness does it."""
    geometry = sb.Geometry(train.speckle.shape[1:], train.target.shape[1:])
    learner, fresh = (method_class(geometry, **options) for _ in range(2))
    train, val = (sb.Samples(pairs, torch.device("cpu")) for pairs in (train, val))
    learner.fit(SimpleNamespace(train=train, val=val, seed=0))
    fresh.load_state_dict(learner.state_dict())
    return fresh.eval()


def inputs_for(method, frames):
    if not isinstance(method, sb.RandomMethod):
        return [to_tensor(frames)]
    generator = torch.Generator().manual_seed(0)
    return [to_tensor(frames), torch.randn(len(frames), *method.noise_shape, generator=generator)]


def reconstruct(method, frames):
    return method(*inputs_for(method, frames))[:, 0].double().numpy()


def mean_score(metric, images, pairs):
    images = np.broadcast_to(images, pairs.target.shape)
    return np.mean(list(map(metric, images, sb.as_float(pairs.target).astype(float))))


def check_any_geometry(method_class, speckle_shape, target_shape, **options):
    """Outputs have the target's size and ignore the batch, even for a blank frame."""
    rng = np.random.default_rng(0)
    shapes = (speckle_shape, target_shape)
    pairs = sb.Pairs(*(rng.random((4, *shape), dtype=np.float32) for shape in shapes))
    pairs.speckle[0] = 0
    method = fitted(method_class, pairs, pairs, **options)
    inputs = inputs_for(method, pairs.speckle)
    together = method(*inputs)
    assert together.shape == (4, 1, *target_shape)
    assert ((together >= 0) & (together <= 1)).all()
    assert torch.equal(inputs[0], to_tensor(pairs.speckle))
    alone = method(*(values[-1:] for values in inputs))
    torch.testing.assert_close(alone, together[-1:], atol=1e-3, rtol=0)
