"""What a GPU asks of each built-in method, checked on the meta device, which needs none."""

from contextlib import contextmanager, nullcontext, suppress
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import scatterbench as sb
from scatterbench.training.samples import Clips
from support import build

META = torch.device("meta")
GEOMETRY = sb.Geometry((40, 48), (32, 32))
MEDIA = (
    sb.Calibration(psfs=np.ones((2, 5, 5))),
    sb.Calibration(matrices=np.eye(40 * 48, 6)[None], modes=np.eye(6, 32 * 32)),
)
aten = torch.ops.aten
TRANSFERS = (aten._to_copy.default, aten.copy_.default, aten._local_scalar_dense.default)

# Ridge fits in float64, which it does on the host on any device but CUDA.
CASES = [
    *((spec.name, {}) for spec in sb.list_specs("methods") if spec.name != "ridge"),
    *((name, {"path": "dense"}) for name in ("glimpse", "glimpse-stream")),
]


class Border(TorchDispatchMode):
    """Refuses to mix the host's tensors with the device's, and in a graph, to use the host's."""

    capturing = False

    @contextmanager
    def graph(self):
        self.capturing = True
        yield
        self.capturing = False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        on_device = any(tensor.is_meta for tensor in tensors)
        # A number on the host is passed to a kernel by value.
        on_host = any(not tensor.is_meta and tensor.ndim for tensor in tensors)
        to_host = on_device and kwargs.get("device", META) != META
        read = on_device and func is aten._local_scalar_dense.default
        assert not (self.capturing and (on_host or to_host or read)), f"{func} in a graph"
        assert not (on_host and on_device) or func in (*TRANSFERS, aten.index.Tensor), func
        if read:
            return args[0].new_ones((), device="cpu").item()
        if to_host:
            return args[0].new_ones(args[0].shape, device="cpu")
        return func(*args, **kwargs)


def stand_in_training(border):
    rng = np.random.default_rng(0)
    frames = (rng.random((4, *size), np.float32) for size in (GEOMETRY.speckle, GEOMETRY.target))
    pairs = sb.Pairs(*frames, {"sequence": [0, 0, 1, 1]})
    train = sb.Samples(pairs, META)

    def optimiser(parameters, *_, **__):
        own = list(parameters)
        return SimpleNamespace(minimise=lambda loss, also=(): loss.backward(inputs=[*own, *also]))

    def loop(step, *_, samples=train, **__):
        batch = next(samples.batches(2))
        with border.graph():
            step(batch)

    return SimpleNamespace(
        train=train,
        val=train,
        train_clips=Clips(pairs, META),
        seed=0,
        chooses_weights=False,
        device=META,
        optimiser=optimiser,
        loop=loop,
    )


def build_where_it_applies(name, **options):
    for calibration in (None, *MEDIA):
        with suppress(sb.NotApplicable):
            geometry = sb.Geometry.of(GEOMETRY.speckle, GEOMETRY.target, calibration)
            return build(name, "smoke", geometry, **options)
    raise AssertionError(f"{name} applies to none of MEDIA")


def fit_and_predict(method, fits=True):
    method.to(META)
    shapes = [(1, *GEOMETRY.speckle)]
    shapes += [getattr(method, name, ()) for name in ("noise_shape", "state_shape")]
    with Border() as border:
        if fits:
            method.fit(stand_in_training(border))
        with border.graph():
            return method.eval()(*(torch.empty(2, *s, device=META) for s in shapes if s))


@pytest.mark.parametrize(("name", "options"), CASES)
def test_steps_and_predictions_never_touch_the_host(name, options, monkeypatch):
    # The meta device has no autocast, not even to turn off.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    output = fit_and_predict(build_where_it_applies(name, **options))
    assert tree_leaves(output)[0].shape == (2, 1, *GEOMETRY.target)


@pytest.mark.parametrize("features", ["intensity", "spectrum"])
def test_nor_do_ridges_predictions(features):
    output = fit_and_predict(build("ridge", "smoke", GEOMETRY, features=features), fits=False)
    assert output.shape == (2, 1, *GEOMETRY.target)


@pytest.mark.parametrize(
    "fault",
    [
        lambda frames: frames * torch.ones(48).to(frames.device),
        lambda frames: frames * torch.ones(48),
        lambda frames: frames * frames.max().item(),
        lambda frames: frames.cpu(),
    ],
)
def test_the_border_notices(fault):
    method = sb.Method(GEOMETRY)
    method.forward = fault
    with pytest.raises(AssertionError, match="in a graph"):
        fit_and_predict(method)
