"""Who is given a dataset's medium, and what happens to a method that does not apply."""

import json
import re

import numpy as np
import pytest
from scipy import signal

import scatterbench as sb
from scatterbench.progress import Monitor
from scatterbench.runs.plan.planning import make_plan
from scatterbench.training.samples import to_tensor
from support import ROOT, cli, write

LAB = """
    import scatterbench as sb

    class Blind(sb.Method):
        def __init__(self, geometry):
            super().__init__(geometry)
            if not isinstance(geometry.medium, sb.TransmissionMatrix):
                raise sb.NotApplicable("It needs a matrix.")
        def forward(self, speckle):
            medium = self.geometry.medium
            field = medium.light_in(speckle).abs().sqrt() + 0j
            return medium.adjoint(field.expand(-1, len(medium.matrices), -1, -1)).abs().tanh()

    class Knowing(Blind):
        uses = ("medium",)
"""


@pytest.fixture(autouse=True)
def _lab():
    write("lab.py", LAB)


def test_only_a_method_that_declares_the_medium_gets_it():
    methods = ["--method", "lab.py:Blind", "--method", "lab.py:Knowing"]
    outcome = cli("run", *methods, "--suite", "fiber", "--preset", "smoke", "--json")
    blind, knowing = json.loads(outcome.stdout)
    assert (outcome.exit_code, knowing["status"]) == (0, "ok")
    assert (blind["status"], blind["reason"]) == ("skipped", "It needs a matrix.")
    assert "Blind" not in sb.leaderboard("results").render("markdown")
    # The weights hold the calibration, so they need no dataset.
    np.save("frames.npy", sb.load_dataset("fiber", "rho-1.0", preset="smoke").speckle)
    assert cli("reconstruct", knowing["path"], "frames.npy", "--out", "out.npy").exit_code == 0
    assert np.load("out.npy").std() > 0


def test_plugin_check_finds_a_medium_that_the_method_applies_to():
    sb.assert_conforms("lab.py:Knowing")
    [check] = sb.check_method("lab.py:Blind")
    assert "It needs a matrix" in check.problem


def test_the_manuals_method_deconvolves():
    page = (ROOT / "docs/calibration.md").read_text()
    names, pairs = {}, sb.load_dataset("lensless", "train", preset="smoke").take(slice(4))
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    geometry = sb.Geometry.of(pairs.speckle.shape, pairs.target.shape, pairs.calibration)
    frames, targets = (to_tensor(side) for side in (pairs.speckle, pairs.target))
    few, many = ((names["Landweber"](geometry, n)(frames) - targets).norm() for n in (5, 50))
    assert many < few < targets.norm()


def suite_of(suite, test_on=()):
    [prepared] = make_plan([], [suite], "quick", 0, Monitor(), test_on=test_on).prepare(Monitor())
    return prepared


def import_day(name, brightness=1.0, psf_noise=0.0):
    rng = np.random.default_rng(0)
    target, psf = rng.random((3, 20, 12, 12)), rng.exponential(size=(9, 9))
    frames = signal.convolve(target, psf[None, None])
    frames *= 2000 / frames.max()
    frames[0] *= brightness
    arrays = {"psf": psf + psf_noise * rng.random((9, 9))}
    for split, seen, shown in zip(("train", "val", "test"), frames, target, strict=True):
        arrays |= {f"X{split}": np.uint16(seen), f"Y{split}": shown}
    np.savez("day.npz", **arrays)
    sides = "day.npz:X{split}", "day.npz:Y{split}"
    return sb.import_dataset(name, *sides, psf="day.npz:psf", replace=True)


def test_another_calibration_of_the_same_frames_is_another_board(empty_cache):
    ids = []
    for noise in (0, 0, 0.2):
        import_day("lab", psf_noise=noise)
        ids.append(suite_of("lab").protocol.id)
    assert ids[0] == ids[1] != ids[2]


def test_a_tested_import_is_put_on_the_scale_of_the_training_one(empty_cache):
    assert import_day("monday").speckle.range != import_day("tuesday", 1.2).speckle.range
    tested = suite_of("monday", ["tuesday"]).sets["test"].pairs()
    np.testing.assert_allclose(tested.speckle, sb.load_dataset("monday").speckle, rtol=1e-6)
