import hashlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from torch.nn import functional

import scatterbench as sb
from scatterbench_datasets import objects
from scatterbench_datasets.targets import Display


def test_the_digits_are_mnists_test_set():
    digits = objects.mnist()
    assert hashlib.sha256(digits.images).hexdigest() == (
        "6d87418db22cc8025d05968bec9bd5c3932904b23485740db143a061a2c9d161"
    )
    assert hashlib.sha256(digits.categories.astype(np.uint8)).hexdigest() == (
        "ddeff807876a9661a1110d45c266c86239a3a1b7d37da0c3716a7a683c852ff5"
    )


@given(st.integers(0, 2**32))
def test_splits_share_no_digit_and_mix_both_halves_of_the_file(seed):
    sizes = {"train": 7000, "val": 1000, "test": 2000}
    ids = [objects.digits(split, seed, count).ids for split, count in sizes.items()]
    assert len(set(np.concatenate(ids))) == 10_000
    assert all(0.4 < np.mean(part < 5000) < 0.6 for part in ids)


def test_asking_for_more_digits_than_a_split_has_is_refused():
    with pytest.raises(sb.InputError, match="val split has 1000"):
        objects.digits("val", 0, 1001)


@pytest.fixture(scope="module")
def shapes():
    return objects.shapes(0, 20)


def test_shapes_are_distinct_and_clear_of_the_edge(shapes):
    assert len({image.tobytes() for image in shapes.images}) == 120
    assert not shapes.images[:, [0, -1]].any()
    assert not shapes.images[:, :, [0, -1]].any()


def test_shapes_have_the_ink_and_extent_of_digits(shapes):
    def extent(images):
        return np.mean([max(map(np.ptp, np.nonzero(image > 127))) for image in images])

    digits = objects.mnist().images[:1000]
    assert shapes.images.mean() == pytest.approx(digits.mean(), rel=0.2)
    assert extent(shapes.images) == pytest.approx(extent(digits), abs=1.5)


def test_each_shape_is_one_stroke_and_only_the_closed_ones_have_a_hole(shapes):
    for image, name in zip(shapes.images, shapes.categories, strict=True):
        closed = name in ("cloud", "star", "triangle")
        assert ndimage.label(image > 127)[1] == 1
        assert ndimage.label(image <= 127, np.ones((3, 3)))[1] == 1 + closed


@given(st.integers(8, 64), st.integers(0, 8), st.integers(1, 100))
def test_targets_match_pytorchs_bilinear_resize(size, margin, percent):
    noise = np.random.default_rng(size).integers(0, 256, (2, 28, 28), dtype=np.uint8)
    resized = functional.interpolate(torch.tensor(noise[None]).double(), size, mode="bilinear")
    expected = functional.pad(resized[0], [margin] * 4).numpy() * percent / 100
    shown = Display(size, size + 2 * margin, percent).show(noise)
    assert np.abs(shown - expected).max() <= 0.5 + 1e-9


@given(st.integers(-80, 80), st.integers(-80, 80))
def test_a_shifted_target_matches_scipys_interpolation(down, right):
    digit, shift = objects.mnist().images[0], np.array([down, right]) / 14
    source = (np.indices((64, 64)) - shift[:, None, None] - 31.5) * 28 / 48 + 13.5
    expected = ndimage.map_coordinates(digit.astype(float), source, order=1)
    assert np.abs(Display(48, 64).show(digit, shift) - expected).max() <= 0.5 + 1e-9
