"""Sweeps and slices: which boards join, and what their tables hold."""

import json

import numpy as np
import pytest
import scipy.stats

import made_up
import scatterbench as sb
from scatterbench.plugin.variants import with_options
from scatterbench.ranking.slices import round_edges
from scatterbench.report.tables.run import run_tables
from support import cli

DEFAULTS = {"depth": 2.5, "photons": 2000, "train": 5600}


def point(psnr, tested=None, trained=None, label="net", pairs="same", **settings):
    """A result on `fidelity` with the `tested` options, and trained with the `trained` ones."""
    sides = {"suite": tested or {}} | ({} if trained is None else {"trained_on": trained})

    def change(content):
        protocol = content["protocol"]
        for of, options in sides.items():
            protocol[of] = with_options("fidelity", {n: str(v) for n, v in options.items()})
        protocol["changes"] = [
            {"of": of, "option": name, "value": value, "default": DEFAULTS[name]}
            for of, options in sides.items()
            for name, value in options.items()
        ]
        protocol["sets"]["digits"]["parameters"] = sides["suite"]
        protocol["training"][0]["parameters"] = sides.get("trained_on", sides["suite"])
        protocol["training"][0]["digest"] += pairs

    return made_up.edited(made_up.result(label, psnr, **settings), change)


def sweeps(results):
    boards = sb.leaderboard(results)
    return {s.name: {c.name: c.means for c in s.curves()} for s in boards.sweeps}


TESTED = [point(30, {"depth": 1}, {}), point(25), point(20, {"depth": 10}, {})]


def test_retraining_and_retesting_are_different_sweeps():
    retrained = [point(33, {"depth": 1}), point(22, {"depth": 10})]
    bystander = point(28, label="other")
    assert sweeps([*TESTED, *retrained, bystander]) == {
        "fidelity[depth=1|2.5|10] trained on fidelity": {"net": pytest.approx([30, 25, 20])},
        "fidelity[depth=1|2.5|10]": {"net": pytest.approx([33, 25, 22])},
    }


def test_a_sweep_of_the_training_data_on_one_test_set():
    results = [point(21, {}, {"photons": 20}), point(23, {}, {"photons": 200})]
    expected = {"fidelity trained on fidelity[photons=20|200]": {"net": pytest.approx([21, 23])}}
    assert sweeps(results) == expected


def test_a_sweep_says_so_if_its_test_images_stay_the_same():
    def fewer(content):
        content["protocol"]["sets"]["digits"]["parameters"] = {}

    sized = [made_up.edited(point(22, {"train": 100}), fewer), point(25)]
    assert "tested on the same images" in sb.leaderboard(sized).sweeps[0].how
    assert "tested at each" in sb.leaderboard([point(33, {"depth": 1}), point(25)]).sweeps[0].how


def test_a_grid_of_two_options_has_a_sweep_along_the_longer():
    results = [point(d, {"depth": d, "photons": p}) for d in (11, 12, 13) for p in (20, 200)]
    assert set(sweeps(results)) == {f"fidelity[depth=11|12|13,photons={p}]" for p in (20, 200)}


@pytest.mark.parametrize("other", [{"data_seed": 1}, {"pairs": "imported again"}])
def test_other_data_do_not_join_a_sweep(other):
    assert sweeps([TESTED[0], point(20, {"depth": 4}, {}, **other)]) == {}


def test_one_point_is_no_sweep_to_draw():
    with pytest.raises(sb.InputError, match="needs two values of depth"):
        sb.figure(TESTED[0], kind="sweep", by="depth")


def test_other_code_does_not_join_a_curve():
    [curves] = sweeps([TESTED[0], point(20, {"depth": 4}, {}, source="edited")]).values()
    assert curves == {
        "net (code 1)": [pytest.approx(30), None],
        "net (code 2)": [None, pytest.approx(20)],
    }


def test_a_sweep_is_one_table_in_every_format(tmp_path):
    results = [TESTED[0], TESTED[2], point(0, {"depth": 1}, {}, label="bad", error="It broke.")]
    boards = sb.leaderboard(results)
    [table] = boards.tables()
    assert [[cell.text[:6] for cell in line.cells] for line in table.lines] == [
        ["net", "30.00 ", "20.00 "],
        ["bad", "failed", ""],
    ]
    site = next(boards.save(tmp_path / "site", "html").parent.glob("sweep-*")).read_text()
    for text in (*map(boards.render, ("table", "markdown", "latex")), site):
        assert ("on digits by depth" in text, "Quality on" in text) == (True, False)
    boards.save("boards.md", "markdown")
    boards.save("boards.md", "markdown")
    figures = boards.frame().query("method == 'net'").set_index("figure")
    assert figures.value["depth=10.psnr"] == pytest.approx(20)
    assert figures.suite["depth=10.psnr"] == "fidelity[depth=10] trained on fidelity"
    document = json.loads(boards.render("json"))
    assert {(b["suite"], b["trained_on"]) for b in document["boards"]} == {
        (f"fidelity[depth={depth}]", "fidelity") for depth in (1, 10)
    }
    assert document["sweeps"][0]["sets"]["digits"]["rows"][0]["means"] == pytest.approx([30, 20])
    assert [shown.table.kind for shown in run_tables(TESTED)] == ["sweep", "speed"]


@pytest.mark.parametrize("selector", ["fidelity[depth=10]", "fidelity[depth=10.0,photons=2000]"])
def test_one_point_can_be_asked_for_as_a_board(selector):
    boards = sb.leaderboard(TESTED, suites=[selector], tables=["quality", "sweep"])
    [table] = boards.tables()
    assert table.context.startswith("fidelity[depth=10] trained on fidelity,")


def test_the_gate_keeps_a_transfer_apart_from_the_suites_own_run():
    both = [point(30, {"depth": 1}, {}), point(33, {"depth": 1}, minute=1)]
    checks = sb.compare(both, both[1:]).checks
    assert {c.suite for c in checks if c.verdict == "regression"} == {both[0].protocol.title}


def test_slices_are_the_means_and_intervals_of_their_images(tmp_path):
    made = [made_up.result("ridge", trained=False), made_up.controls()[2]]
    files = sorted(made_up.save(tmp_path, made).glob("*/*.json"))
    [sweep] = sb.leaderboard(files, by="optical_depth=3,1").sweeps
    assert sweep.values == ["< 1", "1 to 3", "≥ 3"]
    digits = sb.load_result(files[0]).sets["digits"]
    depth, psnr = np.array(digits.labels["optical_depth"]), np.array(digits.scores["psnr"])
    thick, ridge = psnr[depth >= 3], sweep.curves()[0]
    assert ridge.means[2] == pytest.approx(thick.mean())
    half_width = scipy.stats.t.ppf(0.975, len(thick) - 1) * scipy.stats.sem(thick)
    assert ridge.ci95[2] == pytest.approx(half_width)
    verdicts = sb.leaderboard(files, tables=["pairs"], by="optical_depth=3").tables()[-1]
    floor = np.array(sb.load_result(files[1]).sets["digits"].scores["psnr"])[depth >= 3]
    assert verdicts.title.endswith("optical_depth ≥ 3")
    assert verdicts.lines[0].cells[-1].value == pytest.approx((thick - floor).mean())
    made_up.result(suite="generalization").save(shapes := tmp_path / "shapes.json")
    assert sb.leaderboard(shapes, by="category").sweeps[0].values == sorted(made_up.SHAPES)
    assert "$\\geq$ 3" in sb.leaderboard(files, by="optical_depth=3").render("latex")
    for by, cause in (("depth", "optical_depth"), ("category=1", "words"), ("object=a", "numbers")):
        outcome = cli("leaderboard", shapes, "--by", by)
        assert (outcome.exit_code, cause in outcome.stderr) == (2, True)


@pytest.mark.parametrize(
    ("values", "edges"),
    [
        (np.linspace(0, 1, 101), [0.2, 0.4, 0.6, 0.8]),
        (np.linspace(-70, 70, 141), [-50, 0, 50]),
        (np.r_[np.zeros(1000), 1:15], [5, 10]),
    ],
)
def test_bins_have_round_edges(values, edges):
    assert round_edges(values) == edges
