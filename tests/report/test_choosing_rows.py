import json
import re

import pytest

import made_up
import scatterbench as sb
from scatterbench.ranking.selection import matches
from support import cli

METHODS = {"net": 26, "net[steps=1]": 25.9, "nets": 24, "old": 20}


@pytest.fixture(scope="module")
def results():
    return [made_up.result(name, psnr) for name, psnr in METHODS.items()] + made_up.controls()


def board(results, **options):
    return json.loads(sb.leaderboard(results, **options).render("json"))["boards"][0]


@pytest.mark.parametrize(
    ("method", "kept"),
    [
        ("net", ["net"]),
        ("net[steps=1]", ["net[steps=1]"]),
        ("net[*", ["net[steps=1]"]),
        (["old", "net?"], ["nets", "old"]),
    ],
)
def test_a_pattern_has_wildcards_and_plain_brackets(results, method, kept):
    assert [row["method"] for row in board(results, method=method)["rows"]] == kept


def test_choosing_rows_numbers_them_afresh_and_changes_no_verdict(results):
    whole, kept = board(results), ["net", "net[steps=1]", "old"]
    part = board(results, method=kept)
    assert part["pairs"] == [p for p in whole["pairs"] if {p["first"], p["second"]} <= set(kept)]
    assert [row["ranks"]["digits"]["place"] for row in part["rows"]] == [1, 2, 3]
    assert (
        "†"
        in sb.leaderboard(results, method="net", tables=["quality"])
        .tables()[0]
        .lines[0]
        .cells[2]
        .mark
    )


@pytest.mark.parametrize("format", ["table", "markdown", "csv", "latex", "json"])
def test_every_format_takes_both(results, tmp_path, format):
    made_up.save(tmp_path / "results", results)
    flags = ["--method", "net[*", "--method", "old", "--rename", "net[steps=1]=Ours=1"]
    text = cli("leaderboard", *flags, "--table", "quality", "--format", format).stdout
    assert "Ours=1" in text
    assert "old" in text
    assert "nets" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "olde"}, "Did you mean 'old'"),
        ({"rename": {"olde": "x"}}, "Did you mean 'old'"),
        ({"rename": {"old": "net"}}, "2 methods would be called 'net'"),
        ({"rename": {"old": " "}}, "is empty"),
    ],
)
def test_a_name_that_cannot_be_used_is_refused(results, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.leaderboard(results, **options)


def test_quoted_tables_follow_the_choice():
    made = [made_up.result(name, suite="generalization") for name in ("bbdm", "pix2pix")]
    boards = sb.leaderboard(made, method="bbdm", rename={"bbdm": "BBDM"}, tables=["quoted"])
    assert {line.name for table in boards.tables() for line in table.lines} == {"BBDM"}
    assert "quoted" in {line.kind for table in boards.tables() for line in table.lines}


def test_each_latex_table_has_a_label_of_its_own(results):
    text = sb.leaderboard(results).render("latex")
    labels = re.findall(r"\\caption.*\n\\label\{([\w:.-]+)\}", text)
    assert len(set(labels)) == text.count(r"\begin{table}") > 5
    assert labels[0] == "tab:fidelity-quality-digits"


def test_a_notebook_gets_tables_in_which_text_stays_text(results):
    html = sb.leaderboard(results, rename={"net": "<i>x"})._repr_html_()
    assert "&lt;i&gt;x" in html
    assert "<b>26.00" in html


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("net[rate=1e-3, bend=0]", True),
        ("my/file.py:net[bend=0.0,rate=0.001]", True),
        ("net[bend=0]", False),
        ("net[bend=1,rate=0.001]", False),
        ("net", False),
    ],
)
def test_a_row_is_found_by_its_options_as_they_were_typed(typed, found):
    assert matches(typed, "net[bend=0.0,rate=0.001]") == found
