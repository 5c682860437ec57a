"""A bundle is the same dataset in another lab, and nothing in one is trusted."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import scatterbench as sb
from scatterbench.data.imported import imported_folder
from scatterbench.report.tables.run import run_tables
from support import cli

pytestmark = pytest.mark.usefixtures("empty_cache")


def import_lab(seed=0):
    rng = np.random.default_rng(seed)
    target, psf = rng.random((60, 12, 12)), rng.exponential(size=(9, 9))
    speckle = np.uint16(20 * signal.convolve(target, psf[None]))
    np.savez("lab.npz", speckle=speckle, target=target, psf=psf)
    sides = "lab.npz:speckle", "lab.npz:target"
    sb.import_dataset("lab", *sides, psf="lab.npz:psf", speckle_crop=12, rank_by="pcc")


def go_to_another_lab(monkeypatch):
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(Path("other-lab").absolute()))


def score(suite, name):
    images = sb.load_dataset(suite).target / 2
    return sb.score(images, suite=suite, name=name, preset="quick", results="results")


def test_results_from_two_labs_verify_and_share_a_board_whatever_the_name(monkeypatch):
    import_lab()
    ours, original = score("lab", "ours"), sb.load_dataset("lab", "train")
    credit = ["--licence", "CC BY 4.0", "--citation", "Our paper"]
    assert cli("data", "export", "lab", "--out", "lab.zip", *credit).exit_code == 0
    assert b"lab.npz" not in zipfile.ZipFile("lab.zip").read("dataset.json")
    go_to_another_lab(monkeypatch)
    import_lab(seed=1)
    assert "Licence: CC BY 4.0" in cli("data", "import", "theirs", "--bundle", "lab.zip").stdout
    copy = sb.load_dataset("theirs", "train")
    np.testing.assert_array_equal(copy.calibration.psfs, original.calibration.psfs)
    np.testing.assert_array_equal(copy.labels["object"], original.labels["object"])
    assert (
        sb.verify(ours.path).passed
        and score("theirs", "new").result.protocol == ours.result.protocol
    )
    [board] = sb.leaderboard(suites=["theirs"]).boards
    assert {"ours", "new"} < {row.name for row in board.rows}
    assert [s.citation for s in sb.list_specs("datasets") if s.name == "theirs"] == [
        "Our paper (CC BY 4.0)"
    ]


def test_a_bundle_and_a_labs_own_data_of_that_name_are_told_apart(monkeypatch):
    import_lab()
    sb.export_dataset("lab", "lab.zip")
    go_to_another_lab(monkeypatch)
    import_lab(seed=1)
    sb.import_dataset("theirs", bundle="lab.zip")
    results = {name: score(name, "half").result for name in ("lab", "theirs")}
    printed = [shown.table.context for shown in run_tables([*results.values()])]
    for contexts in (printed, [board.context for board in sb.leaderboard().boards]):
        assert [context.split(", ")[3] for context in contexts] == [
            "imported as lab",
            "imported as theirs",
        ]
    for name, result in results.items():
        assert [b.protocol for b in sb.leaderboard(suites=[name]).boards] == [result.protocol]


def test_a_challenge_holds_no_test_target(monkeypatch):
    import_lab()
    test = sb.load_dataset("lab")
    sb.export_dataset("lab", "challenge.zip", without_test_targets=True)
    names = zipfile.ZipFile("challenge.zip").namelist()
    assert [name for name in names if name.startswith("test")] == ["test/speckle.npy"]
    go_to_another_lab(monkeypatch)
    imported = sb.import_dataset("contest", bundle="challenge.zip")
    frames = np.load(imported_folder("contest") / "test" / "speckle.npy")
    np.testing.assert_allclose(frames, np.rint(frames), atol=1e-3)  # The camera's counts.
    np.testing.assert_allclose(frames / imported.speckle.range[1], test.speckle, rtol=1e-6)
    assert imported.speckle.crop is None
    assert [[s.name for s in x.sets] for x in sb.list_specs("suites") if x.name == "contest"] == [
        ["val"]
    ]


def test_a_forgotten_flag_does_not_put_the_answers_in_a_challenge():
    import_lab()
    lines = []
    sb.export_dataset("lab", "challenge.zip", without_test_targets=True, say=lines.append)
    assert [line.split(":")[0] for line in lines if line.endswith("(withheld)")] == ["test"]
    with pytest.raises(sb.InputError, match="--replace"):
        sb.export_dataset("lab", "challenge.zip")
    assert "test/target.npy" not in zipfile.ZipFile("challenge.zip").namelist()


def test_a_challenge_whose_answers_are_in_its_training_data_is_refused():
    rng = np.random.default_rng(0)
    target, splits = rng.random((12, 12, 13)), ("train", "val", "test")
    arrays = {f"X{split}": rng.random(target.shape) for split in splits}
    np.savez("seen.npz", **arrays, **{f"Y{split}": target for split in splits})
    sides, axes = ("seen.npz:X{split}", "seen.npz:Y{split}"), {"speckle_axes": "NHW"}
    sb.import_dataset("seen", *sides, keep_seen_objects=True, target_axes="NHW", **axes)
    with pytest.raises(sb.InputError, match="12 test targets are in train"):
        sb.export_dataset("seen", "challenge.zip", without_test_targets=True)


def test_generated_frames_travel_as_a_dataset_of_their_own():
    sb.export_dataset("bent-fiber", "fibre.zip", preset="smoke")
    imported = sb.import_dataset("fibre", bundle="fibre.zip")
    assert imported.origin == "measured medium, computed frames" and "70um" in imported.splits
    assert imported.known_as.startswith("bent-fiber-")


def described(**changes):
    return lambda files: {"dataset.json": json.dumps(json.loads(files["dataset.json"]) | changes)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda files: {"../outside.npy": b""}, "no part of a bundle"),
        (lambda files: {"../speckle.npy": b""}, "no part of a bundle"),
        (
            lambda files: {"test/target.npy": files["val/target.npy"]},
            "not the one that it describes",
        ),
        (lambda files: {"train/speckle.npy": files["train/speckle.npy"][:-9]}, "damaged"),
        (lambda files: {"dataset.json": b" " * 2**21}, "past the limit"),
        (lambda files: {"train/calibration.npz": b"text"}, "damaged"),
        (described(format=99), "newer"),
        (described(origin="<b>"), "damaged"),
        (described(known_as="../x"), "cannot be a name"),
    ],
)
def test_a_bad_bundle_is_refused_and_stores_nothing(change, cause, empty_cache):
    import_lab()
    with zipfile.ZipFile(sb.export_dataset("lab", "lab.zip")) as good:
        files = {name: good.read(name) for name in good.namelist()}
    with zipfile.ZipFile("bad.zip", "w") as bad:
        for name, content in (files | change(files)).items():
            bad.writestr(name, content)
    with pytest.raises(sb.InputError, match=cause):
        sb.import_dataset("bad", bundle="bad.zip")
    assert [path.name for path in (empty_cache / "imported").iterdir() if path.is_dir()] == ["lab"]


def test_a_damaged_bundle_is_called_that_under_any_name():
    with zipfile.ZipFile("bad.zip", "w") as bad:
        bad.writestr("dataset.json", "{")
    with pytest.raises(sb.InputError, match="description is damaged"):
        sb.import_dataset("newer", bundle="bad.zip")


def test_a_flag_that_a_bundle_would_ignore_is_refused():
    with pytest.raises(sb.InputError, match="leave out --speckle-crop"):
        sb.import_dataset("lab", bundle="lab.zip", speckle_crop=8)
