from pathlib import Path

import pytest

import made_up
from made_up import result
from scatterbench import leaderboard


def seeds_by_row(results):
    (board,) = leaderboard(results).boards
    return {row.name: row.seeds for row in board.rows}


@pytest.mark.parametrize("known", [{"self_contained": True}, {"behaviour": "same"}])
def test_the_source_digest_is_provenance_only(known):
    results = [result(**known), result(seed=1, source="tidied", **known)]
    assert seeds_by_row(results) == {"net": [0, 1]}


@pytest.mark.parametrize(
    ("change", "names", "cause"),
    [
        ({"behaviour": "other"}, ("variant 1", "variant 2"), "not known to behave alike"),
        ({"version": "2", "source": "new"}, ("version 1", "version 2"), "different versions"),
        ({"options": {"x": 2, "y": 0}}, ("x=1", "x=2"), "different options"),
        ({"hardware": made_up.GPU}, ("cpu", "cuda"), "different devices"),
    ],
)
def test_rows_of_one_label_say_what_parts_them(change, names, cause):
    usual = {"options": {"x": 1, "y": 0}}
    results = [result(**usual), result(psnr=3, seed=1, minute=1, **usual | change)]
    assert seeds_by_row(results) == {f"net ({names[0]})": [0], f"net ({names[1]})": [1]}
    [note] = (note for note in leaderboard(results).tables()[0].notes if "net has 2 rows" in note)
    assert cause in note and "in one command" in note


def test_format_1_goes_by_its_source_until_a_later_result_promises_otherwise():
    old = [result(seed=seed, source=source, format=1) for seed, source in enumerate("aab")]

    def beside(**later):
        return sorted(seeds_by_row([*old, result(seed=3, source="c", **later)]).values())

    assert sorted(seeds_by_row(old).values()) == [[0, 1], [2]]
    assert beside(self_contained=True) == [[0, 1, 2, 3]]
    assert beside() == beside(self_contained=True, version="2") == [[0, 1], [2], [3]]


def test_a_failure_of_unknown_behaviour_still_shows():
    assert seeds_by_row([result(), result(seed=1, error="No.")]) == {"net": [0]}
    for source in ("source", "edited"):
        text = leaderboard([result(), result(seed=1, error="No.", source=source)]).render()
        assert "failed (seed 1): No." in text


@pytest.mark.parametrize("source", ["source", "edited"])
@pytest.mark.parametrize("minute", [-1, 1])
def test_a_failure_of_unknown_options_neither_splits_nor_marks_a_row(source, minute):
    failure = result(seed=1, error="ImportError", source=source, minute=minute)
    (board,) = leaderboard([result(options={"x": 1}), failure]).boards
    (row,) = board.rows
    assert (row.name, row.seeds, row.remarks, row.failed) == ("net", [0], (), [failure])
    assert row.method.options == {"x": 1}


def test_a_failure_of_unknown_options_keeps_its_device():
    results = [result(options={"x": 1}), result(seed=1, error="No.", hardware=made_up.GPU)]
    assert seeds_by_row(results) == {"net (cpu)": [0], "net (cuda)": []}
    assert "options" not in leaderboard(results).render()


def test_superseded_results_show_only_when_asked_for():
    made_up.save(Path("results"), [result(minute=2)])
    aside = Path("results/fidelity/superseded")
    for minute, source in enumerate("ab"):
        result(source=source, minute=minute).save(aside / f"{source}.json")
    assert [len(seeds_by_row(given)) for given in ("results", aside, ["results", aside])] == [
        1,
        2,
        3,
    ]
