"""Who is given a dataset's medium, and what happens to a method that does not apply."""

import json
import re

import numpy as np
import pytest

import scatterbench as sb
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
