import csv
import io
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

import made_up
from scatterbench.report.leaderboard import TEXT_FORMATS, leaderboard
from scatterbench.report.tables.run import run_tables
from scatterbench.report.tables.table import one_line, rounded
from scatterbench.report.writers.markdown import escape

ODD = r"=[red]*a*|<b>_&%$#{}^~\x" + "\x1b[2Jé汉"


@pytest.fixture(scope="module")
def results():
    made = []
    for suite in ("generalization", "temporal"):
        made += [
            *made_up.controls(suite=suite),
            made_up.result("dynaflownet", 27.25, suite=suite),
            made_up.result("dynaflownet[steps=10,source=noise,weighting=uniform]", suite=suite),
            made_up.result(ODD, suite=suite, uses=[ODD]),
            made_up.result("broken", suite=suite, error=f"Cause {ODD}"),
        ]
    return made


@pytest.fixture(scope="module")
def boards(results):
    return leaderboard(results)


@pytest.mark.parametrize("format_", TEXT_FORMATS)
def test_output_does_not_depend_on_the_order_of_results(results, boards, format_):
    assert leaderboard(results[::-1]).render(format_) == boards.render(format_)


def test_the_terminal_keeps_every_figure_whole_within_80_columns(boards):
    text = boards.render("table")
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text and "=[red]*a*" in text
    cells = [cell for table in boards.tables() for line in table.lines for cell in line.cells]
    assert [cell.text for cell in cells if cell.value is not None and cell.text not in text] == []


def test_every_table_says_what_kind_of_data_it_rests_on(boards):
    for format_ in ("table", "markdown", "latex"):
        assert boards.render(format_).count("simulated data") >= len(boards.tables())


def test_markdown_parses_into_tables_of_plain_text(boards):
    html = MarkdownIt("commonmark").enable("table").render(boards.render("markdown"))
    assert html.count("<table>") == len(boards.tables())
    assert "=[red]*a*|&lt;b&gt;_&amp;%$#{}^~\\x" in html and "<strong>27.25 ±" in html


@given(st.text(alphabet="ab \\`*_[]()<>|&;~$#!:/\n"))
def test_escaped_markdown_is_text(text):
    (line,) = MarkdownIt("commonmark").enable("strikethrough").parseInline(escape(text))
    assert {token.type for token in line.children} <= {"text"}
    assert "".join(token.content for token in line.children) == one_line(text)


def test_csv_has_unrounded_figures_and_no_formula(results, boards):
    records = list(csv.DictReader(io.StringIO(boards.render("csv"))))
    texts = [v for record in records for key, v in record.items() if key not in ("value", "ci95")]
    assert not any(text.startswith(("=", "+", "-", "@")) for text in texts)
    wanted = {"table": "quality", "subject": "digits", "method": "dynaflownet", "figure": "ssim"}
    (record,) = (record for record in records if wanted.items() <= record.items())
    assert float(record["value"]) == results[3].sets["digits"].summary["ssim"].mean
    assert {r["data"] for r in records if r["kind"] == "quoted"} == {"quoted"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_within_the_margins(boards, tmp_path):
    latex = boards.render("latex")
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{document}\n{latex}\\end{{document}}")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull" not in done.stdout
    assert r"\textbf{27.25 $\pm$" in latex


@pytest.mark.parametrize(
    ("value", "text"), [(0.012345, "0.0123"), (9.996, "10.0"), (12345.6, "12,346"), (0, "0")]
)
def test_three_significant_digits(value, text):
    assert rounded(value).text == text


def test_a_run_prints_quality_drop_parts_stability_speed_and_causes(results):
    console = Console(width=80, file=io.StringIO())
    console.print(*run_tables(results))
    text = console.file.getvalue()
    for shown in ("27.25 ±", "1.00 ±", "u-curve", "Flicker", "Throughput", "Cause =[red]", "black"):
        assert shown in text
    assert "Rank" not in text


def test_a_run_with_only_failures_or_several_seeds_has_a_line_for_each():
    failures = [made_up.result(seed=seed, error="No.") for seed in (0, 1)]
    (shown,) = run_tables(failures)
    assert [line.name for line in shown.table.lines] == ["net seed 0", "net seed 1"]
    assert leaderboard(failures).render().count("failed") == 3


def test_the_tables_of_a_run_load_no_heavy_library():
    code = "import sys, scatterbench.report.tables.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "scipy", "pandas", "jinja2", "torch"} & set(loaded)


def test_the_data_frame_holds_the_measured_means():
    result = made_up.result("net", 25)
    frame = leaderboard(result).frame()
    mean = result.sets["digits"].summary["psnr"].mean
    assert frame[frame.method == "net"].value.sub(mean).abs().min() < 1e-12


def test_the_data_frame_keeps_names_as_they_are():
    names = ["NA", "None", "=1+1", "007"]
    frame = leaderboard([made_up.result(name) for name in names]).frame()
    assert set(frame.method) == set(names)
    assert ",".join(frame.columns) == (
        "suite,preset,data,protocol,table,subject,method,kind,figure,value,ci95,text,note"
    )


def test_a_figure_carries_its_notes_in_the_data_frame():
    frame = leaderboard([*made_up.controls(), made_up.result("net", 40, busy=True)]).frame()
    notes = frame[frame.method == "net"].set_index("figure").note.dropna()
    assert "Better than speckle" in notes["psnr"] and "busy" in notes["latency_ms"]
    assert "psnr.std" not in notes
