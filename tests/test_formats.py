"""What users stored with a release opens in every later one. Never regenerate these archives.

Format 2's holds the script that wrote it, `make.py`, and the arrays that it imported.
"""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import scatterbench as sb
from scatterbench.cache import read_entry
from scatterbench.protocol.gallery import load_gallery
from scatterbench.training.samples import to_tensor
from support import ROOT, cli

SPLITS = {"train": 8, "val": 4, "test": 4}
# The protocol's id, the last image's PSNR, the mean PSNR, and the sum of the gallery's pixels.
RESULTS = {
    "lab/net_Net": ("d654d8cf0eaed50a5b7bf028", 17.321, 17.734, 49102),
    "lab/net_Averaging": ("d654d8cf0eaed50a5b7bf028", 15.785, 13.178417, 37668),
    "lab_train=12/net_Net": ("b80dea7dcd70066e1263c3a9", 17.321, 17.734, 49102),
    "blur/net_Adjoint": ("dbb0eced223aaf2234c3f6ec", 8.4885, 9.076625, 49494),
    "blur/halved": ("dbb0eced223aaf2234c3f6ec", 10.028, 10.5645, 36842),
    "rgb/speckle": ("e4861b076dcb3f929e0e4477", 12.043, 12.66225, 145761),
}


def unpack(format):
    with zipfile.ZipFile(ROOT / f"tests/formats/format-{format}.zip") as stored:
        stored.extractall()


def result_file(row):
    [path] = Path("results").glob(f"{row}-*.json")
    return path


def test_format_1_opens_whole(empty_cache):
    """It holds lab.npz, its import `lab`, a trained network's weights, and their results."""
    unpack(1)
    with np.load("lab.npz") as source:
        for split in SPLITS:
            pairs = sb.load_dataset("lab", split)
            assert (pairs.speckle == source[f"x_{split}"]).all()
            assert (pairs.target == source[f"y_{split}"]).all()
    [result] = Path("results").glob("lab/net*.json")
    verdict = sb.verify(result, rescore=True, device="cpu")
    assert (verdict.problems, verdict.level) == ([], "weights")
    assert cli("reconstruct", result, "lab.npz:x_test", "--out", "images.npy").exit_code == 0
    scored = sb.score("images.npy", "lab.npz:y_test")
    expected = sb.load_result(result).sets["test"].scores["psnr"]
    assert scored.scores["psnr"] == pytest.approx(expected, abs=1e-3)
    page = sb.leaderboard().save("site", "html").with_name("lab-quick.html")
    assert '<img src="pictures/' in page.read_text()


@pytest.fixture
def sources(empty_cache):
    """Unpacks format 2."""
    unpack(2)
    with np.load("sources.npz") as arrays:
        yield arrays


def test_imports_hold_their_frames_labels_and_calibrations(sources):
    for split, count in SPLITS.items():
        for name in ("rgb", "blur", "fibre"):
            pairs = sb.load_dataset(name, split)
            np.testing.assert_array_equal(pairs.speckle, sources[f"{name}_x_{split}"], strict=True)
            np.testing.assert_array_equal(pairs.target, sources[f"{name}_y_{split}"], strict=True)
        pairs = sb.load_dataset("lab", split)
        x, y = (np.array([sources[f"lab_{s}_{split}_{n}"] for n in range(count)]) for s in "xy")
        np.testing.assert_allclose(pairs.speckle, np.vstack(x)[:, 1:-1, 1:-1] / 4095, atol=1e-6)
        np.testing.assert_array_equal(pairs.target, y.repeat(3, 0))
        assert pairs.sequences() == [range(3 * n, 3 * n + 3) for n in range(count)]
        assert (pairs.labels["object"][3], pairs.labels["frame"][5]) == (f"{split}/1", 2)
    blur, fibre = (sb.load_dataset(name, "train") for name in ("blur", "fibre"))
    for pairs, found, given in (
        (blur, blur.calibration.psfs[0], sources["psf"]),
        (fibre, fibre.calibration.matrices[0], sources["matrix"]),
    ):
        # The import fitted a gain, and a dark level for the PSF.
        np.testing.assert_allclose(found / abs(found).max(), given / abs(given).max(), atol=1e-4)
        medium = sb.Geometry.of((12, 12), (12, 12), pairs.calibration).medium
        computed = medium(to_tensor(pairs.target))[:, 0].clamp(max=1)
        np.testing.assert_allclose(computed, pairs.speckle / 255, atol=0.01)


def test_a_bundle_is_the_dataset_of_its_results(sources):
    sb.remove_dataset("blur")
    sb.import_dataset("borrowed", bundle="bundle.zip")
    assert (sb.load_dataset("borrowed", "test").speckle == sources["blur_x_test"]).all()
    [spec] = (spec for spec in sb.list_specs("datasets") if spec.name == "borrowed")
    assert (spec.known_as, spec.citation) == ("blur", "Made-up data (CC0)")
    assert sb.verify(result_file("blur/net_Adjoint")).passed


def test_results_hold_their_scores_and_galleries(sources):
    for row, expected in RESULTS.items():
        result, verdict = sb.load_result(path := result_file(row)), sb.verify(path)
        scored, pictures = result.sets["test"], load_gallery(path)["test"].reconstruction
        figures = scored.scores["psnr"][-1], scored.summary["psnr"].mean, pictures.sum()
        assert (result.protocol.id, *figures) == expected
        assert (verdict.passed, verdict.level) == (True, "protocol")


def test_results_hold_all_else_that_was_recorded(sources):
    rows = ("lab/net_Net", "lab/net_Averaging", "lab/net_Broken", "blur/halved")
    net, stream, failed, outside = (sb.load_result(result_file(row)) for row in rows)
    assert sb.load_result("packed.json") == net
    assert (net.training.steps, net.training.losses["loss"][-1]) == (12, 0.018445)
    assert net.training.validation_psnr == [17.671, 17.742]
    assert (net.timing.latency_ms.mean, len(net.timing.latency_samples_ms)) == (0.02914787, 1000)
    assert net.turns.latency_ms == [0.08926, 0.09397, 0.09705, 0.08506]
    assert (net.verification.level, net.scores_digest) == ("weights", "597bf3980c5154cb9df80fbe")
    assert stream.method.uses == ["history"]
    assert stream.sets["test"].stability["flicker"] == [0.1125565, 0.1091275, 0.1012595, 0.1106028]
    assert failed.error == "RuntimeError: It is broken on purpose. (net.py, line 38)"
    assert (outside.method.uses, outside.timing) == (["outside training"], None)
    # A skipped run leaves no result, only its reason in the cache.
    [skipped] = Path("cache/checks").iterdir()
    assert read_entry(skipped).metadata == {"reason": "It needs a PSF."}


def test_results_make_boards_a_sweep_and_a_site(sources):
    boards = sb.leaderboard()
    [sweep] = boards.sweeps
    assert (sweep.option, len(sweep.boards)) == ("train", 2)
    text = boards.render("markdown")
    assert all(word in text for word in ("17.73", "13.18", "10.56", "12.66", "broken on purpose"))
    page = boards.save("site", "html").with_name("rgb-smoke.html")
    assert '<img src="pictures/' in page.read_text()


@pytest.mark.parametrize(
    ("file", "method", "row", "frames", "pixels"),
    [
        ("stream.onnx", None, "lab/net_Averaging", "lab_x_test_0", [0.234554, 0.691819]),
        ("net.safetensors", "net.py:Net", "lab/net_Net", "lab_x_test_0", [0.294532, 0.769754]),
        (
            "adjoint.safetensors",
            "net.py:Adjoint",
            "blur/net_Adjoint",
            "blur_x_test",
            [0.116532, 0.150247],
        ),
    ],
)
def test_cached_weights_and_model_files_give_their_images(
    sources, file, method, row, frames, pixels
):
    verdict = sb.verify(result_file(row), rescore=True, device="cpu")
    assert (verdict.problems, verdict.level) == ([], "weights")
    shutil.rmtree("cache")
    model = sb.load_model(file, method=method, device="cpu")
    assert model(sources[frames])[-1, 0, :2] == pytest.approx(pixels, abs=1e-5)
    assert model.source.exported_by == "scatterbench 0.3.0"
