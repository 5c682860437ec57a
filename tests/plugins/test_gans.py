import numpy as np
import pytest
import torch

import scatterbench as sb
from scatterbench_cyclegan import method as cyclegan
from scatterbench_cyclegan.pool import ImagePool
from support import build, count_parameters, fit


@pytest.mark.parametrize(
    ("size", "generator", "patches"), [(256, 54_407_809, 30), (0, 29_237_889, 6)]
)
def test_pix2pix_has_the_originals_sizes(size, generator, patches):
    with torch.device("meta"):
        method = build("pix2pix", "paper", size=size)
        assert method.critic(torch.zeros(1, 2, *method.grid.shape)).shape == (
            1,
            1,
            patches,
            patches,
        )
    assert count_parameters(method.generator) == generator
    assert count_parameters(method) == generator + 2_764_609
    dropouts = sum(isinstance(module, torch.nn.Dropout) for module in method.modules())
    assert dropouts == (3 if size else 1)


def test_cyclegan_has_the_originals_size():
    with torch.device("meta"):
        method = build("cyclegan", "paper")
    assert (count_parameters(method.to_image), count_parameters(method)) == (11_365_633, 28_256_644)


def test_cyclegan_never_sees_which_target_belongs_to_which_speckle(monkeypatch):
    asked = {}
    monkeypatch.setattr(sb.Training, "loop", lambda *_, **options: asked.update(options))
    fit(build("cyclegan", "smoke"), sb.Pairs(*np.zeros((2, 4, 64, 64), np.uint8)), "checkpoints")
    assert asked["unpaired"]


def test_cyclegan_holds_far_less_for_large_frames_and_learns_the_same(monkeypatch):
    pairs = sb.Pairs(*np.random.default_rng(0).random((2, 8, 64, 64), np.float32), {})

    def trained(name):
        torch.manual_seed(0)
        method, held = build("cyclegan", "smoke", train_steps=2), []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: held.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            fit(method, pairs, name)
        return method.state_dict(), sum(held)

    usual, all_held = trained("usual")
    monkeypatch.setattr(cyclegan, "MOST_PIXELS_HELD", 4 * 64 * 64)
    frugal, held = trained("frugal")
    torch.testing.assert_close(frugal, usual, rtol=0, atol=0)
    assert held < all_held / 4


def test_the_pool_fills_and_then_swaps_half():
    torch.manual_seed(0)
    pool, fakes = ImagePool((1, 1)), torch.arange(1000.0).view(-1, 1, 1, 1)
    returned = torch.cat([pool(batch) for batch in fakes.split(8)]).flatten()
    given = fakes.flatten()
    assert torch.equal(returned[:50], given[:50])
    assert (returned <= given).all()
    assert (returned[50:] < given[50:]).float().mean() == pytest.approx(0.5, abs=0.05)
    # After the filling, every fake either comes back once or is still in the pool.
    assert sorted([*returned[50:].tolist(), *pool.images.flatten().tolist()]) == given.tolist()
