import json

import numpy as np
import pytest
from click.testing import CliRunner

import made_up
from made_up import result
from scatterbench import IncomparableError, InputError
from scatterbench.cli.main import main
from scatterbench.report import gate_speed
from scatterbench.report.gate import compare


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

    def time(baseline, candidate, rounds):
        timed.append(baseline.method.label)
        medians = [r.timing.latency_ms.median for r in (baseline, candidate)]
        times = medians * rng.lognormal(0, 0.05, (rounds, 2))
        times[rng.integers(rounds), rng.integers(2)] *= 7
        return times.tolist()

    monkeypatch.setattr(gate_speed, "_time_in_turns", time)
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
def test_another_seed_or_machine_is_never_a_regression(change):
    assert compare(result(), result(psnr=24.5, **change)).verdict == "inconclusive"
    assert compare(result(), result(psnr=25.01, **change)).verdict == "ok"


def test_a_machine_cannot_explain_the_loss_of_an_untrained_method():
    moved = result(psnr=24.7, trained=False, hardware=made_up.OTHER_CPU)
    assert compare(result(trained=False), moved).verdict == "regression"


def test_fresh_seeds_of_unchanged_code_rarely_alarm_and_still_show_a_real_loss():
    rng = np.random.default_rng(1)

    def verdict(loss):
        before, after = rng.normal(25, 0.2, (2, 3))
        return compare(seeds(before, n=30), seeds(after - loss, first=3, n=30)).verdict

    assert sum(verdict(0) != "ok" for _ in range(40)) <= 2
    assert verdict(1.5) == "regression"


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


def test_each_method_is_timed_once_and_no_control(turns):
    results = [*made_up.controls(), result(), result(suite="generalization")]
    assert compare(results, results, in_turns=True).verdict == "ok"
    assert turns == ["net"]


def test_a_method_that_cannot_be_timed_is_inconclusive(monkeypatch):
    def absent(*_):
        raise IncomparableError("Its weights are not in the cache.")

    monkeypatch.setattr(gate_speed, "_time_in_turns", absent)
    comparison = compare(result(), result(), in_turns=True)
    assert comparison.exit_code == 3 and "not in the cache" in comparison.markdown()


@pytest.mark.parametrize(
    "rules",
    [
        {"max_drop": {"psrn": 1}},
        {"max_drop": {"psnr": float("nan")}},
        {"alpha": 0},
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
    assert run("old", "old").exit_code == 0
    assert [run("old", "none").exit_code, run("old", "new", "--max-drop", "1").exit_code] == [2, 2]
