"""Suites with options, and weights that are tested on other suites."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import scatterbench as sb
from scatterbench.cache import MANIFEST
from scatterbench.data.subsets import first_objects
from scatterbench.progress import Monitor
from scatterbench.runs.plan.planning import make_plan
from scatterbench_datasets import objects
from support import ROOT, cli, run_toy

SPECS = """
    import scatterbench as sb

    @sb.hookimpl
    def scatterbench_datasets():
        options = {
            "veil": sb.Option(0.1, minimum=0),
            "train": sb.Option(20, minimum=1, splits=("train",)),
            "side": sb.Option(12),
        }
        splits = ("train", "val", "test")
        return [
            sb.DatasetSpec(name="veil", target="veil.data:build", splits=splits, options=options,
                           origin="simulated", self_contained=True)
        ]

    @sb.hookimpl
    def scatterbench_suites():
        return [sb.SuiteSpec(name="veil", dataset="veil", sets=(sb.ScoredSet("test", "veil"),))]
"""
DATA = """
    import numpy as np
    import scatterbench as sb

    def build(split, seed, veil, train, side):
        with open("made.txt", "a") as log:
            print(split, veil, train, file=log)
        random = np.random.default_rng(list(split.encode()))
        target = random.random((train if split == "train" else 8, side, side), np.float32) * 0.8
        return sb.Pairs(target + np.float32(veil), target)
"""


@pytest.fixture
def veil(install, empty_cache):
    """Its speckle is the target plus `veil`, so the speckle's PSNR is -20 log10(veil)."""
    install("veil", __init__=SPECS, data=DATA)


def prepared(suite, *test_on, preset="smoke", method="black"):
    plan = make_plan([method], [suite], preset, 0, Monitor(), test_on=test_on)
    return plan.prepare(Monitor())


def made():
    return Path("made.txt").read_text().splitlines()


def test_a_sweep_over_test_conditions_trains_once_and_times_once(veil, empty_cache):
    runs = run_toy("mean-image", "veil", test_on="veil[veil=0.01|0.1|0.2]")
    assert [(run.suite, run.trained_on) for run in runs] == [
        ("veil[veil=0.01]", "veil"),
        ("veil", None),
        ("veil[veil=0.2]", "veil"),
    ]
    for kind in ("weights", "timings"):
        entries = (json.loads(f.read_text()) for f in empty_cache.glob(f"{kind}/*/{MANIFEST}"))
        assert sum(entry["label"].startswith("mean-image") for entry in entries) == 1
    assert len({(run.result.weights.key, run.result.timing.id) for run in runs}) == 1
    assert [line.split()[0] for line in made()] == ["train", "val", "test", "test", "test"]

    [sweep] = sb.leaderboard("results").sweeps
    speckle = next(curve for curve in sweep.curves() if curve.name == "speckle")
    assert speckle.means == pytest.approx([40, 20, 13.979], abs=1e-3)

    far = runs[2]
    assert far.path.parent.name == "veil_veil=0.2_trained_on_veil"
    assert sb.verify(far.path, rescore=True, device="cpu").passed
    again = cli(*shlex.split(far.result.command)[1:], "--json")
    [brief] = json.loads(again.stdout)
    assert (brief["suite"], brief["trained_on"]) == ("veil[veil=0.2]", "veil")
    assert Path(brief["path"]).samefile(far.path)
    assert prepared("veil[veil=0.2]")[0].protocol.id != far.result.protocol.id


def test_a_split_that_a_sweep_shares_is_made_once(veil):
    suites = prepared("veil[train=5|10|20]")
    assert sorted(made()) == sorted(
        ["train 0.1 5", "train 0.1 10", "train 0.1 20", "val 0.1 20", "test 0.1 20"]
    )
    assert len({suite.sets["test"].folder for suite in suites}) == 1
    assert [suite.protocol.training[0].n for suite in suites] == [5, 10, 20]


@pytest.mark.parametrize(
    ("selector", "name"),
    [
        ("veil[veil=0.10,train=20]", "veil"),
        ("veil[veil=2.0, train=3]", "veil[train=3,veil=2]"),
        ("veil[train=3].val", "veil.val[train=3]"),
    ],
)
def test_a_suite_has_one_name_however_it_is_spelled(veil, selector, name):
    [given], [plain] = prepared(selector), prepared(name)
    assert (given.protocol.suite, given.protocol.id) == (name, plain.protocol.id)


def test_naming_the_defaults_joins_the_committed_board():
    committed = sb.load_result(next((ROOT / "tests/baseline/generalization").glob("*.json")))
    [suite] = prepared("generalization[objects=digits,depth=2.18,photons=2000,train=64]")
    assert suite.protocol.id == committed.protocol.id


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--suite", "fiber[depth=2]"], "option of fiber"),
        (["--suite", "fidelity[train=7001]"], "at most 7000"),
        (["--suite", "fidelity[objects=cats]"], "value of objects"),
        (["--suite", "fidelity[depth=2"], "Cannot read the suite"),
        (["--suite", "temporal[val=5]"], "different defaults"),
        (["--suite", "veil", "--test-on", "veil[train=5]"], "Give it to --suite"),
        (["--suite", "veil", "--test-on", "veil[side=12|14]"], "(speckle 14×14 and targets 14×14)"),
    ],
)
def test_bad_suites_get_one_line_before_any_training(veil, empty_cache, flags, cause):
    outcome = cli("run", "--method", "mean-image", "--preset", "smoke", "--device", "cpu", *flags)
    assert outcome.exit_code == 2
    assert cause in outcome.stderr.splitlines()[-1]
    assert not (empty_cache / "weights").exists()


def test_clips_shrink_with_the_training_pairs():
    [suite] = prepared("temporal[train=16]", method="glimpse-stream")
    assert suite.clips["train_clips"].metadata["sequences"] == 2


def test_the_training_calibration_holds_for_other_objects():
    [suite] = prepared("fiber[photons=1000000]", "fiber[objects=fashion,photons=1000000]")
    known, pairs = suite.training["train"].pairs(True).calibration, suite.sets["rho-1.0"].pairs()
    field = np.sqrt(sb.as_float(pairs.target)).reshape(len(pairs), -1) @ known.matrices[0].T
    expected = np.minimum(known.gain * np.abs(field) ** 2 + known.pedestal, 1)
    np.testing.assert_allclose(sb.as_float(pairs.speckle).reshape(field.shape), expected, atol=0.01)


def imported(name, ids, noise=0.0):
    """Digits as targets: the first 60 train, the next 10 validate and the rest are tested."""
    random = np.random.default_rng(list(name.encode()))
    target = objects.mnist().images[ids] / 255 * 0.8 + 0.1
    target = (target + noise * random.standard_normal(target.shape)).astype(np.float32)
    speckle = random.random(target.shape, np.float32)
    for split, part in {"train": np.s_[:60], "val": np.s_[60:70], "test": np.s_[70:]}.items():
        np.save(f"{name}-speckle-{split}.npy", speckle[part])
        np.save(f"{name}-target-{split}.npy", target[part])
    sources = {side: f"{name}-{side}-{{split}}.npy" for side in ("speckle", "target")}
    sb.import_dataset(name, **sources)
    return target[70:]


@pytest.mark.parametrize("noise", [0, 0.01])
def test_objects_that_another_import_trained_on_are_left_out(empty_cache, noise):
    imported("monday", range(90), noise)
    targets = imported("tuesday", [*range(100, 170), 3, 65, *range(70, 88)], noise)
    for suite in prepared("monday[train=5|60]", "tuesday", preset="quick"):
        np.testing.assert_allclose(suite.sets["test"].pairs().target, targets[2:], atol=1e-4)
        assert suite.protocol.sets["test"].parameters == {"seen_in_training": 2}
    imported("wednesday", range(89, -1, -1), noise)
    with pytest.raises(sb.InputError, match="nothing to test on"):
        prepared("monday", "wednesday", preset="quick")


@pytest.mark.parametrize("preset", ["smoke", "quick"])
def test_an_import_trains_on_nested_subsets(empty_cache, preset):
    imported("lab", range(90))
    splits = [sb.load_dataset(f"lab[train={n}]", "train", preset=preset) for n in (7, 30, 48, 60)]
    assert [len(pairs) for pairs in splits] == [7, 30, 48, 60]
    a, b, c, d = (set(pairs.labels["object"].tolist()) for pairs in splits)
    assert a < b < c < d
    with pytest.raises(sb.InputError, match="at most 60"):
        sb.load_dataset("lab[train=61]", "train")


def test_a_subset_takes_whole_objects():
    frames = np.zeros((30, 2, 2), np.uint8)
    subset = first_objects(sb.Pairs(frames, frames, {"object": np.arange(30) % 10}), 10)
    assert sorted(np.unique(subset.labels["object"], return_counts=True)[1]) == [1, 3, 3, 3]
