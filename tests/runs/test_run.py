import getpass
import json
import platform
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import scatterbench as sb
from support import cli, needs_posix, run_toy, write

pytestmark = pytest.mark.usefixtures("toy")
SMOKE = ("--preset", "smoke", "--device", "cpu")


def test_the_main_job():
    outcome = cli("run", "--method", "dynaflownet", "--suite", "generalization", *SMOKE)
    assert outcome.exit_code == 0
    assert outcome.stdout.startswith("Preset smoke")
    for word in ("simulated", "dynaflownet", "speckle", "black", "mean-image", "triangle", "Drop"):
        assert word in outcome.stdout
    [run] = json.loads(cli("run", "--method", "dynaflownet", *SMOKE, "--json").stdout)
    assert (run["method"], run["suite"], run["status"]) == ("dynaflownet", "generalization", "ok")
    assert len(run["sets"]) == 8
    assert set(run["sets"]["digits"]["psnr"]) == {
        "mean",
        "std",
        "median",
        "min",
        "max",
        "ci95",
        "cv",
    }
    assert set(run["timing"]["latency_ms"]) == {"median", "mean", "p90", "p99"}
    means = [run["sets"][name]["psnr"]["mean"] for name in ("digits", "shapes")]
    assert run["drop"]["psnr"] == pytest.approx(means[0] - means[1])
    assert Image.open(Path(run["path"]).with_suffix(".png")).height > 700
    assert sb.load_result(run["path"]).timing.network_calls == run["options"]["steps"]


def test_scores_are_those_of_the_closed_form():
    runs = run_toy("methods.py:Offset")
    sets = runs[0].result.sets
    assert sets["test"].scores["psnr"] == pytest.approx([40] * 150, abs=1e-3)
    assert (sets["rare"].n, sets["common"].n) == (50, 100)
    [speckle] = [run.result for run in runs.controls if run.method == "speckle"]
    assert speckle.sets["test"].summary["psnr"].mean == pytest.approx(20, abs=1e-4)


def test_cost_is_counted():
    result = run_toy("methods.py:Net")[0].result
    assert result.training.parameters == result.timing.inference_parameters == 40 + 8 + 5
    assert result.timing.flops == 2 * 12 * 14 * (4 * 9 + 4)
    assert (result.training.steps, result.method.summary) == (12, "A tiny network.")


def test_state_is_carried_through_a_sequence_and_reset_after_it():
    clips, stills = (run.result for run in run_toy("methods.py:Counting", ["toy-clips", "toy"]))
    errors = [10 ** (-psnr / 20) for psnr in clips.sets["clips"].scores["psnr"]]
    assert errors == pytest.approx([0.01 * k for n in (5, 3, 4) for k in range(1, n + 1)], abs=1e-5)
    assert clips.sets["clips"].stability["flicker"] == pytest.approx([0.01] * 3, abs=1e-5)
    assert stills.sets["test"].summary["psnr"].min == pytest.approx(40, abs=1e-3)
    assert clips.method.uses == ["history"]
    assert (clips.timing.throughput_batch, stills.timing.throughput_batch) == (3, 64)
    assert len(clips.timing.latency_samples_ms) % 5 == 0


def test_a_seed_decides_the_scores():
    def scores(**options):
        runs = run_toy(["methods.py:Net", "methods.py:Noisy"], **options)
        return [run.result.sets["test"].scores["psnr"] for run in runs]

    first = scores()
    assert scores(force=True) == first
    assert all(a != b for a, b in zip(scores(seed=1), first, strict=True))
    assert len(set(first[1])) > 130


@needs_posix
def test_failures_are_rows_without_scores_and_spare_the_others():
    causes = {
        "Raises": "RuntimeError: cannot open file.txt (methods.py, line",
        "Exits": "SystemExit",
        "Killed": "SIGKILL",
        "Crashes": "SIGSEGV",
        "Diverges": "Training diverged",
        "NotANumber": "NaN",
        "WrongShape": "shape (1, 1, 12, 13)",
        "TooFew": "1 images for 4 frames",
        "Integers": "torch.uint8",
    }
    write("unreadable.py", "def broken(:")
    selectors = [
        *(f"methods.py:{name}" for name in causes),
        "unreadable.py:Net",
        "methods.py:Offset",
    ]
    arguments = ["run", "--suite", "toy", *SMOKE, *(f"--method={s}" for s in selectors)]
    outcome = cli(*arguments, "--json")
    *failed, fine = json.loads(outcome.stdout)
    assert (outcome.exit_code, fine["status"]) == (1, "ok")
    for run, cause in zip(failed, [*causes.values(), "SyntaxError"], strict=True):
        assert (run["status"], run["sets"]) == ("failed", {})
        assert cause in sb.load_result(run["path"]).error
    assert "failed" in cli("run", "--suite", "toy", *SMOKE, "--method", selectors[0]).stdout.lower()


def test_a_failure_keeps_the_earlier_result_and_a_success_clears_the_failure():
    good = Path("methods.py").read_text()
    first = run_toy("methods.py:Offset")[0]
    write("methods.py", good.replace("speckle - self.offset", "speckle / 0"))
    failed = run_toy("methods.py:Offset")[0]
    assert (failed.status, first.path.exists()) == ("failed", True)
    write("methods.py", good)
    assert run_toy("methods.py:Offset")[0].result == first.result
    assert not failed.path.exists()


def test_runs_that_differ_never_share_a_file():
    variations = ({}, {"seed": 1}, {"data_seed": 1}, {"accelerate": False})
    assert len({run_toy("methods.py:Offset", **options)[0].path for options in variations}) == 4


def test_files_of_one_name_are_rows_of_their_own(tmp_path, monkeypatch):
    code = Path("methods.py").read_text()
    for folder, offset in (("a", "0.09"), ("b", "0.099")):
        write(f"{folder}/methods.py", code.replace("0.09", offset))
    monkeypatch.chdir(write("work/empty", "").parent)
    for folder in "ab":
        run_toy(f"{tmp_path}/{folder}/methods.py:Offset", seed=np.arange(1))
    board = cli("leaderboard").stdout
    assert "40.00" in board
    assert "60.00" in board


def test_a_network_that_refuses_channels_last_runs_without_it():
    result = run_toy("methods.py:Flat")[0].result
    assert result.status == "ok"
    assert "keep their own layout" in result.notes[0]


def test_a_result_names_no_user_host_or_path(tmp_path):
    for run in run_toy([f"{tmp_path}/methods.py:Net", f"{tmp_path}/methods.py:Raises"]):
        text = run.path.read_text()
        for private in (tmp_path.name, f'"{getpass.getuser()}"', f'"{platform.node()}"', '"/'):
            assert private not in text


def test_the_validation_suite_scores_no_test_image():
    result = run_toy("methods.py:Offset", "toy.val")[0].result
    assert {name: data.split for name, data in result.protocol.sets.items()} == {"val": "val"}


def test_a_dataset_that_fails_takes_only_its_own_suite(install):
    specs = """
        import scatterbench as sb
        @sb.hookimpl
        def scatterbench_datasets():
            splits = ("train", "val", "test")
            where = dict(target="bad.data:build", splits=splits, origin="measured")
            return [sb.DatasetSpec(name="bad", **where)]
        @sb.hookimpl
        def scatterbench_suites():
            return [sb.SuiteSpec(name="bad", dataset="bad", sets=(sb.ScoredSet("test", "bad"),))]
    """
    data = """
        import numpy, scatterbench as sb
        def build(split, seed):
            return sb.Pairs(*numpy.full((2, 4, 12, 12), 255, "float32"))
    """
    package = install("bad", __init__=specs, data=data)
    bad, fine = run_toy("methods.py:Offset", ["bad", "toy"])
    assert (bad.status, fine.status) == ("failed", "ok")
    assert "outside [0, 1]" in bad.result.error
    assert "methods.Offset" in cli("leaderboard").stdout
    write(package / "data.py", data.replace("255", "0.25"))
    assert run_toy("methods.py:Offset", "bad")[0].status == "ok"
    assert not list(Path("results").rglob("*.failed.json"))


@pytest.mark.parametrize(
    ("arguments", "named", "nearest"),
    [
        (["--method", "dynaflow"], "'dynaflow'", "'dynaflownet'"),
        (
            ["--method", "black", "--suite", "generalisation"],
            "'generalisation'",
            "'generalization'",
        ),
        (["--method", "dynaflownet[step=1]"], "'step'", "'steps'"),
        (["--method", "methods.py:Net[widht=1]"], "'widht'", "'width'"),
        (["--method", "methods.py:Nett"], "'Nett'", "'Net'"),
        (["--method", "absent.py:Net"], "absent.py", "no file"),
        (["--method", "bbdm[steps=1000]"], "steps", "at most 501"),
        (["--method", "bbdm[widths=abc]"], "'abc'", "128-512-1024"),
        (["--method", "methods.py:Demanding"], "channels", "needs a value"),
        (["--method", "black", "--device", "cdua"], "'cdua'", "'cuda'"),
        (["--method", "black", "--device", "cuda:99"], "'cuda:99'", "'cpu'"),
        (["--method", "black", "--preset", "quik"], "'quik'", "'quick'"),
        (["--method", "black", "--executor", "slurp"], "'slurp'", "'slurm'"),
        (["--method", "black", "--max-minutes", "0"], "time limit", "above zero"),
        (["--methd", "black"], "--methd", "--method"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(arguments, named, nearest):
    outcome = cli("run", *arguments)
    [line] = outcome.output.splitlines()
    assert outcome.exit_code == 2
    assert named in line
    assert nearest in line
    assert not Path("results").exists()
