import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import made_up
from made_up import edited
from scatterbench import IncomparableError, InputError, QuoteSpec
from scatterbench.cli.main import main
from scatterbench.protocol.result import Verification
from scatterbench.protocol.timing import summarise_latency
from scatterbench.report.leaderboard import leaderboard
from scatterbench.report.tables.run import run_tables
from scatterbench.scoring.scores import build_set
from scatterbench_paper.tables import TABLE_2, TABLE_3, TABLE_4, TABLE_5


def rows_of(results):
    (board,) = leaderboard(results).boards
    return {row.name: row for row in board.rows}


def tables_of(results, kind, **settings):
    return leaderboard(results, tables=[kind], **settings).tables()


def column(table, key):
    index = [c.key for c in table.columns].index(key)
    return {line.name: line.cells[index] for line in table.lines if line.kind != "quoted"}


def test_ties_controls_failures_and_the_t_test_are_all_on_the_board():
    results = [
        *made_up.controls(),
        made_up.result("first", 27),
        made_up.result("twin", 25.01),
        made_up.result("other-twin", 25, uses=["history"]),
        made_up.result("harmful", 12),
        made_up.result("broken", error="It ran out of memory."),
    ]
    (table,) = tables_of(results, "quality")
    assert [cell.text for cell in column(table, "place").values()] == [*"1234567", ""]
    assert [cell.text for cell in column(table, "ties").values()] == ["", "3", "2", *[""] * 5]
    psnr = column(table, "psnr")
    assert [name for name, cell in psnr.items() if cell.best] == ["first"]
    assert [name for name, cell in psnr.items() if not cell.mark] == [
        "speckle",
        "harmful",
        "broken",
    ]
    assert psnr["broken"].text == "failed"
    notes = " ".join(table.notes)
    for said in (
        "One seed",
        "out of memory",
        "other-twin uses history",
        "Controls: mean",
    ):
        assert said in notes


def test_seeds_are_pooled_and_their_spread_can_undo_a_rank():
    def seeds(label, means):
        return [made_up.result(label, mean, seed=seed) for seed, mean in enumerate(means)]

    steady = rows_of(seeds("a", [25.5, 25.51, 25.49]) + seeds("b", [25, 25.01, 24.99]))
    erratic = seeds("a", [24.5, 25.5, 26.5])
    rows = rows_of(erratic + seeds("b", [25, 25.01, 24.99]))
    assert (str(steady["a"].ranks["digits"]), str(rows["a"].ranks["digits"])) == ("1", "1–2")
    per_image = np.mean([r.sets["digits"].scores["psnr"] for r in erratic], axis=0)
    over_images = stats.t.ppf(0.975, 59) * stats.sem(per_image)
    over_seeds = stats.t.ppf(0.975, 2) / math.sqrt(3)
    summary = rows["a"].summary("digits", "psnr")
    assert (summary.mean, summary.ci95) == pytest.approx(
        (25.5, math.hypot(over_images, over_seeds))
    )
    assert "One seed" not in leaderboard(erratic).render()


def test_the_drop_over_seeds_is_the_difference_of_their_means():
    results = [made_up.result(suite="generalization", seed=seed) for seed in range(3)]
    shapes, digits = (
        np.mean([r.sets[name].scores["psnr"] for r in results], axis=0)
        for name in ("shapes", "digits")
    )
    drop = rows_of(results)["net"].drop
    unpaired = stats.ttest_ind(digits, shapes).confidence_interval()
    assert drop.psnr == pytest.approx(1)
    over_seeds = stats.t.ppf(0.975, 8) * math.sqrt(6 * 0.2**2 / 8 / 3)
    expected = math.hypot((unpaired.high - unpaired.low) / 2, over_seeds)
    assert drop.ci95 == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    "difference",
    [{"source": "new"}, {"options": {"x": 1}}, {"hardware": made_up.GPU}, {"accelerated": False}],
)
def test_unlike_runs_of_one_label_are_not_seeds_of_one_row(difference):
    rows = rows_of([made_up.result(), made_up.result(seed=1, **difference)])
    assert sorted(row.seeds for row in rows.values()) == [[0], [1]]


def test_a_seed_on_two_machines_is_one_seed_with_two_timings():
    results = [made_up.result(), made_up.result(hardware=made_up.OTHER_CPU), made_up.result("b")]
    assert rows_of(results)["net"].seeds == [0]
    speeds = {table.subject: list(column(table, "place")) for table in tables_of(results, "speed")}
    assert {machine: sorted(names) for machine, names in speeds.items()} == {
        "Another CPU, 2 threads": ["net"],
        "Made-up CPU, 2 threads": ["b", "net"],
    }


def test_seeds_from_two_machines_are_timed_on_each_and_say_where_they_trained():
    def run(seed, hardware, seconds):
        made = made_up.result("dynaflownet", seed=seed, hardware=hardware, suite="generalization")
        return edited(made, lambda content: content["training"].update(seconds=seconds))

    other = made_up.OTHER_CPU.model_copy(update={"threads": 1})
    results = [run(0, made_up.CPU, 3600), run(1, other, 7200), run(2, other, 9000)]
    assert rows_of(results)["dynaflownet"].seeds == [0, 1, 2]
    assert {table.subject for table in tables_of(results, "speed")} == {
        "Made-up CPU, 2 threads",
        "Another CPU, 1 thread",
    }
    figures = leaderboard(results).frame().query("kind == 'method'")
    times = figures[figures.figure.isin(["train_seconds", "train_hours"])]
    assert {(t.value, t.note.partition("Trained on ")[2]) for t in times.itertuples()} == {
        (3600, "Made-up CPU, 2 threads."),
        (1, "Made-up CPU, 2 threads."),
        (2, "Another CPU, 1 thread."),
    }


def test_busy_timings_and_controls_are_not_ranked_and_close_ones_tie():
    results = [
        *made_up.controls()[:1],
        made_up.result("busy", latency=1, busy=True),
        made_up.result("a", latency=2),
        made_up.result("b", latency=3.4),
        made_up.result("c", latency=9),
    ]
    (table,) = tables_of(results, "speed")
    places, ties = ({n: c.text for n, c in column(table, k).items()} for k in ("place", "ties"))
    assert places == {"busy": "", "a": "1", "b": "2", "c": "3", "speckle": ""}
    assert (ties["a"], ties["b"], ties["c"]) == ("2", "1", "")
    latency = column(table, "latency_ms")["busy"]
    assert latency.mark and not latency.best


def test_rare_slow_calls_count_in_the_figure_and_the_rank():
    uneven = made_up.result("uneven", latency=1)
    samples = [1.0] * 49 + [551.0]
    figures = {"latency_ms": summarise_latency(samples), "latency_samples_ms": samples}
    timing = uneven.timing.model_copy(update=figures)
    results = [uneven.model_copy(update={"timing": timing}), made_up.result("even", latency=3)]
    (table,) = tables_of(results, "speed")
    assert {n: c.text for n, c in column(table, "place").items()} == {"even": "1", "uneven": "2"}
    shown = column(table, "latency_ms")
    assert float(shown["uneven"].text) == 12 and shown["uneven"].mark and not shown["even"].mark


def test_the_newest_outcome_of_a_run_counts():
    failure = made_up.result(error="No.", minute=1)
    assert not rows_of([failure, made_up.result()])["net"].finished
    assert not rows_of([made_up.result(minute=2), failure])["net"].failed


def test_protocols_never_share_a_board():
    boards = leaderboard([made_up.result("a"), made_up.result("b", data_seed=1)]).boards
    assert [[row.name for row in board.rows] for board in boards] == [["a"], ["b"]]
    assert boards[0].context != boards[1].context


def test_a_metric_where_lower_is_better_ranks_the_lowest_first():
    def flip(content):
        content["metrics"]["psnr"]["higher_is_better"] = False

    rows = rows_of(
        [edited(made_up.result(label, mean), flip) for label, mean in (("a", 9), ("b", 5))]
    )
    assert [(name, row.ranks["digits"].best) for name, row in rows.items()] == [("b", 1), ("a", 2)]


def test_another_version_of_a_metric_is_not_ranked():
    old = edited(made_up.result("old", 30), lambda c: c["metrics"]["psnr"].update(version="0"))
    rows = rows_of([old, made_up.result("new", minute=1)])
    assert not rows["old"].ranks and rows["old"].summary("digits", "psnr") is None
    assert rows["old"].summary("digits", "ssim") and rows["new"].ranks


def test_two_definitions_of_a_metric_never_share_a_column():
    def scored(label, minute, **definition):
        return made_up.with_metric(made_up.result(label, minute=minute), **definition)

    results = [
        scored("stale", 0, fingerprint=[0.2]),
        scored("edited", 1, fingerprint=[20.0]),
        scored("rounded", 2, fingerprint=[20.000001], decimals=3),
        scored("format-1", 3),
    ]
    for table in (tables_of(results, "quality")[0], run_tables(results)[0].table):
        blank = [name for name, cell in column(table, "psnr").items() if cell.value is None]
        assert blank == ["stale"] and column(table, "ssim")["stale"].value
        mark = column(table, "method")["stale"].mark.split(",")[0]
        assert f"({mark}) Scored with another definition of psnr" in " ".join(table.notes)
    assert [name for name, row in rows_of(results).items() if not row.ranks] == ["stale"]


def test_much_clipping_is_noted_and_all_of_it_is_in_the_json():
    results = [
        made_up.result(label, seed=seed).model_copy(update={"clipped": {"digits": share}})
        for label, seed, share in (("a", 0, 0.3), ("a", 1, 0.5), ("b", 0, 0.01))
    ]
    boards = leaderboard([*results, made_up.result("c", format=1)])
    assert "clipped before scoring: a 40%." in " ".join(boards.tables()[0].notes)
    rows = json.loads(boards.render("json"))["boards"][0]["rows"]
    shares = {row["method"]: row["clipped"].get("digits") for row in rows}
    assert shares == {"a": pytest.approx(0.4), "b": 0.01, "c": None}


def test_no_correlation_earns_no_dagger():
    def correlated(result, mean, spread):
        scored = result.sets["digits"]
        pcc = (mean + spread * np.linspace(-1, 1, scored.n)).round(7).tolist()
        sets = {"digits": build_set(scored.labels, scored.scores | {"pcc": pcc})}
        return result.model_copy(update={"sets": sets})

    speckle, black, _ = made_up.controls()
    results = [
        correlated(speckle, -0.1, 0.05),
        correlated(black, 0, 0),
        correlated(made_up.result(), 0.5, 0.1),
    ]
    assert rows_of(results)["black"].p_reference["digits"]["pcc"] < 0.05
    cells = column(tables_of(results, "quality")[0], "pcc")
    assert {n: cell.mark for n, cell in cells.items()} == {"net": "†", "black": "", "speckle": ""}


def test_one_image_is_singular():
    assert tables_of([made_up.result(n=1)], "quality")[0].title.endswith(", 1 image")


def test_an_edited_mean_is_flagged_and_never_shown():
    cheat = edited(
        made_up.result("cheat", 20),
        lambda content: content["sets"]["digits"]["summary"]["psnr"].update(mean=39.99),
    )
    results = [cheat, made_up.result("honest", 25)]
    row = rows_of(results)["cheat"]
    assert (row.verified, row.ranks["digits"].best, row.timings) == ("inconsistent", 2, {})
    assert row.mean("digits", "psnr") == pytest.approx(20)
    assert all(column(table, "method")["cheat"].mark for table in tables_of(results, "quality"))


def test_a_verification_holds_only_for_the_scores_it_saw():
    def level(result, digest):
        stamp = Verification(level="weights", date=made_up.START, scores_digest=digest)
        return rows_of([result.model_copy(update={"verification": stamp})])["net"].verified

    result = made_up.result()
    assert (level(result, result.scores_digest), level(result, "other")) == ("weights", "summaries")


def test_stability_is_shown_and_not_ranked():
    result = made_up.result(suite="temporal")
    table = tables_of([result, *made_up.controls(suite="temporal")], "stability")[0]
    frames = np.reshape(result.sets["still"].scores["psnr"], (-1, made_up.FRAMES))
    expected = 100 * stats.variation(frames, axis=1, ddof=1).mean()
    assert column(table, "psnr_cv")["net"].value == pytest.approx(expected)
    assert "flicker" in [c.key for c in table.columns]
    assert not table.sortable and not any(cell.best for line in table.lines for cell in line.cells)


def test_the_papers_tables_stand_beside_ours_unranked():
    results = [
        made_up.result(label, mean, suite="generalization", latency=4)
        for label, mean in (("ablation-a", 24), ("dynaflownet", 26.5))
    ]
    tables = {table.subject: table for table in tables_of(results, "quoted")}
    assert {name.split("-")[2] for name in tables} == {"2", "3", "4", "5"}
    assert column(tables["paper-table-4"], "psnr.gain")["dynaflownet"].text == "+2.50"
    assert column(tables["paper-table-5"], "psnr.shift")["dynaflownet"].text == "-1.00"
    assert column(tables["paper-table-2"], "fps")["dynaflownet"].value == pytest.approx(250, 0.02)
    assert "+2.02" in tables["paper-table-4"].notes[-1]
    assert not any(c.best for t in tables.values() for line in t.lines for c in line.cells)
    assert not tables_of([made_up.result("dynaflownet", suite="fiber")], "quoted")


def test_the_papers_figures_agree_with_each_other_except_where_marked():
    psnr = {method: float(figures[0]) for method, figures in TABLE_3["psnr"].items()}
    for _, _, latency, fps, _ in TABLE_2.values():
        assert float(fps) == pytest.approx(1000 / float(latency), rel=0.005)
    for method, (mean, shift, *_) in TABLE_5.items():
        assert float(mean) - psnr[method] == pytest.approx(float(shift))
    gains = {m: float(f[0]) - 25.84 - float(f[1] or 0) for m, f in TABLE_4.items()}
    assert [method for method, error in gains.items() if abs(error) > 1e-9] == ["ablation-c"]


@pytest.mark.parametrize(
    "fault",
    [{"columns": ("psnr.average",)}, {"rows": {"a": ("n/a",)}}, {"errata": {("b", "x"): ""}}],
)
def test_a_faulty_quote_is_refused(fault):
    sound = {"columns": ("psnr.mean",), "rows": {"a": ("1.0",)}}
    with pytest.raises(InputError):
        QuoteSpec(name="q", suites=("s",), set="t", origin="measured", **sound | fault)


@pytest.mark.parametrize("content", ["{", "[]", "", '{"format": 1}'])
def test_a_damaged_file_is_named(tmp_path, content):
    made_up.save(tmp_path, [made_up.result()])
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=r"bad\.json is damaged"):
        leaderboard(tmp_path)


def test_scores_that_cannot_be_paired_are_named(tmp_path):
    odd = edited(made_up.result("odd"), lambda c: c["sets"]["digits"]["labels"]["object"].reverse())
    with pytest.raises(InputError, match=r"0\.json is damaged"):
        leaderboard(made_up.save(tmp_path, [odd, *made_up.controls()]))


def test_no_results_is_not_a_board(tmp_path):
    with pytest.raises(IncomparableError):
        leaderboard(tmp_path)


def test_the_command_can_write_into_the_results_and_build_again(tmp_path):
    made_up.save(tmp_path / "results", [made_up.result(), made_up.result("x", error="No.")])
    first = CliRunner().invoke(main, ["leaderboard"])
    for arguments in (["--out", "results/b.json"], ["--format", "html", "--out", "results/site"]):
        assert CliRunner().invoke(main, ["leaderboard", *arguments]).exit_code == 0
    assert "25.00" in first.stdout
    assert CliRunner().invoke(main, ["leaderboard"]).stdout == first.stdout
    (board,) = json.loads((tmp_path / "results/b.json").read_text())["boards"]
    assert [(row["method"], row["status"]) for row in board["rows"]] == [
        ("net", "ok"),
        ("x", "failed"),
    ]
    for arguments in (
        ["--table", "qualty"],
        ["--suite", "fibre"],
        ["nowhere"],
        ["--out", "results"],
    ):
        assert CliRunner().invoke(main, ["leaderboard", *arguments]).exit_code == 2


def test_the_files_suffix_chooses_the_format_in_any_case(tmp_path):
    made_up.save(tmp_path / "results", [made_up.result()])
    assert CliRunner().invoke(main, ["leaderboard", "--out", "BOARD.CSV"]).exit_code == 0
    assert (tmp_path / "BOARD.CSV").read_text().startswith("suite,preset,")
    refused = CliRunner().invoke(main, ["leaderboard", "--out", "board.html"])
    assert "folder of pages" in refused.stderr
    assert not (tmp_path / "board.html").exists()
