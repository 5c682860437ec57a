"""Colour from the import to the site."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from scipy import ndimage, signal
from skimage.metrics import peak_signal_noise_ratio

import scatterbench as sb
from scatterbench.data.imported import imported_folder
from scatterbench.data.sheet import is_sheet_of_pairs
from scatterbench.protocol.gallery import load_gallery
from support import cli, run_toy, write

RNG = np.random.default_rng(0)
TARGET = RNG.integers(256, size=(40, 16, 20, 3), dtype=np.uint8)
SPECKLE = (TARGET * [0.9, 0.6, 0.3] + 20).astype(np.uint8)


def imported(speckle=SPECKLE, target=TARGET, **options):
    np.savez("lab.npz", x=speckle, y=target)
    return sb.import_dataset("rgb", "lab.npz:x", "lab.npz:y", colour=True, replace=True, **options)


def stored(split="test"):
    """A split, and the rows of the source that it holds."""
    pairs = sb.load_dataset("rgb", split)
    return pairs, [int(name.removeprefix("#")) - 1 for name in pairs.labels["object"]]


def test_pictures_are_stored_and_exported_as_they_are(empty_cache, tmp_path):
    for folder, frames in (("x", SPECKLE), ("y", TARGET)):
        (tmp_path / folder).mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(f"{folder}/{number}.png")
    said = cli("data", "import", "rgb", "--speckle", "x", "--target", "y", "--colour").output
    assert "speckle 16×20×3" in said and "grey" not in said
    pairs = sb.load_dataset("rgb", "train")
    rows = pairs.labels["object"].astype(int)
    assert np.array_equal(pairs.speckle, SPECKLE[rows])
    exported = np.load(sb.export_dataset("rgb", "out.npz"))["train_target"]
    np.testing.assert_allclose(exported, TARGET[rows] / 255, atol=1e-7)
    sheet = imported_folder("rgb") / "sheet.png"
    assert is_sheet_of_pairs(sheet) and np.ptp(np.asarray(Image.open(sheet)), axis=2).any()
    assert "To keep the colours, add --colour." in sb.import_dataset("grey", "x", "y").notes
    assert sb.load_dataset("grey").target.ndim == 3


def test_crops_and_sizes_apply_to_each_channel_on_one_scale(empty_cache):
    imported(SPECKLE.astype(np.uint16) * 16, speckle_crop=(12, 16), target_size=(8, 10))
    pairs, rows = stored()
    np.testing.assert_allclose(pairs.speckle, SPECKLE[rows, 2:14, 2:18] / 4095 * 16, atol=1e-6)
    binned = TARGET[rows].reshape(-1, 8, 2, 10, 2, 3).mean((2, 4)) / 255
    np.testing.assert_allclose(pairs.target, binned, atol=1e-6)


def test_a_grey_side_is_repeated_and_two_are_refused(empty_cache):
    notes = imported(target=TARGET[..., 1]).notes
    pairs, rows = stored()
    assert any("Repeated grey frames" in note for note in notes)
    assert np.array_equal(pairs.target, TARGET[rows][..., [1, 1, 1]])
    with pytest.raises(sb.InputError, match="Every frame is grey"):
        imported(SPECKLE[..., 0], TARGET[..., 0])
    with pytest.raises(sb.InputError, match="one wavelength"):
        imported(matrix="matrix.npy")


def test_one_psf_serves_every_channel(empty_cache):
    psf = RNG.random((9, 9)) ** 8
    psf /= psf.sum()
    target = ndimage.gaussian_filter(RNG.random((40, 24, 24, 3)), 0.5, axes=(1, 2))
    np.save("psf.npy", psf)
    imported(
        signal.fftconvolve(target, psf[None, ..., None], "same", (1, 2)), target, psf="psf.npy"
    )
    pairs = sb.load_dataset("rgb", "train")
    medium = sb.Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration).medium
    blue = medium(torch.tensor(pairs.target[:, None, ..., 2]))
    np.testing.assert_allclose(blue[:, 0], pairs.speckle[..., 2], atol=1e-3)


def test_score_keeps_colour_when_asked():
    pairs = zip(TARGET, SPECKLE, strict=True)
    expected = [peak_signal_noise_ratio(*pair) for pair in pairs]
    assert sb.score(SPECKLE, TARGET, colour=True).scores["psnr"] == pytest.approx(expected)


def test_plugin_check_tries_a_method_that_declares_colour_in_colour():
    write(
        "only_grey.py",
        """
        import scatterbench as sb

        class Boast(sb.Method):
            colour = True

            def forward(self, speckle):
                return speckle.new_zeros(len(speckle), 1, *self.geometry.target)
        """,
    )
    [failed] = (check for check in sb.check_method("only_grey.py:Boast") if check.problem)
    assert failed.name == "colour" and "3, 64, 64" in failed.problem


def test_a_run_is_scored_marked_shown_verified_and_applied_in_colour(empty_cache, tmp_path):
    imported()
    runs = run_toy("ridge", "rgb")
    [ridge], (pairs, rows) = runs, stored()
    assert ridge.result.method.uses == ["one channel at a time"]
    [speckle] = (run.result for run in runs.controls if run.result.method.name == "speckle")
    expected = [peak_signal_noise_ratio(TARGET[row], SPECKLE[row]) for row in rows]
    assert speckle.sets["test"].scores["psnr"] == pytest.approx(expected, abs=1e-3)
    assert speckle.method.uses == []
    assert load_gallery(ridge.path)["test"].reconstruction.shape == (len(rows), 16, 20, 3)
    assert not sb.verify(ridge.path).problems

    tables = cli("leaderboard", "--format", "markdown").output
    lines = [line for line in tables.splitlines() if line.startswith("|") and "ridge" in line]
    assert 1 < len(lines) == tables.count("run on each colour channel")
    cli("leaderboard", "--format", "html", "--out", "site")
    pictures = [path.read_bytes() for path in (tmp_path / "site/pictures").iterdir()]
    assert {Image.open(io.BytesIO(picture)).mode for picture in pictures} == {"RGB"}

    np.save("new.npy", pairs.speckle)
    images = np.load(sb.reconstruct(ridge.path, "new.npy", "out.npy"))
    scores = sb.score(images, pairs.target, colour=True).scores["psnr"]
    assert scores == pytest.approx(ridge.result.sets["test"].scores["psnr"], abs=1e-3)
    assert np.array_equal(tifffile.imread(sb.reconstruct(ridge.path, "new.npy", "o.tif")), images)
    first = min(sb.reconstruct(ridge.path, "new.npy", "folder").iterdir())
    np.testing.assert_allclose(imagecodecs.imread(first) / 65535, images[0], atol=1e-5)

    def grey_only(frames):
        return frames.view(len(frames), 1, 16, 20)

    settings = {"preset": "smoke", "device": "cpu", "progress": False}
    for model, each in ((torch.clone, False), (grey_only, True)):
        result = sb.evaluate(model, "rgb", each_channel=each, **settings).result
        assert result.sets["test"].scores == speckle.sets["test"].scores
        assert ("one channel at a time" in result.method.uses) == each
