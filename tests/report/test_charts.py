import math
import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import RendererAgg

import made_up
import scatterbench as sb
from scatterbench.report.charts import content
from scatterbench.report.charts.canvas import Canvas, settings
from scatterbench.report.charts.look import DARK, LIGHT, Size, palette
from scatterbench.report.charts.plotting import draw_chart
from scatterbench.report.charts.rendering import inline_svg, render
from scatterbench.report.site.drawings import LARGE

DESK, PHONE = LARGE["desk"], LARGE["phone"]


def latency_charts(results):
    boards = sb.leaderboard(results).boards
    styles = palette(boards)
    return [
        content.latency_chart(board, name, machine, styles)
        for board in boards
        for name in board.protocol.sets
        for machine in board.machines
    ]


@pytest.fixture(scope="module")
def crowded():
    """Three boards on which a dozen rows lie close together, and a few far from them."""
    names = [f"dynaflownet[steps={n}]" for n in (1, 2, 5)] + [f"ablation-{c}" for c in "abcde"]
    names += ["unet", "nafnet", "pix2pix", "bbdm", "ridge", "glimpse-stream", "mlp", "dehaze"]
    rng, results = np.random.default_rng(0), []
    for suite in ("fidelity", "diffuser", "fiber"):
        for name, spread in zip(names, [0.2] * 12 + [1] * 4, strict=True):
            psnr, ms = rng.normal(26, 4 * spread), 10 * rng.lognormal(0, 3 * spread)
            results.append(made_up.result(name, psnr, suite=suite, latency=ms, n=10))
        results += made_up.controls(suite=suite, n=10)
    return latency_charts(results)


@pytest.fixture(scope="module")
def chart():
    methods = [("fast", 24, 1), ("good", 28, 30), ("poor", 23, 10)]
    results = [made_up.result(name, psnr, latency=ms) for name, psnr, ms in methods]
    results.append(made_up.result("$x^2$ <b>&", 30, latency=0.1, busy=True))
    return latency_charts([*results, *made_up.controls()])[0]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize("size", [DESK, PHONE, Size.on_paper()])
def test_every_dot_is_named_and_no_name_is_nearer_another_dot(crowded, size):
    """By where matplotlib puts things. A name in the key has a copy of its dot beside it."""
    renderer = RendererAgg(1, 1, 72)
    for chart in crowded:
        with settings(size, LIGHT, ""):
            canvas = Canvas(size, LIGHT)
            canvas.figure.set_dpi(72)
            draw_chart(canvas, chart)
            names = {(s.style.colour_in(LIGHT), s.style.marker): s.name for s in chart.series}
            dots = [
                (names[line.get_color(), line.get_marker()], line.get_xydata().mean(axis=0))
                for line in canvas.figure.artists
                if line.get_marker() not in ("", "None")
            ]
            boxes = [(t.get_text(), t.get_window_extent(renderer)) for t in canvas.figure.texts]
        for name in (series.name for series in chart.series if series.is_dot):
            [box] = [box for text, box in boxes if text == name]
            gaps = [(math.dist(np.clip(at, box.min, box.max), at), owner) for owner, at in dots]
            assert min(gaps)[1] == name
        assert not any(a.overlaps(b) for (_, a), (_, b) in combinations(boxes, 2))
        assert all(box.x0 > -1 and box.x1 < size.width + 1 for _, box in boxes)


def test_a_method_looks_the_same_in_every_chart_and_unlike_any_other(crowded):
    looks = {
        (series.name, (series.style.colour_in(LIGHT), series.style.marker))
        for chart in crowded
        for series in chart.series
        if series.is_dot
    }
    assert len(looks) == len(dict(looks)) == len(set(dict(looks).values())) > 10


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_the_pareto_front_is_the_points_that_nothing_dominates(points):
    free = [a for a in points if not any(b != a and b[0] <= a[0] and b[1] >= a[1] for b in points)]
    assert content.pareto_front(list(points)) == sorted(free)


def test_rows_that_differ_in_one_option_make_a_curve():
    rows = [("net", 27, 10, 8), ("net[steps=1]", 25, 1, 8), ("net[steps=2,width=4]", 20, 2, 4)]
    made = [made_up.result(n, psnr, options={"steps": s, "width": w}) for n, psnr, s, w in rows]
    [board] = sb.leaderboard(made).boards
    [chart] = content.option_charts(board, "digits", palette([board]))
    assert [(s.name, s.x, s.y) for s in chart.series] == [("net", [1, 10], pytest.approx([25, 27]))]


def test_the_front_leaves_out_what_is_beaten_and_what_was_timed_while_busy(chart):
    [front] = [series for series in chart.series if series.shape == "steps"]
    assert front.y == pytest.approx([24, 28])
    assert front.x == pytest.approx([1, 30], rel=0.05)


@pytest.mark.parametrize("format", ["pdf", "svg", "png"])
def test_the_bytes_depend_on_the_chart_alone_and_settings_are_left_alone(chart, format):
    first = render(chart, format, Size.on_paper(40))
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        assert render(chart, format, Size.on_paper(40)) == first
        assert matplotlib.rcParams["text.usetex"]


def test_a_page_gets_real_text_of_its_size_in_either_theme(chart):
    svg = inline_svg(chart, PHONE)
    assert "$x^2$ <b>&" in texts(svg.replace("xlink:", ""))
    assert f'width="{PHONE.width}"' in svg
    assert set(re.findall(r"font(?:-size)?: ([\d.]+)px", svg)) == {str(PHONE.text)}
    assert f"light-dark({LIGHT.ink}, {DARK.ink})" in svg


def test_curves_hold_the_results_own_numbers():
    results = [made_up.result(noise=0, seed=seed) for seed in (0, 1)]
    [board] = sb.leaderboard(results).boards
    [by_depth] = content.label_charts(board, "digits", palette([board]))
    [curve] = by_depth.series
    assert np.polyfit(curve.x, curve.y, 1)[0] == pytest.approx(-2, abs=1e-4)
    [loss] = content.training_charts(board.rows[0])
    assert list(loss.series[1].y) == results[1].training.losses["loss"]
    assert {"seed 0", "seed 1", "Training step"} <= set(texts(render(loss, "svg", DESK)))


def test_validation_scores_get_a_chart_too():
    curve = {"validation_steps": [0, 500, 1000], "validation_psnr": [None, 20.0, 24.0]}
    result = made_up.edited(made_up.result(), lambda content: content["training"].update(curve))
    _, validation = content.training_charts(sb.leaderboard(result).boards[0].rows[0])
    assert (validation.series[0].x, validation.series[0].y) == ((500, 1000), (20, 24))


def test_matplotlib_is_loaded_only_to_draw_and_pyplot_never():
    script = """
import sys
from scatterbench.report.charts import chart, content, look, rendering
assert "matplotlib" not in sys.modules
line = chart.Series("a", look.Style(0), [1], [2])
drawn = chart.Chart("", "", chart.Axis("x"), chart.Axis("y"), [line])
rendering.inline_svg(drawn, look.Size.on_paper())
assert not {"matplotlib.pyplot", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
