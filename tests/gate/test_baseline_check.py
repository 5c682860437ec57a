import runpy
from pathlib import Path
from shutil import rmtree

import pytest
from click.testing import CliRunner

import made_up
from made_up import result
from support import ROOT

MAIN = runpy.run_path(str(ROOT / "tests/baseline/check.py"))["main"]


@pytest.fixture
def check():
    made_up.save(Path("baseline"), [result()])

    def check(fresh, *flags):
        rmtree("fresh", ignore_errors=True)
        made_up.save(Path("fresh"), [fresh])
        return CliRunner().invoke(MAIN, ["fresh", "--baseline", "baseline", *flags])

    return check


@pytest.mark.parametrize("change", [{"psnr": 25.02}, {"psnr": 24.98}, {"noise": 0.4}])
def test_a_move_either_way_needs_a_new_version(check, change):
    moved, raised = result(**change), result(version="2", **change)
    for flags in ([], ["--update"], []):
        assert "raise its version" in check(moved, *flags).output
    assert "make baseline" in check(raised).output
    assert [check(raised, "--update").exit_code, check(raised).exit_code] == [0, 0]


def test_rounding_passes_and_cannot_add_up(check):
    assert check(result(psnr=25.004, source="tidied"), "--update").exit_code == 0
    assert check(result(psnr=25.008)).exit_code == 1


def test_a_failed_run_never_enters_the_baseline(check):
    assert "net failed" in check(result(error="No.", version="2"), "--update").output
