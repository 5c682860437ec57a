import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import scatterbench as sb
from scatterbench.cache import read_entry
from support import cli, needs_posix, run_toy, start_cli, write

pytestmark = pytest.mark.usefixtures("toy")

SPECS = """
    import scatterbench as sb
    @sb.hookimpl
    def scatterbench_methods():
        return [sb.MethodSpec(name=__name__, target=__name__ + ".method:Shift")]
"""
SHIFT = """
    import scatterbench as sb
    class Shift(sb.Method):
        def forward(self, speckle):
            {}
            return speckle - OFFSET
"""
METRIC = """
    import scatterbench as sb
    @sb.hookimpl
    def scatterbench_metrics():
        return [sb.MetricSpec(name=n, target="extra.code:" + n) for n in ("worst", "broken")]
"""


def psnr(run):
    return round(run.result.sets["test"].summary["psnr"].mean)


def made(*kinds):
    entries = (read_entry(item.path) for item in sb.list_cache(kinds))
    return {entry.path: entry.created for entry in entries if entry}


def test_editing_a_helper_retrains_that_plugin_and_no_other(install, empty_cache):
    method = SHIFT.format("from .helper import OFFSET")
    first, _ = (
        install(n, __init__=SPECS, method=method, helper="OFFSET = 0.090") for n in ("one", "two")
    )
    before, trained = run_toy(["one", "two"]), made("weights")
    write(first / "helper.py", "OFFSET = 0.099")
    after = run_toy(["one", "two"])
    assert [psnr(run) for run in (*before, *after)] == [40, 40, 60, 40]
    assert [read_entry(path).label[:3] for path in made("weights").keys() - trained] == ["one"]
    assert after[1].result == before[1].result


def test_a_default_that_is_read_from_a_file_cannot_go_stale():
    code = """
        import scatterbench as sb
        class Shift(sb.Method):
            def __init__(self, geometry, offset=float(open("offset.txt").read())):
                super().__init__(geometry)
                self.offset = offset
            def forward(self, speckle):
                return speckle - self.offset
    """
    write("shift.py", code)
    for offset, expected in (("0.09", 40), ("0.099", 60)):
        write("offset.txt", offset)
        assert psnr(run_toy("shift.py:Shift")[0]) == expected


def test_another_working_folder_has_its_own_files(tmp_path, monkeypatch):
    write("shift.py", SHIFT.format("OFFSET = float(open('offset.txt').read()); 'elsewhere'"))
    for offset, expected in (("0.09", 40), ("0.099", 60)):
        monkeypatch.chdir(write(tmp_path / offset / "offset.txt", offset).parent)
        assert psnr(run_toy("../shift.py:Shift")[0]) == expected


def test_a_method_that_reads_no_file_is_cached_for_every_working_folder(tmp_path, monkeypatch):
    # An editable install puts such a name on the path, and looking up a package tries to open it.
    lookup = "import sys, importlib.metadata as m; sys.path.append('a.hook'); [*m.distributions()]"
    write("shift.py", SHIFT.format(f"OFFSET = 0.09; {lookup}"))
    entries = []
    for folder in (tmp_path / "here", tmp_path / "there"):
        folder.mkdir()
        monkeypatch.chdir(folder)
        assert psnr(run_toy("../shift.py:Shift")[0]) == 40
        entries.append(made("weights", "reconstructions", "timings"))
    assert entries[0] == entries[1]


def test_a_file_that_an_option_names_counts_and_its_folder_stays_private(tmp_path_factory):
    code = """
        import scatterbench as sb
        class Shift(sb.Method):
            def __init__(self, geometry, settings=""):
                super().__init__(geometry)
                self.offset = float(open(settings).read())
            def forward(self, speckle):
                return speckle - self.offset
    """
    write("shift.py", code)
    far = tmp_path_factory.mktemp("somebody") / "offset.txt"
    for offset, expected in (("0.09", 40), ("0.099", 60)):
        [run] = run_toy(f"shift.py:Shift[settings={write(far, offset)}]")
        assert psnr(run) == expected
    assert "somebody" not in run.path.name + run.path.read_text()
    assert sb.verify(run.path, rescore=True).passed


def test_a_new_metric_retrains_nothing_and_a_broken_one_is_left_out(install):
    run_toy("methods.py:Offset")
    before = made("weights", "reconstructions", "timings")
    install("extra", __init__=METRIC, code="worst = lambda a, b: abs(a - b).max()\nbroken = None")
    result = run_toy("methods.py:Offset")[0].result
    assert result.sets["test"].summary["worst"].mean == pytest.approx(0.01, abs=1e-5)
    assert "broken" not in result.metrics
    assert "The metric broken failed" in result.notes[0]
    assert made("weights", "reconstructions", "timings") == before


def test_a_grid_over_a_sampling_option_trains_once():
    runs = run_toy("methods.py:Offset[offset=0|0.09|0.099]", ["toy"], seed=[0, 5])
    assert [psnr(run) for run in runs] == [20, 20, 40, 40, 60, 60]
    assert len({run.result.weights.key for run in runs}) == 2


def test_retiming_trains_nothing():
    first, trained = run_toy("methods.py:Offset")[0].result, made("weights")
    again = run_toy("methods.py:Offset", retime=True)[0].result
    assert (again.sets, made("weights")) == (first.sets, trained)
    assert again.timing.id != first.timing.id


def test_help_lists_and_cached_runs_import_nothing_heavy():
    run_toy("ridge", "fidelity")
    script = """if True:
        import sys
        from scatterbench.cli.main import main
        run = "run --method ridge --suite fidelity --preset smoke --device cpu"
        for words in ("--help", "list", run):
            assert not main(words.split(), standalone_mode=False)
        assert not {"torch", "scipy", "diffusers", "pandas"} & set(sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_damaged_entries_are_rebuilt(empty_cache):
    expected = run_toy("methods.py:Net")[0].result.sets
    for pattern in ("*/*/*.npy", "*/*/*.safetensors", "*/*/*.float32", "*/*/*.json"):
        for file in empty_cache.glob(pattern):
            os.truncate(file, file.stat().st_size // 2)
    assert run_toy("methods.py:Net")[0].result.sets == expected
    [weights] = [
        i.path / "weights.safetensors" for i in sb.list_cache(["weights"]) if "Net" in i.label
    ]
    weights.write_bytes(weights.read_bytes()[:-8] + bytes(8))
    assert run_toy("methods.py:Net")[0].result.sets == expected
    assert read_entry(weights.parent)


@needs_posix
def test_a_full_disk_is_named_and_loses_nothing():
    finished = run_toy("methods.py:Offset")[0]

    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = [
        "run",
        "--method",
        "methods.py:Net[width=7]",
        "--suite",
        "toy",
        "--preset",
        "smoke",
    ]
    process = start_cli(*arguments, "--device", "cpu", preexec_fn=limit_file_size)
    assert "No room is left" in process.communicate()[1]
    assert process.returncode == 1
    assert sb.load_result(finished.path) == finished.result
    assert run_toy("methods.py:Net[width=7]")[0].status == "ok"


def test_two_runs_on_one_cache_train_once():
    note_training = (
        "def fit(self, training):\n        open('trainings', 'a').write('x')\n        time.sleep(2)"
    )
    write(
        "slow.py",
        f"import time\nfrom methods import Offset\nclass Slow(Offset):\n    {note_training}",
    )
    arguments = ["run", "--method", "slow.py:Slow", "--suite", "toy", "--preset", "smoke", "--json"]
    arguments.append("--reuse")
    outputs = [process.communicate()[0] for process in [start_cli(*arguments) for _ in range(2)]]
    assert [json.loads(output)[0]["status"] for output in outputs] == ["ok", "ok"]
    assert Path("trainings").read_text() == "x"


def test_clearing_takes_only_what_can_be_made_again(empty_cache):
    run = run_toy("methods.py:Offset")[0]
    kept = [
        write(empty_cache / "imported/lab/frames", ""),
        write(empty_cache / "data/mine/notes", ""),
    ]
    assert "methods.Offset" in cli("cache", "list").stdout
    assert cli("cache", "clear", "wieghts").exit_code == 2
    cli("cache", "clear", "weights")
    assert "weights" not in {item.kind for item in sb.list_cache()}
    assert sb.list_cache(["data"])
    cli("cache", "clear")
    assert sb.list_cache() == []
    assert all(path.exists() for path in (*kept, run.path))
