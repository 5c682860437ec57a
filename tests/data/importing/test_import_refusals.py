"""Bad input gets exit 2 and a message with the file and the cause, and leaves nothing behind."""

import pickle
import re
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from data.lab_files import assert_holds, noise, save, save_mat73
from scatterbench.data.catalog import load_registry
from scatterbench.data.imported import imported_folder, imported_root
from scatterbench.data.importing.formats import matlab
from support import cli

X, Y = noise(6), noise(6, seed=1)


@pytest.fixture(autouse=True)
def _folders(empty_cache):
    save("x/{}.png", X)
    save("y/{}.png", Y)
    np.save("y.npy", Y)


def run(*flags, speckle="x", target="y", name="lab"):
    sources = () if "--manifest" in flags else ("--speckle", speckle, "--target", target)
    return cli("data", "import", name, *sources, *flags)


def refused(expected, *flags, **sources):
    done = run(*flags, **sources)
    assert done.exit_code == 2
    assert re.search(expected, done.stderr), done.stderr
    assert not [path for path in imported_root().glob("*") if path.is_dir()]
    return done.stderr


def test_unpaired_files():
    Path("y/4.png").unlink()
    refused(r"no target for x.4\.png")
    refused(r"no speckle for x.4\.png", speckle="y", target="x")
    refused(r"y.5\.png.*without gaps", speckle="y", target="y.npy")
    assert run("--skip-unpaired").exit_code == 0
    assert_holds(np.delete(X, 3, 0) / 255, np.delete(Y, 3, 0) / 255)


def test_duplicate_id():
    save("x/00{}.bmp", X[:1])
    refused(r"Duplicate id: x.001\.bmp and x.1\.png")


def test_unequal_counts():
    np.save("x.npy", X[:5])
    refused(r"5 frames in x\.npy, but 6 in y\.npy", speckle="x.npy", target="y.npy")


def test_targets_of_several_sizes_are_refused_with_the_flag_that_fixes_it():
    save("y/3.png", Y[2:3].repeat(2, axis=1))
    assert "--target-size" in cli("score", "x", "y").stderr
    refused("--target-size")
    assert run("--target-size", "12x20").exit_code == 0
    assert_holds(X / 255, Y / 255)


def test_mixed_sizes_and_types():
    save("x/3.png", X[:1, :10])
    refused(r"x.3\.png is 10×20, but x.1\.png is 12×20")
    refused(r"Cannot crop x.3\.png", "--speckle-crop", 11)
    save("x/3.png", X[:1].astype(np.uint16))
    refused(r"x.3\.png is uint16, but x.1\.png is uint8")


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "inf"), (1j, "complex")])
def test_values_that_are_not_intensities(value, cause):
    frames = (X / 255).astype(type(value))
    frames[3, 5, 5] = value
    np.save("x.npy", frames)
    refused(rf"x\.npy.*{cause}", speckle="x.npy")


WRITERS = {
    "png": lambda path: save(path, X[:1]),
    "jpg": lambda path: save(path, noise(1, (64, 64))),
    "bmp": lambda path: save(path, noise(1, (64, 64))),
    "tif": lambda path: tifffile.imwrite(path, X),
    "tiff": lambda path: [tifffile.imwrite(path, frame, append=True) for frame in X],
    "npy": lambda path: np.save(path, X),
    "npz": lambda path: np.savez(path, X),
    "mat": lambda path: savemat(path, {"x": X}),
    "h5": lambda path: save_mat73(path, x=X),
}


@pytest.mark.parametrize("kept", [0, 0.5, 0.8])
@pytest.mark.parametrize("suffix", WRITERS)
def test_truncated_files(suffix, kept):
    path = Path(f"cut.{suffix}")
    WRITERS[suffix](str(path))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    refused(rf"{path}.*truncated", speckle=path)


@pytest.mark.parametrize("key", [":z", ":z{split}", ""])
def test_an_absent_key_lists_those_present(key):
    np.savez("d.npz", frames=X, labels=Y)
    refused(r"d\.npz.*frames, labels", speckle=f"d.npz{key}")


class Telltale:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("file", ["a.npy", "a.npz", "b.npy", "b.npz", "b.pkl"])
def test_pickles_are_never_loaded(file):
    if file.startswith("b"):
        Path(file).write_bytes(pickle.dumps(Telltale()))
    else:
        (np.save if file.endswith("y") else np.savez)(file, np.array([Telltale()]))
    refused(rf"{file}.*pickle", speckle=file)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    content = bytearray(Path("x/1.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("x/1.png").write_bytes(content)
    refused(r"1\.png.*limit of 67,108,864 pixels")


@pytest.mark.parametrize("shape", [(5, 10**5, 10**5), (10**8, 8, 8), (10**5, 2000, 2000)])
def test_a_huge_array_is_refused_from_its_header(shape):
    with h5py.File("big.h5", "w") as file:
        file.create_dataset("x", shape, "f4", chunks=True)
    refused(r"big\.h5.*limit", speckle="big.h5")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_large_mat_v5_variable_is_refused_and_hinders_no_other(monkeypatch, compressed):
    monkeypatch.setattr(matlab, "MAX_WHOLE_BYTES", 2000)
    large = np.zeros((12, 20, 60), np.uint8)
    savemat("x.mat", {"x": large, "s": {"x": large}, "t": {"x": X}}, do_compression=compressed)
    for key in ("x", "s.x"):
        refused(r"x\.mat.*-v7\.3", speckle=f"x.mat:{key}")
    assert run("--speckle-axes", "NHW", speckle="x.mat:t.x").exit_code == 0


@pytest.mark.parametrize("suffix", ["mat", "h5", "npz", "npy", "png", "tif", "mp4"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:" + "ab" * 32, "LFS pointer"),
        ("# Created by Octave 9.2.0\n# name: x\n" + " 7 8\n" * 50, "text file from Octave"),
        ("<!DOCTYPE html>\n<title>Sign in to download</title>\n" * 9, "a text file"),
    ],
)
def test_a_file_that_holds_no_data_is_named_for_what_it_is(suffix, content, cause):
    Path(f"x.{suffix}").write_text(content)
    refused(rf"x\.{suffix}.*{cause}", speckle=f"x.{suffix}")


@pytest.mark.parametrize(
    ("top", "dtype"), [(4095, np.uint16), (255, np.uint16), (1, np.uint8), (255, np.int64)]
)
def test_a_sliver_of_the_range_is_refused_with_the_flag_that_fixes_it(top, dtype):
    np.save("y.npy", targets := noise(6, seed=1, top=top, dtype=dtype))
    flag = re.search(r"--target-range \S+", refused(r"y\.npy", target="y.npy"))[0]
    assert run(*flag.split(), target="y.npy").exit_code == 0
    assert_holds(X / 255, targets / top)


def test_splits_on_different_scales():
    np.savez("d.npz", xtrain=X[:4], xtest=X[4:], ytrain=Y[:4] / 255, ytest=Y[4:] * 1.0)
    refused(r"d\.npz:ytest is on another scale", speckle="d.npz:x{split}", target="d.npz:y{split}")


def test_ambiguous_axes_and_transparency():
    np.save("x.npy", noise(6, (12, 12)).transpose(1, 2, 0))
    refused(r"x\.npy.*--speckle-axes NHW or --speckle-axes HWN", speckle="x.npy")
    Image.fromarray(np.dstack([X[0], Y[0]])).save("x/1.png")
    refused(r"1\.png.*transparent")


@pytest.mark.parametrize(
    ("expected", "flags", "sources"),
    [
        ("absent does not exist", (), {"speckle": "absent"}),
        (r"No file matches.*holds 1\.png", (), {"speckle": "x/{id}.tif"}),
        (r"'\{idx\}'.*'\{id\}'", (), {"speckle": "x/{idx}.png"}),
        ("the same data", (), {"speckle": "y"}),
        ("cannot be a name", (), {"name": "../lab"}),
        ("A plugin has", (), {"name": "fidelity"}),
        ("needs {condition}", ("--unseen", 3), {}),
        ("conditions are: x", ("--unseen", 3), {"speckle": "{condition}/{id}.png"}),
        ("low to high", ("--target-range", "9:1"), {}),
        ("not a range", ("--target-range", "wide"), {}),
        ("not a size", ("--target-size", "0"), {}),
        ("'psnr'", ("--rank-by", "pnsr"), {}),
        ("or --side-by-side", ("--side-by-side", "x"), {}),
    ],
)
def test_bad_usage(expected, flags, sources):
    refused(expected, *flags, **sources)


@pytest.mark.parametrize(
    ("expected", "content"),
    [
        ("no header", b"x/1.png,y/1.png"),
        ("no pairs", b"speckle,target"),
        ("line 3: the target cell is empty", b"speckle,target\n\nx/1.png,"),
        (r"line 2: there is no file x.9\.png", b"speckle,target\nx/9.png,y/1.png"),
        ("line 2: there are more cells", b"speckle,target\nx/1.png,y/1.png,3"),
        ("Duplicate id", b"speckle,target\nx/1.png,y/1.png\nx/1.png,y/2.png"),
        ("Duplicate id", b"id,speckle,target\n1,x/1.png,y/1.png\n1,x/2.png,y/2.png"),
        ("CSV UTF-8", "speckle,target".encode("utf-16")),
    ],
)
def test_bad_manifests(expected, content):
    Path("pairs.csv").write_bytes(content)
    refused(rf"pairs\.csv.*{expected}", "--manifest", "pairs.csv")


def test_names_cannot_act_on_the_terminal():
    Path("x/1.png").rename("x/\x1b[2J.png")
    assert "\x1b" not in refused("no target")


def test_an_import_is_only_replaced_on_request_and_by_a_whole_one():
    sources = {path: path.read_bytes() for path in Path().glob("[xy]/*")}
    assert run().exit_code == 0
    again = run(speckle="y", target="x")
    assert (again.exit_code, "--replace" in again.stderr) == (2, True)
    Path("cut.npy").write_bytes(Path("y.npy").read_bytes()[:500])
    assert run("--replace", target="cut.npy").exit_code == 2
    assert_holds(X / 255, Y / 255)
    assert run("--replace", speckle="y", target="x").exit_code == 0
    assert_holds(Y / 255, X / 255)
    assert [cli("data", "remove", "lab").exit_code for _ in range(2)] == [0, 2]
    assert "lab" not in load_registry().suites
    assert sources == {path: path.read_bytes() for path in Path().glob("[xy]/*")}


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 2}'])
def test_a_damaged_import_breaks_only_itself(damage):
    run()
    shutil.copytree(imported_folder("lab"), imported_folder("copy"))
    (imported_folder("lab") / "dataset.json").write_text(damage)
    registry = load_registry()
    assert ("copy" in registry.suites, "lab" in registry.suites) == (True, False)
    assert [p.name for p in registry.plugins if p.error and "lab" in p.error] == ["imported:lab"]
    assert run("--replace").exit_code == 0


def test_listing_imports_loads_nothing_heavy():
    run()
    script = (
        "import sys, scatterbench.cli.data, scatterbench.cli.score, scatterbench.cli.reconstruct;"
        "from scatterbench.data.imported import imported_plugins;"
        "print([load().name for load in imported_plugins().values()],"
        " {'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['lab'] set()\n"
