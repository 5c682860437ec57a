"""Is A better than B? The answer depends on those two rows alone."""

import json

import numpy as np
import pytest

import made_up
import scatterbench as sb
from scatterbench.protocol.result import Turns
from support import cli, run_toy


def board_of(results):
    return json.loads(sb.leaderboard(results).render("json"))["boards"][0]


def seeds(label, *means, **settings):
    return [made_up.result(label, mean, seed=seed, **settings) for seed, mean in enumerate(means)]


def test_other_rows_change_no_pair():
    two = seeds("a", 25.7, 25.8, 25.6) + seeds("b", 25, 25.1, 24.9)
    crowd = [made_up.result(f"copy-{number}", 25.3) for number in range(30)]
    [alone] = board_of(two)["pairs"]
    assert (alone["first"], alone["second"], alone["verdict"]) == ("a", "b", "better")
    assert alone["difference"] == pytest.approx(0.7) and alone in board_of(two + crowd)["pairs"]


def test_one_seed_is_marked_and_buys_no_firmer_verdict():
    rival = seeds("b", 25, 25.1, 24.9)
    one, three = (board_of(seeds("a", *means) + rival) for means in ([25.6], [25.6, 25.5, 25.7]))
    assert [b["pairs"][0]["verdict"] for b in (one, three)] == ["tie", "better"]
    assert [b["rows"][0]["assumed_spread"] for b in (one, three)] == [True, False]
    fixed = board_of(seeds("a", 25.6, trained=False) + rival)
    assert (fixed["pairs"][0]["verdict"], fixed["rows"][0]["assumed_spread"]) == ("better", False)


def test_a_metrics_spec_gives_its_own_spread():
    rows = seeds("a", 25.5) + seeds("b", 25)
    steady = [made_up.with_metric(row, seed_spread=0.01) for row in rows]
    assert [board_of(r)["pairs"][0]["verdict"] for r in (rows, steady)] == ["tie", "better"]


def test_rows_are_numbered_with_their_ties_and_pairs_are_in_words(tmp_path):
    made_up.save(tmp_path, seeds("a", 28) + seeds("b", 25.1) + seeds("c", 25) + seeds("d", 24.9))
    [table] = sb.leaderboard(tmp_path, tables=["quality"]).tables()
    shown = [
        dict(zip((c.key for c in table.columns), line.cells, strict=True)) for line in table.lines
    ]
    assert [(row["place"].text, row["ties"].text) for row in shown] == [
        ("1", ""),
        ("2", "3–4"),
        ("3", "2, 4"),
        ("4", "2–3"),
    ]
    printed = cli("leaderboard", tmp_path, "--table", "pairs", "--format", "markdown").stdout
    assert "| a | is better than | b | +2.90 ± " in printed and "| b | ties with | c |" in printed


def test_suites_that_share_a_test_set_give_two_rows_one_verdict_on_it():
    def pairs(suite):
        results = seeds("a", 25.7, 25.8, 25.6, suite=suite) + seeds("b", 25, suite=suite)
        return [pair for pair in board_of(results)["pairs"] if pair["set"] == "digits"]

    assert pairs("fidelity") == pairs("generalization") != []


def test_a_run_records_whether_it_drew_random_numbers(toy):
    runs = run_toy(["ridge", "speckle-correlation", "pix2pix"])
    drew = {run.method: run.result.training.random for run in (*runs, *runs.controls)}
    assert {name for name in drew if drew[name]} == {"speckle-correlation", "pix2pix"}


def test_timing_in_turns_ranks_a_fifth_that_separate_timings_cannot():
    rng = np.random.default_rng(0)
    load = rng.uniform(1, 1.8, 20)
    apart = [made_up.result(name, latency=ms) for name, ms in (("a", 5), ("b", 5.1), ("c", 6.2))]

    def in_turns(result, session):
        times = result.timing.latency_ms.median * load * rng.lognormal(0, 0.05, 20)
        return result.model_copy(update={"turns": Turns(id=session, latency_ms=times.tolist())})

    def best(results):
        rows = sorted(board_of(results)["rows"], key=lambda row: row["method"])
        return [row["timings"][0]["rank"]["best"] for row in rows]

    assert best(apart) == best([in_turns(r, r.method.name) for r in apart]) == [1, 1, 1]
    assert best([in_turns(result, "one") for result in apart]) == [1, 1, 3]


def test_time_adds_turns_that_a_cached_run_keeps(toy):
    methods = ["ridge", "dehaze"]
    run_toy(methods)
    assert cli("time", "--rounds", "4").exit_code == 0
    first, second = (run.result.turns for run in run_toy(methods))
    assert first.id == second.id and len(first.latency_ms) == 4
    assert "In turns" in sb.leaderboard().render("markdown")
