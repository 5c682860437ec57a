"""Methods on colour frames: natively, or one channel at a time."""

import numpy as np
import pytest
import torch
from torch import nn

import scatterbench as sb
from scatterbench.conformance.made_up import in_colour, made_up_pairs
from scatterbench.data.catalog import load_registry
from scatterbench.prediction.predictor import Predictor
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.adapting.channels import EachChannel, by_channel
from scatterbench.training.loading import factory
from scatterbench.training.samples import Clips, to_tensor
from scatterbench.training.weights import load_weights, save_weights
from support import CPU, build, fit

RNG = np.random.default_rng(0)
TARGET = RNG.random((6, 8, 10, 3), np.float32)
PAIRS = sb.Pairs(TARGET / 2, TARGET, {"sequence": [7] * 6, "condition": list("aaabbb")})
COLOUR, GREY = sb.Geometry((8, 10), (8, 10), channels=3), sb.Geometry((8, 10), (8, 10))


def reconstruct(method, frames, sequences=()):
    predictor = Predictor(method, to_tensor(frames[:1]), Acceleration(CPU, False), 0)
    images = np.empty(frames.shape, np.float32)
    for group in predictor.groups(len(frames), sequences):
        for numbers, batch in predictor.reconstruct(frames, group):
            images[numbers] = batch
    return images


def test_colour_pairs_become_tensors_with_channels_first():
    batch = sb.Samples(PAIRS, CPU).take(np.array([4, 1]))
    assert batch.target.shape == (2, 3, 8, 10) and batch.target.is_contiguous()
    assert batch.target[0, 2, 5, 7] == TARGET[4, 5, 7, 2]
    assert Clips(PAIRS, CPU).take(np.array([0])).target[0, 4, 2, 5, 7] == TARGET[4, 5, 7, 2]
    assert sb.Geometry.of(TARGET.shape, TARGET.shape) == COLOUR


def test_one_grey_side_and_a_matrix_are_refused_with_the_cause():
    for sides in ((TARGET, TARGET[..., 0]), (TARGET[..., 0], TARGET)):
        with pytest.raises(sb.InputError, match="both be grey or both be RGB"):
            sb.Pairs(*sides)
    with pytest.raises(sb.InputError, match="one wavelength"):
        sb.Pairs(TARGET, TARGET, calibration=sb.Calibration(matrices=np.ones((1, 240, 240))))


def test_channels_become_pairs_and_sequences_of_their_own():
    grey = by_channel(PAIRS)
    assert np.array_equal(grey.target[:], np.concatenate([TARGET[..., c] for c in range(3)]))
    assert grey.sequences() == [range(0, 6), range(6, 12), range(12, 18)]
    assert "".join(grey.labels["condition"]) == "aaabbb" * 3
    assert grey.labels["object"].tolist() == [*range(6)] * 3
    clips = Clips(grey, CPU).take(np.array([2]))
    assert np.array_equal(clips.target[0, :, 0], TARGET[..., 2])


class Gain(sb.Method):
    def __init__(self, geometry):
        super().__init__(geometry)
        self.gain = nn.Buffer(torch.zeros(()))

    def fit(self, training):
        [(speckle, target)] = training.train.batches()
        assert speckle.shape == (18, 1, 8, 10) and self.geometry == GREY
        self.gain.copy_(target.sum() / speckle.sum())

    def forward(self, speckle):
        return self.gain * speckle


class Total(sb.StreamMethod):
    state_shape = (1, 8, 10)

    def forward(self, speckle, state):
        return state + speckle, state + speckle


class Noise(sb.RandomMethod):
    noise_shape = (8, 10)

    def forward(self, speckle, noise):
        return speckle + noise[:, None]


def test_a_grey_method_learns_from_every_channel_and_its_weights_keep_the_colour(tmp_path):
    method = factory(Gain, {})(COLOUR)
    fit(method, PAIRS, tmp_path)
    save_weights(tmp_path / "weights", method)
    tensors, geometry = load_weights(tmp_path / "weights")
    fresh = factory(Gain, {})(geometry)
    fresh.load_state_dict(tensors)
    np.testing.assert_allclose(reconstruct(fresh, PAIRS.speckle), TARGET, rtol=1e-6)


def test_each_channel_has_its_own_state():
    images = reconstruct(factory(Total, {})(COLOUR), TARGET, [range(4), range(4, 6)])
    expected = np.concatenate([TARGET[:4].cumsum(0), TARGET[4:].cumsum(0)])
    np.testing.assert_allclose(images, expected, rtol=1e-6)


def test_each_channel_has_its_own_noise():
    noise = reconstruct(factory(Noise, {})(COLOUR), TARGET) - TARGET
    np.testing.assert_allclose(np.cov(noise.reshape(-1, 3).T), np.eye(3), atol=0.2)


def test_a_method_that_returns_colour_without_declaring_it_is_told():
    class Undeclared(sb.Method):
        def forward(self, speckle):
            return speckle.expand(-1, 3, -1, -1)

    with pytest.raises(sb.MethodError, match="colour = True"):
        reconstruct(factory(Undeclared, {})(COLOUR), TARGET)
    Undeclared.colour = True
    assert np.array_equal(reconstruct(factory(Undeclared, {})(COLOUR), TARGET), TARGET)


class Swap(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 3, 1, bias=False)
        self.weight.data = torch.eye(3).flip(0)[..., None, None] / 2


class SwapAmongOthers(Swap):
    def forward(self, x):
        return super().forward(x), x.mean()


class SwapThatAlsoTakesGrey(Swap):
    def forward(self, x):
        return super().forward(x - torch.zeros(1, 3, 1, 1))


@pytest.mark.parametrize("network", [Swap, SwapAmongOthers, SwapThatAlsoTakesGrey])
def test_a_network_of_three_channels_gets_them_as_they_are(network):
    notes = []
    method = factory(network, {}, notes.append)(COLOUR)
    np.testing.assert_allclose(reconstruct(method, TARGET), TARGET[..., ::-1] / 2, atol=1e-6)
    assert not any("three" in note for note in notes)


@pytest.mark.parametrize("channels", [(1, 1), (3, 1), (1, 3)])
def test_other_networks_run_on_each_channel(channels):
    method = factory(lambda: nn.Conv2d(*channels, 3, padding=1), {})(COLOUR)
    assert isinstance(method, EachChannel)
    green = reconstruct(method.grey, TARGET[..., 1])
    np.testing.assert_allclose(reconstruct(method, TARGET)[..., 1], green, atol=1e-6)


@pytest.mark.parametrize("name", [spec.name for spec in load_registry().methods])
def test_every_built_in_method_runs_on_colour(name, tmp_path):
    spec, reasons = load_registry().methods[name], []
    grey = made_up_pairs(sb.Geometry((32, 32), (32, 32)), "medium" in spec.uses)
    for pairs in (
        in_colour(p) for p in grey if not p.calibration or p.calibration.psfs is not None
    ):
        geometry = sb.Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration)
        brief = {option: 2 for option in spec.options if option.endswith("_steps")}
        try:
            method = build(name, "smoke", geometry, **brief)
            fit(method, pairs, tmp_path, clips=pairs if "clips" in spec.uses else None)
        except sb.NotApplicable as reason:
            reasons.append(reason)
            continue
        native = spec.role != "method" or name in ("unet", "nafnet")
        assert isinstance(method, EachChannel) != native
        assert np.isfinite(reconstruct(method, pairs.speckle[:2], [range(2)])).all()
        return
    assert "matrix" in str(reasons[-1])
