"""A PSF or a matrix is taken in the lab's own convention, or refused with the cause."""

import h5py
import numpy as np
import pytest
import tifffile
import torch
from scipy import io, signal

import scatterbench as sb
from scatterbench_datasets import lensless, objects

pytestmark = pytest.mark.usefixtures("empty_cache")

RNG = np.random.default_rng(0)
DIGITS = objects.digits("train", 0, 60).images[:, 2:26:2, 4:24:2] / 255


def imported(speckle, target=DIGITS, **options):
    np.savez("lab.npz", speckle=speckle, target=target)
    layout = {"speckle_axes": "NHW", "target_axes": "NHW"}
    sb.import_dataset("lab", "lab.npz:speckle", "lab.npz:target", **layout, **options)
    return sb.load_dataset("lab", "train")


def unexplained(pairs):
    """The share of the frames' spread that the stored calibration fails to predict."""
    medium = sb.Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration).medium
    frames = sb.as_float(pairs.speckle)[:, None]
    errors = medium(torch.from_numpy(sb.as_float(pairs.target))[:, None]).numpy() - frames
    return np.sqrt(np.square(errors).mean((2, 3)).min(1).mean()) / frames.std()


def through(psf, top, left, size=(24, 20)):
    full = signal.convolve(DIGITS, psf[None])
    return full[:, top : top + size[0], left : left + size[1]]


@pytest.mark.parametrize("seed", range(4))
def test_a_psf_in_any_units_and_at_any_shift_predicts_the_frames(seed):
    rng = np.random.default_rng(seed)
    psf = rng.exponential(size=(30, 26))
    tifffile.imwrite("psf.tif", np.uint16(rng.uniform(500, 3000) * psf + rng.uniform(0, 900)))
    frames = rng.uniform(1, 20) * through(psf, *rng.integers(0, 15, 2)) + rng.uniform(0, 200)
    assert unexplained(imported(frames, psf="psf.tif")) < 0.005


def test_each_of_several_psfs_gets_its_own_shift_and_gain():
    psfs = RNG.exponential(size=(2, 30, 26))
    frames = through(psfs[0], 9, 7)
    frames[::2] = 0.5 * through(psfs[1], 4, 10)[::2]
    np.save("psfs.npy", psfs)
    assert unexplained(imported(frames, psf="psfs.npy")) < 0.005


def test_the_real_psf_explains_the_noisy_lensless_frames_and_its_mirror_image_does_not():
    pairs = sb.load_dataset("lensless", "train", preset="smoke").take(slice(20))
    np.save("psf.npy", lensless.capture("psf") + 34)
    np.save("other.npy", lensless.capture("psf")[::-1, ::-1])
    with pytest.raises(sb.InputError, match="does not explain"):
        imported(pairs.speckle, pairs.target, psf="other.npy")
    found = imported(pairs.speckle, pairs.target, psf="psf.npy")
    assert unexplained(found) == pytest.approx(unexplained(pairs), rel=0.1)


@pytest.mark.parametrize(
    ("change", "flipped", "cause"),
    [
        (lambda psf: RNG.exponential(size=psf.shape), (), "Is it of this medium"),
        (lambda psf: np.kron(psf, np.ones((4, 4))), (), "120×104.*one pixel pitch"),
        (lambda psf: psf[::2, ::2], (), "15×13.*one pixel pitch"),
        (lambda psf: psf[::-1], (), "if it were flipped top to bottom"),
        (lambda psf: 0 * psf, (), "blank"),
        (lambda psf: psf, (1, 2), "turned half round"),
    ],
)
def test_a_wrong_psf_is_refused_with_the_cause(change, flipped, cause):
    psf = RNG.exponential(size=(30, 26))
    np.save("psf.npy", change(psf))
    with pytest.raises(sb.InputError, match=cause):
        imported(through(psf, 9, 7), np.flip(DIGITS, flipped), psf="psf.npy")
    assert "lab" not in [spec.name for spec in sb.list_specs("datasets")]


def test_a_small_psf_on_a_large_sensor_is_taken_and_another_as_small_is_not():
    right, wrong = (np.random.default_rng(seed).random((5, 5)) ** 4 for seed in (1, 2))
    frames = signal.convolve(DIGITS, right[None])
    np.save("wrong.npy", wrong)
    with pytest.raises(sb.InputError, match="does not explain"):
        imported(frames, psf="wrong.npy")
    np.save("right.npy", np.pad(right, ((150, 40), (20, 130))) + 0.1)
    assert unexplained(imported(frames, psf="right.npy")) < 0.005


MATRIX = RNG.normal(size=(20 * 24, 120)) + 1j * RNG.normal(size=(20 * 24, 120))
FRAMES = 3 * np.abs(np.sqrt(DIGITS).reshape(60, -1) @ MATRIX.T).reshape(60, 20, 24) ** 2 + 40


def matlab_73(file):
    with h5py.File(file, "w", userblock_size=512) as saved:
        saved["T"] = np.rec.fromarrays([MATRIX.real.T, MATRIX.imag.T], names="real,imag")
        saved["T"].attrs["MATLAB_class"] = np.bytes_("double")


@pytest.mark.parametrize(
    ("file", "save", "options"),
    [
        ("T.npy", lambda file: np.save(file, MATRIX), {"speckle_crop": 16}),
        ("T.mat", lambda file: io.savemat(file, {"T": MATRIX}), {}),
        ("T.mat", matlab_73, {}),
    ],
)
def test_a_matrix_predicts_the_frames(file, save, options):
    save(file)
    assert unexplained(imported(FRAMES, matrix=file, **options)) < 1e-4


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (MATRIX.T, "is 120×480.*camera pixels × target pixels"),
        (RNG.permutation(MATRIX), "does not explain.*drifted"),
        (MATRIX.reshape(-1, 12, 10).mT.reshape(MATRIX.shape), "targets in column order"),
        (MATRIX.reshape(20, 24, -1).swapaxes(0, 1).reshape(MATRIX.shape), "frames in column order"),
    ],
)
def test_a_wrong_matrix_is_refused_with_the_cause(matrix, cause):
    np.save("T.npy", matrix)
    with pytest.raises(sb.InputError, match=cause):
        imported(FRAMES, matrix="T.npy")


@pytest.mark.parametrize(
    ("name", "flag", "key"), [("bent-fiber", "matrix", "matrices"), ("diffuser", "psf", "psfs")]
)
def test_an_exported_calibration_imports_again(name, flag, key):
    sb.export_dataset(name, "out.npz", preset="smoke")
    with np.load("out.npz") as arrays:
        sides = arrays["train_speckle"][:40], arrays["train_target"][:40]
    found = imported(*sides, **{flag: f"out.npz:calibration_{key}"})
    built_in = sb.load_dataset(name, "train", preset="smoke")
    assert unexplained(found) == pytest.approx(unexplained(built_in), rel=0.1)
