import base64
import io
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import made_up
import scatterbench as sb
from scatterbench.report.charts.chart import Gallery, Strip
from scatterbench.report.charts.look import Size
from scatterbench.report.charts.rendering import render
from scatterbench.report.paper.pictures import gallery
from support import cli


@pytest.fixture
def results(tmp_path):
    made = [made_up.result("net[steps=1]", 26), made_up.result("old", 24, latency=1)]
    made_up.save(tmp_path / "results", [*made, *made_up.controls()], galleries=True)
    return made


def texts(path):
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


def test_a_gallery_has_the_chosen_methods_and_cases_with_their_scores(results):
    flags = ["--method", "old", "--method", "net*", "--rename", "net[steps=1]=$a_1$"]
    assert cli("figure", "--out", "a.svg", *flags, "--case", "59", "--case", "8").exit_code == 0
    shown = texts("a.svg")
    assert shown[:4] == ["Speckle", "Target", "old", "$a_1$"]
    scores = [
        f"{r.sets['digits'].scores['psnr'][i]:.2f} dB" for i in (59, 8) for r in results[::-1]
    ]
    assert [text for text in shown if text.endswith(" dB")] == scores
    assert "simulated data" in " ".join(shown)


def test_a_gallery_passes_over_a_method_without_pictures_unless_it_is_named(results):
    Path("results/fidelity/0.gallery.npz").unlink()
    shown = texts(sb.figure(out="a.svg"))
    assert shown[:4] == ["Speckle", "Target", "old", "Case 0"]
    assert "without pictures: net" in " ".join(shown)
    with pytest.raises(sb.InputError, match="has no pictures"):
        sb.figure(method="net*")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"case": 1}, "holds the cases 0, 8, 16, 25, 33, 42, 50, 59"),
        ({"case": [-1]}, "has the cases 0 to 59"),
        ({"set": "digit"}, "Did you mean 'digits'"),
        ({"method": "olde"}, "Did you mean 'old'"),
        ({"kind": "sweep"}, "hold no sweep"),
        ({"kind": "sweep", "by": "optical"}, "Did you mean 'optical_depth'"),
        ({"kind": "latency", "method": "black"}, "No method has a timing"),
        ({"width": 3.3}, "from 40 to 300 mm"),
        ({"out": "a.jpg"}, "must end in .pdf"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_cause(results, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.figure(**options)
    assert not Path("figure.pdf").exists()


def test_a_pdf_is_a_column_wide_and_embeds_truetype(results):
    pdf = sb.figure(kind="latency").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(85 / 25.4 * 72)
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.parametrize("out", ["a.pdf", "a.svg", "a.png"])
def test_only_an_unedited_figure_is_written_over(results, out):
    options = {"out": out, "kind": "sweep", "by": "optical_depth", "width": 40}
    first = sb.figure(**options).read_bytes()
    assert sb.figure(**options).read_bytes() == first
    if out == "a.png":
        Image.open(out).verify()
    Path(out).write_bytes(first + b"\n")
    with pytest.raises(sb.InputError, match="already exists"):
        sb.figure(**options)
    assert sb.figure(**options, replace=True).read_bytes() == first


def test_of_several_boards_the_newest_is_drawn_and_the_others_are_named():
    made, said = [made_up.result(suite="fiber", minute=1), made_up.result()], []
    sb.figure(made, "a.svg", kind="latency", announce=said.append)
    assert re.fullmatch(r"Drawing fiber, .* another: fidelity, .*", said[0])
    assert (
        "fidelity, quick" in texts(sb.figure(made, "a.svg", kind="latency", suite="fidelity"))[-2]
    )


def test_colour_and_oblong_pictures_are_drawn_as_they_are():
    picture = np.zeros((1, 2, 4, 3), np.uint8)
    picture[0, 0, 0] = 255, 0, 0
    svg = render(Gallery([0], [Strip("a", picture)]), "svg", Size.on_paper()).decode()
    drawn = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', svg)[1])))
    assert drawn.width / drawn.height == pytest.approx(2, rel=0.01)
    # SVG holds a picture bottom up, and flips it.
    assert drawn.getpixel((5, drawn.height - 5))[:3] == (255, 0, 0)


def test_real_runs_give_a_sweep_and_any_case_while_they_are_cached(empty_cache):
    options = {"test_on": "fidelity[depth=1|4]", "preset": "smoke", "progress": False}
    runs = sb.run("speckle", "fidelity", **options)
    assert {"Mean optical depth", "1", "4", "speckle"} <= set(
        texts(sb.figure(out="a.svg", kind="sweep"))
    )
    board = next(b for b in sb.leaderboard().boards if b.protocol == runs[0].result.protocol)
    rows, last = [board.reference], board.protocol.sets["digits"].n - 1
    _, target, ours = (s.pictures for s in gallery(board, "digits", rows, [1, last]).strips)
    frames = runs[0].reconstructions()[[1, last]]
    unsaturated = ours < 255
    assert np.corrcoef(ours[unsaturated], frames[unsaturated])[0, 1] > 0.9999
    shutil.rmtree(empty_cache / "reconstructions")
    stored = gallery(board, "digits", rows, [last])
    assert np.corrcoef(stored.strips[1].pictures.ravel(), target[1].ravel())[0, 1] > 0.99
    assert "thumbnails" in stored.note
