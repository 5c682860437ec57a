"""Whatever a method, a dataset or a metric reads, a reported score is that of a fresh cache."""

import json
import math
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import scatterbench as sb
from support import cli, needs_posix, run_toy, write

pytestmark = pytest.mark.usefixtures("toy")

LAB = '''
    """{remark}"""
    import json, os, torch
    import scatterbench as sb
    from safetensors.torch import load_file

    def setting(name):
        return json.load(open("settings.json"))[name]

    def log(letter):
        with open("calls", "a") as file:
            file.write(letter)

    class Own(sb.Method):
        def __init__(self, geometry):
            super().__init__(geometry)
            self.register_buffer("offset", torch.zeros(()))
        def fit(self, training):
            log("f")
            self.offset.fill_(self.read())
            if os.path.exists("next.json"):
                os.replace("next.json", "settings.json")
        def read(self):
            return setting("offset")
        def forward(self, speckle):  # {remark}
            return speckle - self.offset

    class Checkpoint(Own):
        def read(self):
            return load_file(os.environ["WEIGHTS"])["offset"].item()

    class Variable(Own):
        def read(self):
            return float(os.environ["OFFSET"])

    class Imported(Own):
        def read(self):
            return __import__("set" + "tings").OFFSET

    class Predicting(sb.Method):
        def forward(self, speckle):
            if len(speckle) > 4 and os.path.exists("next.json"):
                os.replace("next.json", "settings.json")
            return speckle - setting("offset")

    class Looped(sb.Method):
        def __init__(self, geometry):
            super().__init__(geometry)
            self.filter = torch.nn.Conv2d(1, 1, 1)
        def fit(self, training):
            optimiser = training.optimiser(self.parameters(), setting("rate"))
            done, middle = 0, setting("middle")
            def step(batch):
                nonlocal done
                done += 1
                log("s")
                if done == int(os.environ.get("STOP_AT", 0)):
                    os.kill(os.getpid(), int(os.environ["SIGNAL"]))
                goal = batch.target * (middle if 10 < done < 20 else {factor})
                loss = (self.filter(batch.speckle) - goal).square().mean()
                optimiser.minimise(loss)
                return {{"loss": loss}}
            training.loop(step, 30, 8)
            self.filter.bias.data += setting("after")
        def forward(self, speckle):
            return self.filter(speckle) - setting("offset")
'''
SETTINGS = {"offset": 0.09, "rate": 0.05, "middle": 1.0, "after": 0.0}


def configure(file="settings.json", **changes):
    write(file, json.dumps(SETTINGS | changes))


@pytest.fixture(autouse=True)
def _lab():
    # Its own remark would not give a test its own cache entries, but its own number does.
    write("lab.py", LAB.format(remark="", factor=1 + random.SystemRandom().random() * 1e-9))
    configure()


def psnr(run):
    assert run.status == "ok", run.result.error
    return round(run.result.sets[next(iter(run.result.sets))].summary["psnr"].mean, 2)


def calls(letter):
    """How often, since the last time that this was asked."""
    count = Path("calls").read_text().count(letter)
    write("calls", "")
    return count


def rows(label):
    board = sb.leaderboard().boards[0]
    return sorted(row.seeds for row in board.rows if row.method.label == label)


def test_a_checkpoint_a_variable_a_module_and_a_config_are_followed(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WEIGHTS", str(tmp_path_factory.mktemp("far") / "w.safetensors"))
    methods = [f"lab.py:{name}" for name in ("Checkpoint", "Variable", "Imported", "Predicting")]
    for offset, expected in ((0.09, 40), (0.099, 60)):
        save_file({"offset": torch.tensor(offset)}, os.environ["WEIGHTS"])
        monkeypatch.setenv("OFFSET", str(offset))
        write("settings.py", f"OFFSET = {offset}")
        configure(offset=offset)
        assert [psnr(run) for run in run_toy(methods)] == [expected] * 4


def test_an_own_fit_runs_once_a_command_unless_reuse_is_given():
    first = run_toy("lab.py:Own", ["toy", "toy-clips"])
    assert calls("f") == 1
    assert run_toy("lab.py:Own")[0].result == first[0].result
    assert calls("f") == 1
    configure(offset=0.099)
    assert run_toy("lab.py:Own", reuse=True)[0].result == first[0].result
    assert calls("f") == 0


def test_a_config_edited_during_fit_shows_in_the_next_run():
    configure("next.json", offset=0.099)
    assert [psnr(run_toy("lab.py:Own")[0]) for _ in range(2)] == [40, 60]


def test_a_config_edited_during_prediction_leaves_nothing_in_the_cache():
    configure("next.json", offset=0.099)
    assert "has changed since it was checked" in run_toy("lab.py:Predicting")[0].result.error
    configure()
    assert psnr(run_toy("lab.py:Predicting")[0]) == 40


def test_the_shared_loop_is_replayed_for_three_steps_whatever_the_comments_say():
    first = run_toy("lab.py:Looped")[0].result
    assert calls("s") == 30
    edited = Path("lab.py").read_text().replace('""""""', '"""New words."""')
    write("lab.py", edited.replace("# \n", "# More words.\n\n"))
    assert run_toy("lab.py:Looped")[0].result == first
    assert calls("s") == 3
    configure(rate=0.02)
    assert run_toy("lab.py:Looped")[0].result.sets != first.sets
    assert calls("s") == 30
    configure()
    assert run_toy("lab.py:Looped")[0].result.sets == first.sets
    assert calls("s") == 3


def test_seeds_share_a_row_only_while_they_are_one_method():
    run_toy("lab.py:Own", seed=[0, 1])
    run_toy("lab.py:Own", seed=2)
    assert rows("lab.Own") == [[0, 1, 2]]
    configure(offset=0.099)
    run_toy("lab.py:Own", seed=3)
    run_toy("lab.py:Own", seed=0)
    assert rows("lab.Own") == [[0, 3], [1, 2]]
    run_toy("lab.py:Own", seed=[1, 2])
    assert rows("lab.Own") == [[0, 1, 2, 3]]


def test_a_config_edited_between_the_seeds_of_one_command_parts_them():
    configure("next.json", offset=0.099)
    assert [psnr(run) for run in run_toy("lab.py:Own", seed=[0, 1])] == [40, 60]
    assert rows("lab.Own") == [[0], [1]]


def test_a_fit_that_never_repeats_still_makes_one_row_in_one_command():
    code = "import os\nfrom lab import Own\nclass Lucky(Own):\n    def read(self):\n"
    write("lucky.py", code + "        return int.from_bytes(os.urandom(3)) / 2**28")
    run_toy("lucky.py:Lucky", seed=[0, 1])
    assert rows("lucky.Lucky") == [[0, 1]]


def test_a_superseded_result_is_kept_aside_and_the_gate_sees_the_newest_run():
    configure(offset=0.0)
    run_toy("lab.py:Own", results="elsewhere")
    configure()
    [good] = run_toy("./lab.py:Own", accelerate=False)
    shutil.copytree("results", "baseline")
    configure(offset=0.0)
    run_toy("lab.py:Own")
    assert sb.compare("baseline", "results").verdict != "ok"
    run_toy("./lab.py:Own", accelerate=False)
    [kept] = Path("results/toy/superseded").glob("*.json")
    assert sb.load_result(kept) == good.result
    assert kept.with_suffix(".png").exists()
    assert 40 not in [round(r.mean("test", "psnr")) for r in sb.leaderboard().boards[0].rows]


def test_an_option_that_names_a_file_retrains_only_if_it_says_so():
    code = """
        import scatterbench as sb
        from lab import Looped
        class Shifted(Looped):
            options = {"shift": sb.Option("shift.txt", retrains=False)}
            def __init__(self, geometry, shift):
                super().__init__(geometry)
                self.shift = float(open(shift).read())
            def forward(self, speckle):
                return speckle - self.shift
    """
    write("shifted.py", code)
    for shift, expected, steps in (("0.09", 40, 30), ("0.099", 60, 3)):
        write("shift.txt", shift)
        assert (psnr(run_toy("shifted.py:Shifted")[0]), calls("s")) == (expected, steps)


def test_a_dataset_and_a_metric_that_read_a_file_are_followed(install):
    specs = """
        import scatterbench as sb
        @sb.hookimpl
        def scatterbench_datasets():
            about = {"splits": ("train", "val", "test"), "origin": "measured"}
            return [sb.DatasetSpec(name="own", target="own.code:data", **about)]
        @sb.hookimpl
        def scatterbench_suites():
            return [sb.SuiteSpec(name="own", dataset="own", sets=(sb.ScoredSet("test", "own"),))]
        @sb.hookimpl
        def scatterbench_metrics():
            return [sb.MetricSpec(name="error", target="own.code:error")]
    """
    code = """
        import json, numpy as np, scatterbench as sb
        def data(split, seed):
            target = np.random.default_rng(len(split)).random((6, 12, 14), np.float32) / 2
            return sb.Pairs(target + np.float32(json.load(open("settings.json"))["offset"]), target)
        def error(image, target):
            return abs(image - target).mean() * json.load(open("settings.json"))["middle"]
    """
    install("own", __init__=specs, code=code)
    results = []
    for offset, unit in ((0.1, 1), (0.01, 1), (0.01, 100)):
        configure(offset=offset, middle=unit)
        results.append(run_toy("speckle", "own")[0].result)
    means = [result.sets["test"].summary["error"].mean for result in results]
    assert means == pytest.approx([0.1, 0.01, 1], rel=1e-4)
    first, second, third = (result.metrics["error"] for result in results)
    assert first.is_same_metric(second)
    assert not second.is_same_metric(third)


def import_frames(offset):
    target = np.random.default_rng(0).random((30, 12, 14), np.float32) / 2
    np.savez("frames.npz", x=target + np.float32(offset), y=target)
    sb.import_dataset("mine", speckle="frames.npz:x", target="frames.npz:y", replace=True)


DISTURBED = """
    import os, scatterbench as sb
    class Net(sb.Method):
        def fit(self, training):
            if os.path.exists("disturb"):
                os.remove("disturb")
                {}
        def forward(self, speckle):
            return speckle
"""


def test_data_replaced_during_a_run_fail_the_row_and_poison_nothing(empty_cache):
    import_frames(0.1)
    again = 'sb.import_dataset("mine", speckle="frames.npz:y", target="frames.npz:x", replace=True)'
    write("net.py", DISTURBED.format(again))
    write("disturb", "")
    assert "was replaced or removed" in run_toy("net.py:Net", "mine")[0].result.error
    import_frames(0.1)
    assert psnr(run_toy("net.py:Net", "mine")[0]) == 20
    np.load(empty_cache / "imported/mine/test/speckle.npy", mmap_mode="r+")[0] = 0
    assert "was changed after its import" in run_toy("net.py:Net", "mine")[0].result.error


def test_a_cache_cleared_during_a_run_is_named(empty_cache):
    write("net.py", DISTURBED.format("sb.clear_cache()"))
    write("disturb", "")
    outcome = cli("run", "--method", "net.py:Net", "--suite", "toy", "--preset", "smoke")
    assert "The cache was cleared during the run" in outcome.stderr
    assert "Traceback" not in outcome.stderr
    assert psnr(run_toy("net.py:Net")[0]) == 20


@pytest.mark.parametrize("story", range(2))
@needs_posix
def test_any_story_of_edits_runs_and_interruptions_reports_fresh_scores(story, monkeypatch):
    rng, settings, factor, truths = random.Random(story), dict(SETTINGS), 1.0, {}
    values = {"offset": (0, 0.09), "rate": (0.02, 0.05), "middle": (0.5, 1.0), "after": (0, 0.05)}

    def scores(run):
        return run.result.sets["test"].scores["psnr"]

    def from_a_fresh_cache(seed):
        with monkeypatch.context() as patch:
            patch.setenv("SCATTERBENCH_CACHE", str(Path(f"cache{len(truths)}").absolute()))
            return scores(run_toy("lab.py:Looped", seed=seed, results="fresh")[0])

    monkeypatch.setenv("SCATTERBENCH_CHECKPOINT_SECONDS", "0")
    for _ in range(6):
        for name in rng.sample([*values, "code", "comment"], rng.randrange(3)):
            if name in values:
                settings[name] = next(v for v in values[name] if v != settings[name])
            factor = 1.9 - factor if name == "code" else factor
        configure(**settings)
        write("lab.py", LAB.format(remark=rng.random(), factor=round(factor, 1)))
        seed = rng.choice([0, 0, 1])
        if rng.random() < 0.5:
            with monkeypatch.context() as patch:
                patch.setenv("STOP_AT", str(rng.randrange(1, 30)))
                patch.setenv("SIGNAL", str(rng.choice([9, 15])))
                run_toy("lab.py:Looped", seed=seed)
            if rng.random() < 0.4:
                continue
        state = (*settings.values(), round(factor, 1), seed)
        if state not in truths:
            truths[state] = from_a_fresh_cache(seed)
        assert scores(run_toy("lab.py:Looped", seed=seed)[0]) == truths[state]
    assert len({math.fsum(truth) for truth in truths.values()}) > 1
