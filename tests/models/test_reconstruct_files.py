import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from data.lab_files import noise, save
from scatterbench import score
from scatterbench.data.importing.importer import import_dataset
from scatterbench.errors import InputError
from scatterbench.models.reconstruct_files import reconstruct
from scatterbench.protocol.result_file import load_result
from support import cli

X, Y = noise(70, (20, 28), top=4095, dtype=np.uint16), noise(70, (12, 16), seed=1)
# With the `speckle` control, which returns its input, the output shows the preprocessing.
PREPARED = X[59:, 4:16, 6:22] / 4095


def import_lab(folder, white=4095):
    sources = (f"{folder}/{{split}}/{side}" for side in "xy")
    import_dataset("lab", *sources, speckle_crop=(12, 16), speckle_range=(0, white))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for split, rows in (("train", slice(59)), ("test", slice(59, 70))):
        save(f"{folder}/{split}/x/{{}}.png", X[rows])
        save(f"{folder}/{split}/y/{{}}.png", Y[rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCATTERBENCH_CACHE", str(folder / "cache"))
        patch.chdir(folder)
        import_lab(folder)
        done = cli("run", "--method", "speckle", "--suite", "lab", "--preset", "smoke", "--json")
    run = next(run for run in json.loads(done.stdout) if run["method"] == "speckle")
    return folder, folder / run["path"]


@pytest.fixture
def lab(trained, monkeypatch):
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(trained[0] / "cache"))
    return trained


@pytest.mark.parametrize(("out", "read"), [("out.npy", np.load), ("out.tif", tifffile.imread)])
def test_new_frames_are_prepared_as_the_import_was(lab, out, read):
    folder, result = lab
    assert cli("reconstruct", result, folder / "test/x", "--out", out).exit_code == 0
    np.testing.assert_allclose(read(out), PREPARED, atol=1e-6)


def test_a_folder_of_output_scores_as_the_run_did(lab):
    folder, result = lab
    scored = score(reconstruct(result, folder / "test/x", "out"), folder / "test/y")
    assert scored.scores["psnr"] == pytest.approx(
        load_result(result).sets["test"].scores["psnr"], abs=1e-3
    )


def test_the_frames_of_a_stack_are_numbered(lab):
    np.save("clip.npy", X[59:])
    reconstruct(lab[1], "clip.npy", "out", sequences=True)
    written = [np.asarray(Image.open(f"out/clip_{n:02}.png")) / 65535 for n in range(1, 12)]
    np.testing.assert_allclose(written, PREPARED, atol=1e-4)


def test_frames_of_another_size_are_cropped_only_if_they_are_said_to_be_centred(lab):
    np.save("new.npy", X[59:, 2:-2, 3:-3])
    refusal = cli("reconstruct", lab[1], "new.npy", "--out", "out.npy")
    assert (refusal.exit_code, "--centred" in refusal.stderr) == (2, True)
    assert cli("reconstruct", lab[1], "new.npy", "--out", "out.npy", "--centred").exit_code == 0
    np.testing.assert_allclose(np.load("out.npy"), PREPARED, atol=1e-6)


def test_frames_on_another_scale_need_their_range(lab):
    np.save("new.npy", X[59:] / 4095)
    with pytest.raises(InputError, match=r"new\.npy is float32.*--speckle-range"):
        reconstruct(lab[1], "new.npy", "out.npy")
    out = reconstruct(lab[1], "new.npy", "out.npy", speckle_range=(0, 1))
    np.testing.assert_allclose(np.load(out), PREPARED, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.float64])
def test_counts_are_taken_in_any_type_but_not_with_more_bits(lab, dtype):
    np.save("new.npy", X[59:].astype(dtype))
    out = reconstruct(lab[1], "new.npy", "out.npy")
    np.testing.assert_allclose(np.load(out), PREPARED, atol=1e-6)
    np.save("new.npy", 16 * X[59:].astype(dtype))
    with pytest.raises(InputError, match=r"scale of 0 to 4095.*--speckle-range"):
        reconstruct(lab[1], "new.npy", "bright.npy")


@pytest.mark.parametrize(
    ("out", "replace", "cause"),
    [
        ("new.npy", True, "source file"),
        ("earlier.npy", False, "--replace"),
        (".", True, "new or empty folder"),
        ("one.png", False, "cannot hold 2 frames"),
        ("out.gif", False, "must be a folder"),
    ],
)
def test_nothing_is_written_over(lab, out, replace, cause):
    np.save("new.npy", X[:2])
    np.save("earlier.npy", Y[:2])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=cause):
        reconstruct(lab[1], "new.npy", out, replace=replace)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_an_absent_or_replaced_import_is_refused(trained, empty_cache):
    folder, result = trained
    with pytest.raises(InputError, match="'lab', which is not here"):
        reconstruct(result, folder / "test/x", "out")
    import_lab(folder, white=8191)
    with pytest.raises(InputError, match="replaced by a different import"):
        reconstruct(result, folder / "test/x", "out")


def test_dim_frames_and_hot_pixels_get_the_scale_that_the_import_found(trained, empty_cache):
    import_dataset(
        "lab", *(f"{trained[0]}/{{split}}/{side}" for side in "xy"), speckle_crop=(12, 16)
    )
    done = cli("run", "--method", "speckle", "--suite", "lab", "--preset", "smoke", "--json")
    result = next(run["path"] for run in json.loads(done.stdout) if run["method"] == "speckle")
    dim = X[59:] // 8
    dim[:, 9, 9] = 65535
    np.save("dim.npy", dim)
    expected = (dim[:, 4:16, 6:22] / 4095).clip(0, 1)
    np.testing.assert_allclose(
        np.load(reconstruct(result, "dim.npy", "o.npy")), expected, atol=1e-6
    )


@pytest.mark.parametrize("stored_format", [1, 2])
def test_new_files_are_read_as_the_imports_version_read_them(lab, stored_format):
    described = lab[0] / "cache/imported/lab/dataset.json"
    original = described.read_text()
    described.write_text(json.dumps(json.loads(original) | {"format": stored_format}))
    half_turn = [(274, "H", 1, 3)]
    tifffile.imwrite("new.tif", X[59], photometric="miniswhite", extratags=half_turn)
    try:
        out = reconstruct(lab[1], "new.tif", "out.npy", speckle_range=(0, 65535))
    finally:
        described.write_text(original)
    expected = 65535 - X[59] if stored_format == 1 else np.rot90(X[59], 2)
    np.testing.assert_allclose(np.load(out)[0], expected[4:16, 6:22] / 65535, atol=1e-6)


def test_colour_frames_are_on_the_scale_of_the_training_frames(lab):
    tifffile.imwrite("new.tif", X[59, ..., None] * np.uint16([0, 1, 0]))
    out = reconstruct(lab[1], "new.tif", "out.npy")
    np.testing.assert_allclose(np.load(out)[0], 0.587 * PREPARED[0], atol=1e-6)
