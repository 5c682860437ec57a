"""Images from any tool become a row, with the very scores that a run would give them."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy import io

import scatterbench as sb
from support import cli

SETS = ("rho-1.0", "rho-0.9", "rho-0.7", "rho-0.5")
SMOKE = {"name": "mine", "preset": "smoke"}


def images(side="speckle"):
    return {name: getattr(sb.load_dataset("fiber", name, preset="smoke"), side) for name in SETS}


def as_npz():
    np.savez("out.npz", **{name: sb.as_float(frames) for name, frames in images().items()})
    return "out.npz"


def as_mat():
    stacks = {name.replace("-", "_").replace(".", "_"): s for name, s in images().items()}
    io.savemat("out.mat", {name: np.moveaxis(stack / 255, 0, 2) for name, stack in stacks.items()})
    return "out.mat"


def as_folders(root):
    for name, frames in images().items():
        (root / name).mkdir(parents=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(root / name / f"{number}.png")
    return root


def test_the_speckle_controls_images_get_exactly_its_scores(tmp_path):
    [control] = sb.run("speckle", "fiber", preset="smoke", progress=False)
    for source in (as_npz(), as_mat(), as_folders(tmp_path / "out"), images()):
        result = sb.score(source, suite="fiber", **SMOKE).result
        assert result.sets == control.result.sets and result.protocol == control.result.protocol
    words = ["score", "out.npz", "--suite", "fiber", "--name", "mine", "--preset", "smoke"]
    [printed] = json.loads(cli(*words, "--seed", "1", "--json").stdout)
    assert (printed["status"], printed["timing"]) == ("ok", None)
    assert cli(*words).exit_code == cli("verify", printed["path"]).exit_code == 0
    boards = sb.leaderboard()
    [row] = (row for row in boards.boards[0].rows if row.name == "mine")
    assert row.seeds == [0, 1] and "Made outside" in boards.render("markdown")
    assert boards.save("site", "html").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda sets: {"rho-1.0": sets["rho-1.0"]}, "no reconstructions of the set rho-0.9"),
        (
            lambda sets: {name: frames[1:] for name, frames in sets.items()},
            "48 targets.* 47 images",
        ),
        (lambda sets: {name: frames.mT for name, frames in sets.items()}, "rows and columns"),
        (lambda sets: {name: frames / 127.5 - 1 for name, frames in sets.items()}, "-1 as black"),
        (lambda sets: {name: frames * 1.0 for name, frames in sets.items()}, "scale is unclear"),
        (lambda sets: {name: frames * np.nan for name, frames in sets.items()}, "NaN"),
    ],
)
def test_what_would_score_wrongly_is_refused(change, cause, tmp_path):
    with pytest.raises(sb.InputError, match=cause):
        sb.score(change(images("target")), suite="fiber", **SMOKE)
    assert not list(tmp_path.glob("results/*/*"))


def test_a_gap_in_the_files_numbers_is_refused(tmp_path):
    folder = as_folders(tmp_path / "out") / "rho-0.9"
    (folder / "3.png").rename(folder / "48.png")
    with pytest.raises(sb.InputError, match="number 4 in place of 3"):
        sb.score(folder.parent, suite="fiber", **SMOKE)


def test_a_controls_name_displaces_nothing():
    run = sb.score(images("target"), suite="fiber", name="black", preset="smoke")
    assert sb.load_result(run.path).sets["rho-1.0"].summary["psnr"].mean == 100
    assert sum(row.method.label == "black" for row in sb.leaderboard().boards[0].rows) == 2


def test_one_set_takes_any_source():
    targets = sb.load_dataset("mist-digits", preset="smoke").target
    np.savez("out.npz", restored=targets)
    assert (
        sb.score("out.npz", suite="fidelity", **SMOKE).brief()["sets"]["digits"]["psnr"]["min"]
        == 100
    )


def test_evaluate_can_leave_the_timing_out():
    run = sb.evaluate(lambda speckle: speckle, "fiber", timing=False, progress=False, **SMOKE)
    assert run.status == "ok" and run.brief()["timing"] is None
