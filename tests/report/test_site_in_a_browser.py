"""What a visitor meets. One site of made-up results is built, and opened offline in one browser."""

import csv
import io
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from PIL import Image

import made_up
from scatterbench.protocol.gallery import load_gallery
from scatterbench.report.leaderboard import leaderboard

MARKUP = '</script><u id="made">"x"&</u>'
PHONE, DESK = 390, 1280
KINDS = (
    "index.html",
    "about.html",
    "generalization-quick.html",
    "temporal-quick.compare.html",
    "method-dynaflownet.html",
    "sweep-generalization-optical_depth.html",
)
TIMED = ["glimpse", "dynaflownet", "twin", "dynaflownet[steps=1]", MARKUP]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def results(suite):
        def flow(label, psnr, latency, steps):
            options = {"steps": steps, "base": 16}
            return made_up.result(label, psnr, suite=suite, latency=latency, options=options)

        yield from made_up.controls(suite=suite)[::2]
        yield made_up.result("glimpse", 30, suite=suite, latency=0.7)
        yield flow("dynaflownet", 27, 100, 10)
        yield made_up.result("twin", 26.95, suite=suite, latency=90)
        if suite == "generalization":
            yield flow("dynaflownet[steps=1]", 26, 9, 1)
            yield made_up.result(MARKUP, 24, suite=suite, latency=20, uses=[MARKUP])
            yield made_up.result("bare", 23, suite=suite).model_copy(update={"timing": None})
            yield made_up.result("broken", suite=suite, error=MARKUP)

    made = [*results("generalization"), *results("temporal")]
    folder = made_up.save(tmp_path_factory.mktemp("results"), made, galleries=True)
    (folder / "generalization/7.gallery.npz").unlink()
    return folder


@pytest.fixture(scope="module")
def boards(folder):
    return leaderboard(folder, by="optical_depth=2", quotes=())


@pytest.fixture(scope="module")
def site(folder, boards):
    about = {"title": f"A lab's {MARKUP}", "description": MARKUP, "submit": MARKUP, "cite": MARKUP}
    return boards.save(folder / "site", "html", about=about).parent


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(offline=True)


@pytest.fixture
def visit(tab, site):
    """Opens pages, and fails on a script error or on a request that cannot be met."""
    faults = []

    def fault(cause):
        # Leaving a page cancels its pictures.
        if getattr(cause, "failure", "") != "net::ERR_ABORTED":
            faults.append(cause)

    def opened(name, width=DESK):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto("about:blank")
        tab.goto(f"{site.as_uri()}/{name}")
        return tab

    for event in ("pageerror", "requestfailed"):
        tab.on(event, fault)
    yield opened
    for event in ("pageerror", "requestfailed"):
        tab.remove_listener(event, fault)
    tab.emulate_media(media="screen", color_scheme="light")
    assert faults == []


def shows(image, frame):
    """Whether a picture on the screen is this frame of a gallery."""
    image.evaluate("image => image.decode()")
    seen = Image.open(io.BytesIO(image.screenshot())).convert("L")
    small = np.array(seen.resize(frame.shape[::-1], Image.Resampling.NEAREST))
    return np.corrcoef(small.ravel(), frame.ravel())[0, 1] > 0.95


def test_the_front_page_has_every_set_and_explains_its_words(visit):
    page = visit("index.html")
    grid = page.locator(".grid")
    sets = grid.locator("thead [scope=col]").all_inner_texts()
    assert sets == ["Method", "digits", "shapes", "still", "moving"]
    first = grid.locator("tbody tr").first.locator("th a, td").all_inner_texts()
    assert first == ["glimpse", "30.00", "29.00", "30.00", "29.00"]
    meanings = {"shapes": "unlike any in training", "PSNR": "signal-to-noise", "quick": "shrunk"}
    for word, meaning in meanings.items():
        page.get_by_role("button", name=word).last.press("Enter")
        assert meaning in page.locator("#meaning:popover-open").inner_text()
    caveats = page.locator(".caveats").inner_text()
    assert "glimpse is scatterbench's own" in caveats
    assert "that it beats, so these ran at less than full size: dynaflownet." in caveats


def test_a_name_leads_to_its_page_and_on_to_the_download(visit, site):
    page = visit("generalization-quick.html")
    page.locator("#set-1 tbody").get_by_role("link", name="dynaflownet", exact=True).first.click()
    assert "Worse than glimpse" in page.locator("#scores").inner_text()
    assert page.locator(".preset tbody td.n").all_inner_texts() == ["16", "64"]
    page.get_by_role("link", name="Add yours").click()
    assert {"1. Install", "3. Submit", "Cite"} <= set(page.locator("h2").all_inner_texts())
    with (site / page.get_by_role("link", name="CSV").get_attribute("href")).open() as file:
        lines = [line for line in csv.DictReader(file) if line["method"] == "glimpse"]
    assert float(next(n["value"] for n in lines if n["figure"] == "psnr")) == pytest.approx(30)


def test_quality_and_latency_share_a_table_that_sorts_with_gaps_last(visit):
    table = visit("generalization-quick.html").locator("[data-kind=quality]").first
    table.get_by_role("button", name="Latency").dblclick()
    names = table.locator("tbody th a").all_text_contents()
    assert (names[:3], names[-2:]) == (["dynaflownet", "twin", MARKUP], ["bare", "broken"])


@pytest.mark.parametrize("width", [PHONE, DESK])
def test_each_dot_is_named_and_keeps_its_colour_and_the_keyboard_reaches_it(visit, width):
    colours = []
    for name in ("temporal", "generalization"):
        page = visit(f"{name}-quick.html", width)
        chart = page.locator(".chart.large").first
        marks = chart.locator("svg:visible use").evaluate_all(
            "all => all.map(dot => [dot.getBoundingClientRect().y, getComputedStyle(dot).fill])"
        )
        colours.append([colour for _, colour in sorted(marks)[:3]])
    assert colours[0] == colours[1] and len(set(colours[0])) == 3
    assert set(TIMED) <= set(chart.locator("svg:visible text").all_text_contents())
    page.locator("#set-1 [data-kind=quality] tbody a").last.focus()
    page.keyboard.press("Tab")
    assert "latency" in page.locator(":focus").get_attribute("aria-label")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert chart.locator("tbody tr").first.inner_text().split()[::2] == ["glimpse", "30"]


def test_each_verdict_is_the_boards(visit, boards):
    page = visit("generalization-quick.compare.html#set=shapes")
    pairs = [pair for pair in boards.boards[0].pairs if pair.set == "shapes"]
    said = page.evaluate(
        """pairs => pairs.map(([a, b]) => {
            const form = document.forms.pick;
            [form.a.value, form.b.value] = [a, b];
            form.dispatchEvent(new Event("change"));
            return document.querySelector(".verdict").innerText;
        })""",
        [[pair.second, pair.first] for pair in pairs],
    )
    assert {pair.verdict for pair in pairs} == {"better", "tie"}
    for pair, text in zip(pairs, said, strict=True):
        words = "ties with" if pair.verdict == "tie" else "is worse than"
        assert text.startswith(f"{pair.second} {words} {pair.first} on shapes")
        assert f"behind by {pair.difference:.2f} ± {pair.ci95:.2f} dB" in text
    assert "dynaflownet is slower" in said[0]


def test_a_picture_enlarges_beside_another_and_is_printed(visit, folder):
    page = visit("generalization-quick.html")
    viewer = page.locator("#set-2 .viewer")
    assert "No pictures were kept for bare" in viewer.inner_text()
    viewer.get_by_role("button", name="Next").click()
    viewer.get_by_role("img", name="twin").click()
    assert page.locator("#verdict").inner_text() == "twin is worse than glimpse on shapes"
    twin, other = page.locator(".contender img").all()
    assert twin.bounding_box()["width"] > 400
    assert twin.bounding_box()["y"] == other.bounding_box()["y"]
    frames = load_gallery(folder / "generalization/4.json")["shapes"].reconstruction
    assert [shows(twin, frame) for frame in frames[:2]] == [False, True]
    assert page.pdf(print_background=False).count(b"/Subtype /Image") >= 4


def test_a_sequence_loads_when_played_and_agrees_with_its_slider_after_back(visit, folder):
    page = visit("temporal-quick.html")
    viewer = page.locator(".viewer").first
    tile = viewer.locator('[data-row="twin"]')
    assert tile.locator("img").evaluate("image => image.naturalWidth") == 32
    viewer.get_by_role("button", name="Play").click()
    page.wait_for_function("document.querySelector('.viewer input').value != 0")
    viewer.get_by_role("slider").fill("4")
    page.get_by_role("link", name="Words").click()
    page.go_back()
    frames = load_gallery(folder / "temporal/13.json")["still"].reconstruction
    scores = made_up.result("twin", 26.95, suite="temporal").sets["still"].scores["psnr"]
    for frame in (int(viewer.get_by_role("slider").input_value()), 7):
        if frame == 7:
            viewer.get_by_role("slider").fill("7")
        assert viewer.locator("output").inner_text() == f"Frame {frame + 1} of 10"
        assert tile.locator("span").inner_text() == f"{scores[frame]:.2f}"
        assert shows(tile.locator("img"), frames[frame])


@pytest.mark.parametrize("name", KINDS)
def test_a_page_fits_a_desk_and_a_phone_and_its_links_lead_somewhere(visit, site, name):
    page = visit(name)
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    clipped = "all => all.filter(box => box.scrollWidth > box.clientWidth).length"
    assert page.locator("html, .scroll").evaluate_all(clipped) == 0
    page.set_viewport_size({"width": PHONE, "height": 800})
    assert page.locator("html, header nav").evaluate_all(clipped) == 0
    sizes = page.locator("svg:visible text").evaluate_all(
        """all => all.map(text =>
            parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a)"""
    )
    assert all(size > 10.9 for size in sizes)
    assert page.locator("#made").count() == 0
    assert MARKUP in page.locator(".brand").inner_text()
    for link in map(urlsplit, set(page.locator("a").evaluate_all("all => all.map(a => a.href)"))):
        text = Path(unquote(link.path)).read_text("utf-8")
        assert "=" in link.fragment or not link.fragment or f'id="{link.fragment}"' in text


def test_a_charts_text_follows_the_dark_scheme(visit):
    page = visit("generalization-quick.html")
    text, fill = page.locator("svg:visible text").first, "text => getComputedStyle(text).fill"
    light = text.evaluate(fill)
    page.emulate_media(color_scheme="dark")
    assert (light, text.evaluate(fill)) == ("rgb(26, 26, 26)", "rgb(232, 232, 232)")
