import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import made_up
from made_up import result
from scatterbench import IncomparableError, InputError
from scatterbench.cli.main import main
from scatterbench.gate.compare import compare
from scatterbench.protocol.timing import summarise_latency
from support import cli, needs_posix


def seeds(means, first=0, **settings):
    return [result(psnr=mean, seed=first + i, **settings) for i, mean in enumerate(means)]


def failing(comparison):
    return [
        check.reason or check.name for check in comparison.checks if check.verdict == "regression"
    ]


@pytest.fixture
def turns(monkeypatch):
    """Stands in for a noisy machine, on which one round in twelve meets a burst of other work."""
    rng, timed = np.random.default_rng(0), []

    def time(results, rounds):
        timed.append(results[0].method.label)
        times = [r.timing.latency_ms.median for r in results] * rng.lognormal(0, 0.05, (rounds, 2))
        times[rng.integers(rounds), rng.integers(2)] *= 7
        return times.T[..., None].tolist()

    monkeypatch.setattr("scatterbench.gate.speed.take_turns", time)
    return timed


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_planted_loss_fails_and_a_gain_or_a_small_loss_passes(count):
    baseline = seeds([25, 25.4, 24.7][:count])

    def after(change):
        return compare(baseline, seeds(np.add([25, 25.4, 24.7][:count], change), source="new"))

    assert "psnr on digits" in failing(after(-0.3))
    assert [after(change).exit_code for change in (-0.3, -0.05, 0, 0.3)] == [1, 0, 0, 0]


def test_a_loss_must_be_both_significant_and_over_the_threshold():
    assert compare(result(), result(psnr=24.8, noise=3, source="new")).verdict == "ok"
    lenient = {"psnr": 0.5, "ssim": 0.1, "pcc": 0.1, "ssim-gaussian": 0.1}
    assert compare(result(), result(psnr=24.7, source="new"), max_drop=lenient).verdict == "ok"


def test_a_glaring_loss_never_passes_for_want_of_data():
    few = {"suite": "temporal", "n": made_up.FRAMES}
    assert compare(result(**few), result(psnr=20, source="new", **few)).exit_code == 3


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"hardware": made_up.OTHER_CPU}, {"hardware": made_up.GPU}]
)
def test_on_another_seed_or_machine_only_a_loss_beyond_the_usual_spread_is_a_regression(change):
    assert compare(result(), result(psnr=23, **change)).verdict == "regression"
    assert compare(result(), result(psnr=24.05, **change)).exit_code in (1, 3)
    assert compare(result(), result(psnr=24.5, **change)).verdict == "inconclusive"
    assert compare(result(), result(psnr=25.01, **change)).verdict == "ok"


@pytest.mark.parametrize(
    "change",
    [{"precision": "bfloat16"}, {"hardware": made_up.CPU.model_copy(update={"threads": 7})}],
)
def test_a_training_with_other_arithmetic_counts_as_another_seed(change):
    same = result(psnr=24.5, source="new")
    other = same.model_copy(update={"training": same.training.model_copy(update=change)})
    assert compare(result(), same).verdict == "regression"
    assert compare(result(), other).verdict == "inconclusive"


def test_a_machine_cannot_explain_the_loss_of_an_untrained_method():
    moved = result(psnr=24.7, trained=False, hardware=made_up.OTHER_CPU)
    assert compare(result(trained=False), moved).verdict == "regression"


def test_fresh_seeds_of_unchanged_code_rarely_alarm_and_still_show_a_real_loss():
    rng = np.random.default_rng(1)

    def verdict(loss):
        before, after = rng.normal(25, 0.2, (2, 3))
        return compare(seeds(before, n=30), seeds(after - loss, first=3, n=30)).verdict

    assert sum(verdict(0) == "regression" for _ in range(40)) <= 2
    assert verdict(1.5) == "regression"


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("loss", [0.15, 0.3, 0.5])
def test_a_loss_that_seeds_might_explain_never_passes(count, loss):
    means = np.array([25, 25.5, 24.5])
    comparison = compare(seeds(means), seeds(means[:count] - loss, first=3, source="new"))
    assert comparison.exit_code == 3 and "Add seeds" in comparison.checks[0].reason


@pytest.mark.parametrize(
    "change",
    [
        {"accelerated": False},
        {"hardware": made_up.GPU},
        {"hardware": made_up.OTHER_CPU},
        {"data_seed": 1},
        {"seed": 1},
        {"seed": 1, "self_contained": True},
        {"version": "2", "seed": 1},
    ],
)
@pytest.mark.parametrize("trained", [False, True])
def test_an_older_good_run_does_not_hide_the_newest(change, trained):
    good = result(trained=trained, self_contained=change.get("self_contained", False))
    bad = result(psnr=8, trained=trained, source="new", minute=1, **change)
    assert compare(good, [good, bad]).exit_code in (1, 3)


def test_a_copy_passes_whatever_rows_it_holds():
    results = [
        result(psnr=30, seed=1, source="older"),
        result(minute=1),
        result(psnr=20, hardware=made_up.GPU, minute=2),
        result(psnr=22, data_seed=1, minute=3),
    ]
    assert compare(results, results).verdict == "ok"


def test_seeds_of_an_older_row_do_not_stand_in():
    before = seeds([25, 25])
    comparison = compare(before, [before[1], result(behaviour="other", minute=1)])
    assert comparison.exit_code == 3 and "in one command" in comparison.checks[0].reason


@pytest.mark.parametrize("source", ["source", ""])
def test_a_failure_of_unknown_behaviour_fails_beside_a_later_seed(source):
    candidate = [result(error="No.", source=source), result(seed=1, minute=1)]
    assert failing(compare(result(), candidate)) == ["Seed 0 failed: No."]


@pytest.mark.parametrize(
    ("make", "code"),
    [(shutil.copy2, 0), (os.link, 3), (os.symlink, 3)],
    ids=["copy", "hard", "soft"],
)
@needs_posix
def test_a_file_is_not_compared_with_itself(tmp_path, make, code):
    made_up.save(tmp_path / "old", [result()])
    shutil.copytree(tmp_path / "old", "new", copy_function=make)
    assert (compare("old", "new").exit_code, compare("old", "old/../old").exit_code) == (code, 3)


@needs_posix
def test_a_baseline_inside_the_candidate_is_not_part_of_it():
    made_up.save(Path("results/baseline"), [result(minute=5)])
    Path("link").symlink_to("results/baseline")
    assert cli("compare", "results/baseline", "results").exit_code == 3
    made_up.save(Path("results"), [result(psnr=20, source="new")])
    assert [compare(old, "results").exit_code for old in ("results/baseline", "link")] == [1, 1]


def test_stability_is_gated_by_a_share_of_the_baseline():
    def after(before=0.02, flicker=0.02, noise=0.3, **rules):
        old = result(suite="temporal", n=200, flicker=before)
        new = result(suite="temporal", n=200, flicker=flicker, noise=noise, source="new")
        return compare(old, new, **rules)

    assert failing(after(flicker=0.2)) == ["flicker on still", "flicker on moving"]
    assert "psnr_cv on still" in failing(after(noise=3))
    assert [after(flicker=f).exit_code for f in (0.002, 0.023, 0.025)] == [0, 0, 1]
    assert after(flicker=0.025, max_instability=30).exit_code == 0
    assert [after(before=0, flicker=f).exit_code for f in (0, 1e-6, 0.01)] == [0, 0, 1]


def test_a_rise_in_flicker_never_passes_for_want_of_sequences():
    few = {"suite": "temporal", "n": made_up.FRAMES}
    assert compare(result(**few), result(flicker=0.03, source="new", **few)).exit_code == 3


@pytest.mark.parametrize("metric", ["psnr", "flicker"])
def test_only_one_definition_of_a_metric_is_compared(metric):
    def scored(**definition):
        return made_up.with_metric(result(suite="temporal"), metric, **definition)

    old = scored(fingerprint=[1.0])
    assert compare(old, scored(fingerprint=[100.0])).exit_code == 3
    assert compare(old, scored(fingerprint=[1.0], decimals=3)).exit_code == 0


@pytest.mark.parametrize("error", [KeyError("x"), MemoryError(), OSError(errno.ENOSPC, "Full")])
def test_a_failure_of_the_gate_is_not_a_regression(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("scatterbench.gate.compare.compare", fail)
    outcome = cli("compare", "old", "new")
    assert (outcome.exit_code, outcome.stderr.count("\n")) == (70, 1)


def test_a_run_that_is_lacking_or_failed_is_a_regression():
    other = result("other")
    assert failing(compare([result(), other], [other])) == ["The candidate lacks this run."]
    assert failing(compare(seeds([25, 25]), result())) == ["The candidate lacks seed 1."]
    for change in ({}, {"source": ""}, {"data_seed": 1}):
        stale_then_failed = [result(), result(error="No.", minute=1, **change)]
        assert failing(compare(result(), stale_then_failed)) == ["Seed 0 failed: No."]
    assert compare(result(), [result(), other]).verdict == "ok"


def test_comparing_nothing_never_passes(tmp_path):
    assert compare(result(error="No."), result()).exit_code == 3
    changed = compare(result(), result(data_seed=1))
    assert changed.exit_code == 3 and "data_seed" in changed.checks[0].reason
    with pytest.raises(IncomparableError):
        compare(tmp_path, result())


def test_an_edited_result_does_not_pass():
    honest = result()
    scored = honest.sets["digits"]
    summary = scored.summary | {"psnr": scored.summary["psnr"].model_copy(update={"mean": 30.0})}
    sets = {"digits": scored.model_copy(update={"summary": summary})}
    assert compare(honest, honest.model_copy(update={"sets": sets})).exit_code == 3


def test_stored_timings_are_reported_and_gated_only_when_trusted():
    baseline, slow = result(), result(latency=6.5, minute=1)
    reported = compare(baseline, slow)
    assert reported.verdict == "ok" and reported.checks[-1].change == pytest.approx(30, abs=2)
    assert failing(compare(baseline, slow, trust_timings=True)) == ["latency"]
    assert compare(baseline, result(minute=1), trust_timings=True).verdict == "ok"
    elsewhere = result(latency=6.5, hardware=made_up.OTHER_CPU)
    for no_evidence in (baseline, result(latency=6.5, busy=True), elsewhere):
        assert compare(baseline, no_evidence, trust_timings=True).exit_code == 3


def test_timing_in_turns_catches_a_slowdown_on_a_noisy_machine(turns):
    baseline, same, slow = result(), result(minute=1), result(latency=6.5, minute=1)
    assert all(failing(compare(baseline, slow, in_turns=True)) == ["latency"] for _ in range(20))
    assert sum(compare(baseline, same, in_turns=True).verdict != "ok" for _ in range(20)) <= 1


def test_a_streams_rare_slow_frame_never_passes(monkeypatch):
    even, late = [1.0] * 1000, [1.0] * 999 + [501.0]

    def timed(samples):
        made = result(uses=["history"])
        figures = {"latency_samples_ms": samples, "latency_ms": summarise_latency(samples)}
        return made.model_copy(update={"timing": made.timing.model_copy(update=figures)})

    def time(results, rounds):
        return [[side.timing.latency_samples_ms] * rounds for side in results]

    monkeypatch.setattr("scatterbench.gate.speed.take_turns", time)
    for way, verdict in (("in_turns", "regression"), ("trust_timings", "inconclusive")):
        check = compare(timed(even), timed(late), **{way: True}).checks[-1]
        assert (check.verdict, check.change) == (verdict, pytest.approx(50))
        assert compare(timed(late), timed(late), **{way: True}).verdict == "ok"


def test_each_method_is_timed_once_and_no_control(turns):
    results = [*made_up.controls(), result(), result(suite="generalization")]
    assert compare(results, results, in_turns=True).verdict == "ok"
    assert turns == ["net"]


def test_a_method_that_cannot_be_timed_is_inconclusive(monkeypatch):
    def absent(*_):
        raise IncomparableError("Its weights are not in the cache.")

    monkeypatch.setattr("scatterbench.gate.speed.take_turns", absent)
    comparison = compare(result(), result(), in_turns=True)
    assert comparison.exit_code == 3 and "not in the cache" in comparison.markdown()


@pytest.mark.parametrize(
    "rules",
    [
        {"max_drop": {"psrn": 1}},
        {"max_drop": {"psnr": float("nan")}},
        {"alpha": 0},
        {"max_instability": -1},
        {"rounds": 1},
        {"in_turns": True, "trust_timings": True},
    ],
)
def test_bad_rules_are_refused(rules):
    with pytest.raises(InputError):
        compare(result(), result(), **rules)


def test_the_command(tmp_path):
    made_up.save(tmp_path / "old", [result()])
    made_up.save(tmp_path / "new", [result(psnr=24.7, source="new")])

    def run(*arguments):
        return CliRunner().invoke(main, ["compare", *arguments])

    failed = run("old", "new", "--summary", "summary.md")
    assert failed.exit_code == 1 and "-0.30 dB" in failed.stdout
    assert "| **regression** | -0.30 dB |" in (tmp_path / "summary.md").read_text()
    report = run("old", "new", "--json").stdout
    assert json.loads(report)["checks"][0]["change"] == pytest.approx(-0.3)
    (tmp_path / "old/report.json").write_text(report)
    shutil.copytree("old", "copy")
    assert run("old", "copy").exit_code == 0
    assert [run("old", "none").exit_code, run("old", "new", "--max-drop", "1").exit_code] == [2, 2]
