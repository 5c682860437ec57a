"""The site's files, and what its pages say. test_site_in_a_browser.py has how they behave."""

import hashlib
import html
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import made_up
from scatterbench import InputError
from scatterbench.data.catalog import load_registry
from scatterbench.plugin.options import PRESETS
from scatterbench.plugin.specs import USES, Origin
from scatterbench.protocol.gallery import load_gallery, save_gallery
from scatterbench.report.charts.look import palette
from scatterbench.report.leaderboard import leaderboard
from scatterbench.report.site import drawings, overview, words
from scatterbench.report.site.content import BoardPage
from scatterbench.report.site.pictures import galleries
from support import cli, write


def files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).digest() for p in found}


def text_of(path):
    body = Path(path).read_text("utf-8").partition("<main")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", "", body)).split())


def saved(folder, *names):
    results = [made_up.result(name, 25 + place, n=10) for place, name in enumerate(names)]
    return leaderboard(made_up.save(Path(folder), results, galleries=True))


def test_a_rebuild_removes_our_stale_files_and_none_of_the_owners():
    saved("old", "net", "gone", "edited").save("site", "html")
    write("site/of-0.2.0.html", '<head><meta name="generator" content="scatterbench">')
    shutil.copy("site/index.html", "site/kept-for-the-record.html")
    write("site/method-edited.html", Path("site/method-edited.html").read_text() + "My note")
    theirs = {"mine.html", "CNAME", "pictures/0123456789abcdef.png", "tables/mine.csv"}
    for name in theirs:
        write(f"site/{name}", "Mine")
    theirs |= {"kept-for-the-record.html", "method-edited.html"}
    before, new = files_in("site"), saved("new", "net")
    new.save("site", "html")
    new.save("fresh", "html")
    assert "method-gone.html" in before
    assert files_in("site") == files_in("fresh") | {name: before[name] for name in theirs}

    write("site/tables/boards.csv", "Mine now")
    before = files_in("site")
    with pytest.raises(InputError, match=r"boards\.csv already exists"):
        saved("third", "net", "gone").save("site", "html")
    assert "method-gone.html" not in files_in("site") == before


def test_names_that_a_disk_would_confuse_get_their_own_pages():
    saved("results", "net", "Net", "a/../b", "a:..:b").save("site", "html")
    pages = list(Path("site").glob("method-*.html"))
    assert len({page.name.lower() for page in pages}) == 4


def test_the_owner_gives_the_title_and_links():
    saved("results", "net")
    write(
        "site.toml", '\ufefftitle = "Fog & co"\r\n[links]\r\nLab = "https://example.org/?a&b"\r\n'
    )
    assert cli("leaderboard", "--format", "html", "--about", "site.toml").exit_code == 0
    page = Path("site/index.html").read_text()
    assert "<title>Fog &amp; co</title>" in page
    assert '<a href="https://example.org/?a&amp;b">Lab</a>' in page
    assert "only with --format html" in cli("leaderboard", "--about", "site.toml").stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('titel = "A"', "Did you mean 'title'"),
        ("title = 3", "title: Input should be a valid string"),
        ("title = A", "as TOML"),
        ('[links]\nA = "JavaScript:alert(1)"', "must start with https"),
        ('[links]\nA = "java\\nscript:alert(1)"', "must start with https"),
    ],
)
def test_a_fault_in_the_owners_file_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        leaderboard(made_up.result()).save("site", "html", about=write("site.toml", text))
    assert not Path("site").exists()


def test_the_choice_is_the_best_method_within_each_budget():
    results = [
        *made_up.controls(),
        made_up.result("untimed", 33).model_copy(update={"timing": None}),
        made_up.result("slow", 30, latency=200),
        made_up.result("video", 27, latency=20),
        made_up.result("twin", 26.99, latency=5),
        made_up.result("poor", 21, latency=0.5),
    ]
    page = BoardPage(leaderboard(results).boards[0], [], "")
    chosen = [overview.choose(page, "digits", budget) for budget in (None, 33, 10, 1)]
    assert [(c.row.name, [row.name for row in c.ties], c.beats_controls) for c in chosen] == [
        ("untimed", [], True),
        ("video", ["twin"], True),
        ("twin", [], True),
        ("poor", [], False),
    ]
    assert overview.choose(page, "digits", 0.1) is None


def test_a_method_that_only_another_machine_timed_is_named_and_keeps_its_latency():
    results = [made_up.result(name, n=10) for name in ("a", "b")]
    results.append(made_up.result("far", 30, n=10, latency=0.7, hardware=made_up.OTHER_CPU))
    index = leaderboard(results, quotes=()).save("site", "html")
    assert "Made-up CPU, 2 threads. Timed only on another machine" in text_of(index)
    assert "Not timed there: far." in text_of("site/fidelity-quick.html")
    page = text_of("site/method-far.html")
    assert re.search(r" 0\.[67]\d\d ", page) and "timed on Another CPU" in page
    assert "Trained in 150 s on Another CPU" in page


def test_every_built_in_word_has_a_meaning():
    assert {*PRESETS, *get_args(Origin), *USES} <= {*words.PRESETS, *words.ORIGINS, *words.USES}
    registry = load_registry()
    assert all(one.summary for suite in registry.suites for one in suite.sets)
    ours = {spec.name for spec in registry.methods if spec.ours}
    assert ours == {"glimpse", "glimpse-stream", "tracker"}


def test_a_users_class_is_not_taken_for_our_method_of_that_name():
    made = made_up.edited(made_up.result("glimpse"), lambda c: c["method"].update(label="a.py:g"))
    assert "scatterbench's own" not in text_of(leaderboard(made).save("site", "html"))


def test_a_board_of_other_test_data_says_what_was_trained_on():
    def moved(content):
        content["protocol"] |= {"suite": "lensless", "trained_on": "fidelity", "data_seed": 3}
        content["protocol"]["sets"]["digits"]["origin"] = "measured medium, computed frames"

    leaderboard(made_up.edited(made_up.result(), moved)).save("site", "html")
    page = text_of("site/lensless_trained_on_fidelity-quick.html")
    assert "were trained on fidelity" in page and "not recorded by a camera" in page
    assert "--suite fidelity --test-on lensless --data-seed 3" in text_of("site/about.html")


def test_a_board_of_failures_has_its_pages():
    leaderboard(made_up.result(error="It broke.")).save("site", "html")
    assert all("It broke." in text_of(f"site/{n}.html") for n in ("method-net", "fidelity-quick"))
    assert "nothing to compare" in text_of("site/fidelity-quick.compare.html")


def test_a_crowded_chart_keeps_its_front():
    results = [made_up.result(f"n{i}", 30 - i / 10, latency=9, n=10) for i in range(29)]
    boards = leaderboard([*results, made_up.result("fast", 20, latency=1, n=10)]).boards
    [chart] = drawings.latency_charts(boards[0], "digits", palette(boards))
    dots = [series.name for series in chart.series if series.is_dot]
    assert dots[0] == "n0" and dots[-1] == "fast" and "n28" not in dots
    assert f"{30 - len(dots)} of lower quality" in chart.caption


def test_the_opening_of_a_sequence_gives_way_to_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(made_up, "FRAMES", 60)
    results = [made_up.result(name, suite="temporal", n=120) for name in ("old", "new")]
    made_up.save(tmp_path, results, galleries=True)
    old = tmp_path / "temporal/0.json"
    save_gallery(old, {n: replace(c, index=np.arange(50)) for n, c in load_gallery(old).items()})
    shown = galleries(leaderboard(tmp_path).boards[0])["still"]
    assert (list(shown.strips), shown.index[-1]) == (["new"], 59)


def test_a_gallery_of_other_cases_is_named(tmp_path):
    made_up.save(tmp_path, made_up.controls(), galleries=True)
    made_up.save(tmp_path / ".other", [made_up.result(n=30)], galleries=True)
    shutil.copy(tmp_path / ".other/fidelity/0.gallery.npz", tmp_path / "fidelity/1.gallery.npz")
    with pytest.raises(InputError, match=r"1\.gallery\.npz"):
        leaderboard(tmp_path).save(tmp_path / "site", "html")
