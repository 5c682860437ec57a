"""What users stored with a release opens in every later one. Never regenerate these archives."""

import zipfile

import numpy as np
import pytest

import scatterbench as sb
from support import ROOT, cli

ARCHIVES = sorted((ROOT / "tests/formats").glob("*.zip"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_stored_data_weights_and_results_open_whole(archive, empty_cache):
    """Each holds lab.npz, its import `lab`, a trained network's weights, and their results."""
    with zipfile.ZipFile(archive) as stored:
        stored.extractall(empty_cache.parent)
    with np.load("lab.npz") as source:
        for split in ("train", "val", "test"):
            pairs = sb.load_dataset("lab", split)
            assert (pairs.speckle == source[f"x_{split}"]).all()
            assert (pairs.target == source[f"y_{split}"]).all()
    [result] = (empty_cache.parent / "results").glob("lab/net*.json")
    verdict = sb.verify(result, rescore=True, device="cpu")
    assert (verdict.problems, verdict.level) == ([], "weights")
    assert cli("reconstruct", result, "lab.npz:x_test", "--out", "images.npy").exit_code == 0
    scored = sb.score("images.npy", "lab.npz:y_test")
    expected = sb.load_result(result).sets["test"].scores["psnr"]
    assert scored.scores["psnr"] == pytest.approx(expected, abs=1e-3)
    assert (
        '<img src="pictures/'
        in sb.leaderboard().save("site", "html").with_name("lab-quick.html").read_text()
    )
