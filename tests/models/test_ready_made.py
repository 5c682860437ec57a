"""Holds the committed models to their rows."""

import runpy

import numpy as np
import pytest

import scatterbench as sb
from support import ROOT

BOARDS = ROOT / "leaderboards"
SCRIPT = runpy.run_path(str(BOARDS / "export_models.py"))


@pytest.mark.parametrize("method", SCRIPT["MODELS"])
def test_a_committed_model_scores_as_its_row(method):
    row = sb.load_result(BOARDS / f"models/{method}.json")
    assert SCRIPT["problem"](BOARDS / f"models/{method}.onnx", row, count=60) is None


def test_the_sample_frames_give_the_rows_pictures():
    folder, row = BOARDS / "models", sb.load_result(BOARDS / "models/glimpse.json")
    pictures = sb.reconstruct(folder / "glimpse.onnx", folder / "simulated-mist", "pictures")
    psnr = sb.score(pictures, folder / "simulated-targets").scores["psnr"]
    np.testing.assert_allclose(psnr, row.sets["digits"].scores["psnr"][: len(psnr)], atol=0.1)
    assert sum(file.stat().st_size for file in folder.rglob("*.*")) <= SCRIPT["MOST_BYTES"]
