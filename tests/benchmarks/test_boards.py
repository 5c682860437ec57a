"""Boards from 200 results. Without --benchmark-enable, these run once on a few small ones."""

import shutil

import pytest

import made_up
from scatterbench.gate.compare import compare
from scatterbench.report.leaderboard import leaderboard


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pytestconfig):
    timed = pytestconfig.getoption("benchmark_enable") or pytestconfig.getoption("benchmark_only")
    methods, n = (25, 1400) if timed else (2, 60)
    results = [
        made_up.result(f"net-{index}", 20 + index / 4, suite=suite, seed=seed, n=n)
        for suite in ("fidelity", "generalization", "temporal", "fiber")
        for index in range(methods)
        for seed in range(2)
    ]
    return made_up.save(tmp_path_factory.mktemp("results"), results, galleries=True)


def test_text(benchmark, folder):
    assert "net-1" in benchmark(lambda: leaderboard(folder).render("table"))


def test_site(benchmark, folder, tmp_path):
    assert "net-1" in benchmark(lambda: leaderboard(folder).save(tmp_path, "html")).read_text()


def test_gate(benchmark, folder):
    copy = shutil.copytree(folder, "copy")
    assert benchmark(compare, folder, copy).verdict == "ok"
