import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy import io

import scatterbench as sb
from data.lab_files import assert_holds, noise
from scatterbench.data import sheet
from scatterbench.data.importing.importer import import_dataset
from scatterbench.data.viewing import load_dataset
from support import cli

X, Y = noise(12, top=65535, dtype=np.uint16), noise(12, (16, 16), seed=1)


@pytest.fixture
def lab(empty_cache):
    np.savez("d.npz", xtrain=X[:9], xtest=X[9:], ytrain=Y[:9], ytest=Y[9:])
    import_dataset("lab", "d.npz:x{split}", "d.npz:y{split}")


def test_an_export_holds_floats_and_imports_again(lab):
    assert cli("data", "export", "lab", "--out", "out/lab.npz").exit_code == 0
    with np.load("out/lab.npz") as arrays:
        assert arrays["test_speckle"].dtype == arrays["train_target"].dtype == np.float32
        np.testing.assert_allclose(arrays["test_speckle"], X[9:] / 65535, atol=1e-7)
    import_dataset("again", "out/lab.npz:{split}_speckle", "out/lab.npz:{split}_target")
    assert_holds(X / 65535, Y / 255, "again")


def test_an_export_writes_over_nothing_but_itself(lab):
    source = Path("d.npz").read_bytes()
    outs = ("lab.npz", "lab.npz", "d.npz", "lab.txt")
    assert [cli("data", "export", "lab", "--out", out).exit_code for out in outs] == [0, 0, 2, 2]
    assert Path("d.npz").read_bytes() == source


def test_a_sheet_writes_over_nothing_but_a_sheet(lab):
    def show(out, *flags):
        return cli("data", "show", "lab", "--out", out, *flags).exit_code

    assert [show("sheet.png"), show("sheet.png"), show("sheet.pdf")] == [0, 0, 2]
    with Image.open("sheet.png") as ours:
        Image.effect_noise(ours.size, 50).save("photo.png")
    Path("notes.png").write_text("Mine")
    for name in ("photo.png", "notes.png"):
        mine = Path(name).read_bytes()
        assert (show(name), Path(name).read_bytes()) == (2, mine)
        assert show(name, "--replace") == 0


def test_the_sheet_shows_the_targets(lab):
    assert "lab: measured data" in cli("data", "show", "lab").stdout
    picture = np.asarray(Image.open("lab-sheet.png"))
    bottom, left = len(picture) - sheet.MARGIN - sheet.GAP, sheet.MARGIN + sheet.LABEL_WIDTH
    cell = picture[bottom - sheet.CELL : bottom, left : left + sheet.CELL]
    np.testing.assert_array_equal(cell[:: sheet.CELL // 16, :: sheet.CELL // 16], Y[9])


def test_built_in_data_follow_the_seed_and_say_that_they_are_simulated():
    flags = ("--preset", "smoke", "--data-seed", 1)
    assert "simulated" in cli("data", "export", "mist-shapes", "--out", "m.npz", *flags).stdout
    same, other = (load_dataset("mist-shapes", data_seed=s, preset="smoke") for s in (1, 0))
    with np.load("m.npz") as arrays:
        assert np.corrcoef(arrays["test_speckle"].ravel(), same.speckle.ravel())[0, 1] > 0.9999
    assert not np.array_equal(same.speckle, other.speckle)


@pytest.mark.parametrize("name", ["fiber", "generalization"])
def test_every_format_holds_the_same_arrays(name):
    for suffix in ("npz", "mat", "h5", "mat", "h5"):
        sb.export_dataset(name, f"data.{suffix}", preset="smoke")
    matlab = io.loadmat("data.mat", squeeze_me=True)
    with np.load("data.npz") as arrays, h5py.File("data.h5") as hdf5:
        assert {"fiber": "rho-0.5_target", "generalization": "shapes_target"}[name] in arrays
        for key, values in arrays.items():
            stored = hdf5[key].asstr() if values.dtype.kind == "U" else hdf5[key]
            np.testing.assert_array_equal(stored[()], values)
            np.testing.assert_array_equal(matlab[re.sub(r"\W", "_", key)], values.squeeze())
    with pytest.raises(sb.InputError, match="replace"):
        sb.export_dataset("diffuser", "data.mat", preset="smoke")
