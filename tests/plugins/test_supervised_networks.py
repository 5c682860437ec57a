import numpy as np
import pytest
import torch
from scipy.special import expit
from skimage.metrics import peak_signal_noise_ratio
from torch import nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_supervised import dense_blocks, nafnet
from scatterbench_supervised.unet import GainAndOffset, pcc
from support import build, count_parameters, fit

SMALL = sb.Geometry((16, 16), (16, 16))


def random_images(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).random(shape, np.float32))


def veiled_pairs(count=22):
    target = functional.interpolate(random_images(count, 1, 4, 4), (16, 16), mode="bilinear")[:, 0]
    return sb.Pairs((0.2 + target / 2).numpy(), target.numpy())


@pytest.mark.parametrize(("width", "parameters"), [(32, 29.16), (64, 115.9)])
def test_nafnet_has_the_published_size_in_colour(width, parameters):
    with torch.device("meta"):
        network = nafnet.Network(3, width, "published", patch=1)
    # From issues 60 and 51 of megvii-research/NAFNet.
    assert count_parameters(network) / 1e6 == pytest.approx(parameters, rel=1e-3)


def test_a_nafnet_block_follows_its_equations():
    torch.manual_seed(0)
    block, features = nafnet.Block(3).double(), random_images(1, 3, 5, 6).double()
    assert torch.equal(block(features), features)
    for parameter in block.parameters():
        nn.init.normal_(parameter)
    weights = {name: value.numpy() for name, value in block.state_dict().items()}

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def widened(name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return linear(f"{name}.1", x * weights[f"{name}.0.weight"] + weights[f"{name}.0.bias"])

    x = features[0].permute(1, 2, 0).numpy()
    padded = np.pad(widened("spatial_in", x), [(1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
    mixed = (windows * weights["depthwise.weight"][:, 0]).sum((3, 4)) + weights["depthwise.bias"]
    gated = mixed[..., :3] * mixed[..., 3:]
    attended = gated * linear("attention", gated.mean((0, 1)))
    x = x + weights["scales"][0] * linear("spatial_out", attended)
    wide = widened("channel_in", x)
    x = x + weights["scales"][1] * linear("channel_out", wide[..., :3] * wide[..., 3:])
    np.testing.assert_allclose(block(features)[0].permute(1, 2, 0).detach(), x, rtol=1e-8)


def test_nafnets_loss_is_minus_the_mean_psnr():
    targets = random_images(3, 1, 8, 8)
    images = targets * torch.tensor([0.9, 0.5, 0.1]).view(3, 1, 1, 1)
    scores = [*map(peak_signal_noise_ratio, targets.numpy(), images.numpy())]
    loss = build("nafnet", "smoke", SMALL).loss(images, targets)
    assert loss.item() == pytest.approx(-np.mean(scores), abs=1e-3)


def test_unet_has_the_layers_of_the_authors_script():
    """Its widths, worked out from 16 filters, 3 layers that add 12, and transitions that halve."""
    entering, bottom = [16, 26, 31, 33, 34, 35], 35

    def block(width):
        return sum((width + 12 * layer) * (2 + 25 * 12) for layer in range(3))

    doubling = 9 * 36 * 36 + 9 * 9 * 36
    levels = sum(
        block(width) + (width + 36) * (2 + passed) + doubling + block(width + 72)
        for width, passed in zip(entering, [*entering[1:], bottom], strict=True)
    )
    method = build("unet", "paper", sb.Geometry((128, 128), (128, 128)))
    assert count_parameters(method) == 25 * 16 + levels + block(bottom) + doubling + 36
    assert method.grid.shape == (128, 128)


def test_unets_loss_is_minus_numpys_correlation():
    targets = random_images(4, 3, 7, 9)
    images = 5 + targets * torch.tensor([3, 1, 0, -2]).view(4, 1, 1, 1)
    images += random_images(4, 3, 7, 9, seed=1)
    pairs = zip(images.flatten(1), targets.flatten(1), strict=True)
    expected = [np.corrcoef(image.numpy(), target.numpy())[0, 1] for image, target in pairs]
    np.testing.assert_allclose(pcc(images, targets), expected, atol=1e-5)
    loss = build("unet", "smoke", SMALL).loss(images, targets)
    assert loss.item() == pytest.approx(-np.mean(expected), abs=1e-5)


def test_a_blank_target_neither_counts_nor_pulls():
    images = random_images(1, 1, 4, 4).requires_grad_()
    correlation = pcc(images, torch.zeros(1, 1, 4, 4))
    correlation.backward()
    assert correlation == 0
    assert not images.grad.any()


def test_unets_penalty_is_on_the_squared_weights():
    method, images = build("unet", "smoke", SMALL, l2_weight=0.5), random_images(2, 1, 16, 16)
    for parameter in method.parameters():
        nn.init.constant_(parameter, 0.1)
    expected = -1 + 0.5 * 0.01 * count_parameters(method)
    assert method.loss(images, images).item() == pytest.approx(expected, rel=1e-4)


def test_unet_ends_on_the_least_squares_line_of_its_training_pairs(tmp_path):
    torch.manual_seed(0)
    method, pairs = build("unet", "smoke", SMALL, dropout=0.2), veiled_pairs()
    fit(method, pairs, tmp_path)
    speckle = torch.from_numpy(pairs.speckle)[:, None]
    with torch.no_grad():
        raw, images = method.network(speckle).numpy(), method(speckle).numpy()
    line = np.polyfit(raw.ravel(), pairs.target.ravel(), 1)
    assert line[0] > 0
    np.testing.assert_allclose(images, np.polyval(line, raw), atol=1e-4)


def test_unets_scale_follows_its_training_and_never_its_validation():
    method, images = build("unet", "smoke", SMALL), random_images(2, 1, 16, 16)
    for _ in range(150):
        method.loss(images * 7 + 2, images)
    method.eval().loss(images, images)
    torch.testing.assert_close(method.scale(images * 7 + 2), images, atol=1e-4, rtol=0)


def test_a_network_that_gives_nothing_is_scaled_to_the_mean():
    scale, black, targets = GainAndOffset(), torch.zeros(2, 1, 4, 4), random_images(2, 1, 4, 4)
    scale.observe(black, targets, 1)
    torch.testing.assert_close(scale(black), targets.mean().expand_as(black))


def test_mlp_has_the_authors_size_on_their_frames():
    method = build("mlp", "paper", sb.Geometry((64, 64), (28, 28)))
    assert count_parameters(method) == (64 * 64 + 1) * 1024 + (1024 + 1) * 28 * 28


def test_mlp_is_two_sigmoid_layers():
    method = build("mlp", "paper", sb.Geometry((3, 4), (2, 5))).eval()
    first, first_bias, second, second_bias = (p.detach().numpy() for p in method.parameters())
    frames = random_images(2, 1, 3, 4)
    hidden = expit(frames.numpy().reshape(2, 12) @ first.T + first_bias)
    expected = expit(hidden @ second.T + second_bias).reshape(2, 1, 2, 5)
    np.testing.assert_allclose(method(frames).detach(), expected, atol=1e-6)


def test_mlps_loss_pulls_a_saturated_pixel_by_its_whole_error():
    logit, target = torch.full((1, 1, 1, 1), -20.0).requires_grad_(), torch.full((1, 1, 1, 1), 0.3)
    build("mlp", "smoke", SMALL).loss(logit.sigmoid(), target).backward()
    assert logit.grad.item() == pytest.approx(-0.3)


@pytest.mark.parametrize("sizes", [((2048, 2048), (16, 16)), ((16, 16), (2048, 2048))])
def test_mlp_refuses_large_frames_before_it_makes_a_layer(sizes, monkeypatch):
    monkeypatch.delattr(nn, "Linear")
    with pytest.raises(sb.NotApplicable, match="4,295,229,440 weights"):
        build("mlp", "paper", sb.Geometry(*sizes))


@pytest.mark.parametrize("name", ["unet", "nafnet", "mlp"])
@pytest.mark.parametrize("sizes", [((41, 41), (35, 35)), ((3, 20), (9, 7)), ((1, 3), (2, 2))])
def test_speckle_and_target_may_have_any_sizes(name, sizes):
    method = build(name, "smoke", sb.Geometry(*sizes))
    assert method(random_images(2, 1, *sizes[0])).shape == (2, 1, *sizes[1])


def test_the_convolutional_networks_take_colour():
    frames = random_images(2, 3, 16, 16)
    for network in dense_blocks.Network(3, 5, 2, 0), nafnet.Network(3, 4, "few", 2):
        assert network(frames).shape == frames.shape


@pytest.mark.parametrize("name", ["unet", "nafnet", "mlp"])
def test_each_learns_to_beat_the_mean_image(name, tmp_path):
    torch.manual_seed(0)
    pairs = veiled_pairs(8)
    method = build(name, "smoke", SMALL, train_steps=40, batch_size=8, learning_rate=2e-2)
    fit(method, pairs, tmp_path)
    images = method(torch.from_numpy(pairs.speckle)[:, None])[:, 0].detach().numpy()
    assert np.mean((images - pairs.target) ** 2) < pairs.target.var(0).mean() / 2
