import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import made_up
from scatterbench import InputError
from scatterbench.protocol.gallery import load_gallery, save_gallery
from scatterbench.report.leaderboard import leaderboard
from scatterbench.report.site.charts import pareto_front
from scatterbench.report.site.pictures import galleries
from scatterbench.report.site.svg import Axis

MARKUP = '<u id="made">"x"</u>'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    results = []
    for suite in ("generalization", "temporal"):
        results += [
            *made_up.controls(suite=suite),
            made_up.result("flow", 27, suite=suite, latency=100, options={"steps": 10}),
            made_up.result("flow[steps=1]", 26, suite=suite, latency=9, options={"steps": 1}),
            made_up.result(MARKUP, 24, suite=suite, latency=20, uses=[MARKUP]),
            made_up.result("broken", suite=suite, error=MARKUP),
        ]
    return made_up.save(tmp_path_factory.mktemp("results"), results, galleries=True)


@pytest.fixture(scope="module")
def site(folder):
    return leaderboard(folder).save(folder / "site", "html").parent


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, site):
    """Opens pages offline, and fails on a script error or a request for anything else."""
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))

    def opened(name, width=1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((site / name).as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


def test_a_board_sorts_by_number_with_gaps_last(visit):
    page = visit("index.html")
    page.locator("h2").get_by_role("link", name="generalization").click()
    speed = page.locator("[data-kind=speed]")
    speed.get_by_role("button", name="Latency").dblclick()
    assert speed.locator("tbody th").all_text_contents()[:3] == ["flow", MARKUP, "flow[steps=1]"]
    quality = page.locator("[data-kind=quality]").first
    quality.get_by_role("button", name="PSNR").click()
    names = quality.locator("tbody th").all_text_contents()
    assert (names[0], names[-2], names[-1]) == ("speckle", "flow", "broken")


def test_a_page_has_its_charts_gallery_and_provenance(visit):
    page = visit("generalization-quick.html")
    assert page.locator("#set-1 .chart h3").all_text_contents() == [
        "Quality against latency",
        "Distribution of scores",
        "Quality against optical depth",
        "Quality against steps",
    ]
    chart = page.locator("#set-1 .chart").first
    best, fast = (
        chart.locator(f'[data-row="{n}"] .dot').bounding_box() for n in ("flow", "flow[steps=1]")
    )
    assert best["x"] > fast["x"] and best["y"] < fast["y"]
    assert page.locator("#set-1 .gallery .frame").count() == (2 + 6) * 8
    details = page.locator('#provenance details[data-row="flow"]')
    details.locator("summary").click()
    assert details.locator("pre").inner_text().startswith("scatterbench run --method 'flow'")
    assert details.locator("svg").is_visible()
    assert page.locator("#made").count() == 0


def test_the_player_shows_the_frame_and_score_asked_for(visit):
    player = visit("temporal-quick.html").locator(".player").first
    screen = player.locator('[data-row="flow"]')
    before = screen.locator(".frame").screenshot()
    player.get_by_role("slider").fill("4")
    score = made_up.result("flow", 27, suite="temporal").sets["still"].scores["psnr"][4]
    assert screen.locator("span").inner_text() == f"{score:.2f}"
    assert screen.locator(".frame").screenshot() != before
    player.get_by_role("button", name="Play").click()
    player.page.wait_for_function("document.querySelector('.player input').value != 4")


def test_no_page_is_wider_than_a_phone(visit, site):
    for path in site.glob("*.html"):
        page = visit(path.name, width=360)
        page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_rebuild_is_identical_and_touches_only_our_pages(folder, site, tmp_path):
    (tmp_path / "mine.html").write_text("Mine")
    leaderboard([made_up.result(error="No.")]).save(tmp_path, "html")
    leaderboard(folder).save(tmp_path, "html")
    pages = {path.name: path.read_bytes() for path in site.iterdir()}
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == pages | {"mine.html": b"Mine"}
    (tmp_path / "index.html").write_text("Mine too")
    with pytest.raises(InputError, match="already exists"):
        leaderboard(folder).save(tmp_path, "html")


def test_the_opening_of_a_sequence_gives_way_to_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(made_up, "FRAMES", 60)
    results = [made_up.result(name, suite="temporal", n=120) for name in ("old", "new")]
    made_up.save(tmp_path, results, galleries=True)
    old = tmp_path / "temporal/0.json"
    save_gallery(old, {n: replace(c, index=np.arange(50)) for n, c in load_gallery(old).items()})
    shown = galleries(leaderboard(tmp_path).boards[0])["still"]
    assert ([strip.name for strip in shown.strips], shown.index[-1]) == (["new"], 59)


def test_a_gallery_of_other_cases_is_named(tmp_path):
    made_up.save(tmp_path, made_up.controls(), galleries=True)
    made_up.save(tmp_path / ".other", [made_up.result(n=30)], galleries=True)
    shutil.copy(tmp_path / ".other/fidelity/0.gallery.npz", tmp_path / "fidelity/1.gallery.npz")
    with pytest.raises(InputError, match=r"1\.gallery\.npz"):
        leaderboard(tmp_path).save(tmp_path / "site", "html")


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_the_pareto_front_is_the_points_that_nothing_dominates(points):
    free = [a for a in points if not any(b != a and b[0] <= a[0] and b[1] >= a[1] for b in points)]
    assert pareto_front(list(points)) == sorted(free)


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.integers(-9, 3), st.booleans())
def test_an_axis_holds_its_values_and_has_readable_ticks(digits, exponent, log):
    values = [number * 10.0**exponent for number in digits]
    axis = Axis.around("x", values, log)
    assert all(0 < axis.share(value) < 1 for value in values)
    assert 1 <= len(axis.ticks()) <= 9
