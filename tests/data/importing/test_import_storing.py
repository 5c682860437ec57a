"""What is stored does not depend on the exposure, and is written once."""

import zipfile
from pathlib import Path
from unittest import mock

import imagecodecs
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.lab_files import noise, save, stored
from scatterbench.data.importing import passes
from scatterbench.data.importing.importer import import_dataset
from scatterbench.data.pairs import as_float
from scatterbench.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")
Y = noise(12, seed=1)


def speckle(top, dtype=np.uint16):
    """Developed speckle, whose brightest pixels are rare."""
    frames = np.random.default_rng(0).exponential(size=(12, 32, 32))
    return np.rint(frames / frames[:8].max() * top).clip(0, top).astype(dtype)


def imported(frames, **options):
    """The recorded range, and the test frames as a method sees them."""
    for split, rows in (("train", slice(8)), ("val", slice(8, 10)), ("test", slice(10, 12))):
        np.savez(split, x=frames[rows], y=Y[rows])
    sources = "{split}.npz:x", "{split}.npz:y"
    recipe = import_dataset("lab", *sources, replace=True, **options).speckle
    return recipe.range, as_float(stored()["test"].speckle)


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.int32])
@pytest.mark.parametrize(("top", "white"), [(4095, 4095), (2100, 4095), (1000, 1023), (255, 255)])
def test_speckle_is_scaled_by_the_bits_that_it_uses(top, white, dtype):
    limits, frames = imported(speckle(top, dtype))
    assert limits == (0, white)
    np.testing.assert_allclose(frames, speckle(top)[10:] / white, rtol=1e-6)


@pytest.mark.parametrize(
    ("top", "dtype"), [(128, np.uint8), (40000, np.uint16), (65535, np.uint16)]
)
def test_speckle_that_uses_the_top_bit_stays_as_it_is(top, dtype):
    assert imported(speckle(top, dtype))[0] is None
    np.testing.assert_array_equal(stored()["test"].speckle, speckle(top, dtype)[10:], strict=True)


@given(
    case=st.sampled_from(
        [(15, "u1", 16), (4095, "u2", 16), (700, "u2", 16), (4095, "f4", 16), (4095, "f4", 2**-16)]
    ),
    size=st.sampled_from([None, 16]),
)
def test_a_sixteenth_of_the_exposure_stores_the_same_frames(case, size):
    top, dtype, gain = case
    frames = speckle(top, dtype) * gain / (16 if gain < 1 else 1)
    bright, dim = (imported((frames * k).astype(dtype), speckle_size=size)[1] for k in (1, 1 / 16))
    np.testing.assert_allclose(dim, bright, rtol=1e-3 if top > 700 else 2e-3)


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 4095), (np.float32, 4000)])
def test_hot_pixels_and_cosmic_rays_do_not_set_the_scale(dtype, white):
    frames = speckle(4000, dtype)
    frames[:, [3, 3, 20], [5, 6, 31]] = 65535, 9000, 30000
    frames[2, 15, 10:13] = 50000
    limits, tested = imported(frames)
    assert limits == (0, white)
    np.testing.assert_allclose(tested, frames[10:] / white, rtol=1e-6)


@pytest.mark.parametrize(
    "lines", [np.s_[:, :, 7], np.s_[:, 9:, 7:9], np.s_[3, 4:8], np.s_[::2, [0, 9, 31], :20]]
)
def test_stuck_columns_and_glitched_rows_do_not_set_the_scale(lines):
    frames = speckle(4000)
    frames[lines] = 65535
    assert imported(frames)[0] == (0, 4095)


def test_a_saturated_streak_of_light_is_no_fault():
    streak = 90000 * np.exp(-(((np.arange(32)[:, None] - 16) / 2.5) ** 2))
    assert imported((speckle(900) + streak).clip(0, 65535).astype(np.uint16))[0] is None


def test_each_array_of_an_npz_is_unpacked_once():
    for n, rows in enumerate((slice(6), slice(6, 12))):
        np.savez_compressed(f"{n}.npz", x=speckle(255)[rows], y=Y[rows])
    plain = zipfile.ZipFile.open
    with mock.patch.object(zipfile.ZipFile, "open", autospec=True, side_effect=plain) as opened:
        import_dataset("lab", "{id}.npz:x", "{id}.npz:y")
    assert opened.call_count == 4


def test_only_training_frames_set_the_scale_and_none_is_clipped():
    frames = speckle(1000)
    frames[8:] *= 3
    limits, tested = imported(frames)
    assert limits == (0, 1023)
    np.testing.assert_allclose(tested, frames[10:] / 1023, rtol=1e-6)


@pytest.mark.skipif(not psutil.LINUX, reason="counts the bytes passed to write()")
def test_each_frame_is_written_once():
    frames = noise(2000, (64, 64))
    np.save("x.npy", frames[:1000])
    np.save("y.npy", frames[1000:])
    before = psutil.Process().io_counters().write_chars
    import_dataset("lab", "x.npy", "y.npy")
    assert 1 <= (psutil.Process().io_counters().write_chars - before) / frames.nbytes < 1.2


@pytest.mark.parametrize("options", [{}, {"speckle_crop": 16, "target_size": 8}])
def test_a_small_set_is_decoded_once_and_a_large_one_twice_to_the_same_dataset(
    options, monkeypatch
):
    save("x/{}.png", speckle(4095))
    save("y/{}.png", Y)
    monkeypatch.setattr(imagecodecs, "png_decode", mock.Mock(wraps=imagecodecs.png_decode))
    once = import_dataset("lab", "x", "y", **options)
    assert imagecodecs.png_decode.call_count == 24
    monkeypatch.setattr(passes, "HELD_BYTES", 12 * 16 * 16 * 2 - 1)
    assert import_dataset("lab", "x", "y", replace=True, **options) == once
    assert imagecodecs.png_decode.call_count == 24 + 48


def test_an_import_that_cannot_take_its_place_leaves_the_earlier_one(monkeypatch):
    earlier, rename = imported(speckle(255))[1], Path.rename

    def refuse_the_new(path, place):
        if path.name == "new":
            raise PermissionError("A virus scanner has it open")
        return rename(path, place)

    monkeypatch.setattr(Path, "rename", refuse_the_new)
    with pytest.raises(PermissionError):
        imported(speckle(200))
    np.testing.assert_array_equal(as_float(stored()["test"].speckle), earlier)


def test_files_that_change_during_the_import_are_refused():
    for number in range(5):
        np.savez(f"{number}.npz", x=noise(1, seed=number)[0], y=Y[number])

    def overwrite_the_first(done, total):
        if done == 3:
            np.savez("0.npz", x=Y[9], y=Y[0])

    with pytest.raises(InputError, match="changed during the import"):
        import_dataset("lab", "{id}.npz:x", "{id}.npz:y", progress=overwrite_the_first)


def test_dim_speckle_of_one_colour_fills_the_scale_and_keeps_its_levels():
    frames = np.zeros((12, 32, 32, 3), np.uint8)
    frames[..., 2] = speckle(255)
    _, tested = imported(frames)
    # Blue is 0.114 of grey, so it reaches 29, which takes five bits.
    np.testing.assert_allclose(tested, 0.114 * speckle(255)[10:] / (255 / 8), rtol=1e-5)
