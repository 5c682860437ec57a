"""Runs the examples of the pages on networks and plugins as written, but in the smoke preset."""

import inspect
import re
import shlex
import shutil
import textwrap
from functools import partial

import pytest

import scatterbench as sb
from support import ROOT, cli, run_toy, write

PAGE, PLUGINS = ((ROOT / f"docs/{name}.md").read_text() for name in ("networks", "plugins"))
CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
NETWORK, OWN_LOSS = CODE.findall(PAGE)
EVALUATE, OWN_TRAINING, PACKAGE = CODE.findall(PLUGINS)


def test_a_readers_network_reaches_a_leaderboard_row():
    write("network.py", NETWORK)
    assert len(NETWORK.splitlines()) <= 20
    shutil.copytree(ROOT / "tests/papers", "papers")
    printed = {}
    for line in re.findall(r"^scatterbench (.*)", PAGE, re.MULTILINE):
        words = shlex.split(line)
        outcome = cli(*words, *(["--preset", "smoke"] if words[0] == "run" else []))
        assert outcome.exit_code == 0, line
        printed[words[0]] = outcome.stdout
    adapted = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)[1]
    assert printed["plugin"].startswith(adapted.removesuffix("…\n"))
    assert "network.Network" in printed["leaderboard"]


def test_a_network_with_its_own_loss():
    write("network.py", NETWORK)
    write("absolute.py", OWN_LOSS)
    sb.assert_conforms("absolute.py:Absolute[width=4]")


def test_the_example_in_the_docstring_of_supervised_runs(toy):
    example = textwrap.dedent(CODE.search(inspect.getdoc(sb.Supervised))[1])
    write("smooth.py", f"from torch import nn\nimport scatterbench as sb\n{example}")
    [run] = run_toy("smooth.py:Charbonnier[width=4]")
    assert run.status == "ok", run.result.error


def test_scoring_a_function(monkeypatch):
    monkeypatch.setattr(sb, "evaluate", partial(sb.evaluate, preset="smoke"))
    names = {}
    exec(EVALUATE, names)
    assert names["run"].result.sets["digits"].summary["pcc"].mean == pytest.approx(0.34, abs=0.15)


def test_a_method_with_its_own_training_on_a_third_partys_suite_and_metric(install):
    install("my_lab", __init__=PACKAGE)
    write("robust.py", OWN_TRAINING)
    sb.assert_conforms("robust.py:Robust")
    result = run_toy("robust.py:Robust", "dim")[0].result
    assert 0 < result.sets["test"].summary["worst"].mean <= 1
    assert list(result.training.losses) == ["l1"]
