"""Turns a chart into a file's bytes, or into SVG for a page. It loads matplotlib when it does."""

import re
import warnings
from html import escape

from scatterbench.files import digest
from scatterbench.report.charts.chart import Chart, Gallery
from scatterbench.report.charts.look import DARK, LIGHT, Size, Theme
from scatterbench.report.tables.table import one_line


def render(
    chart: Chart | Gallery, format: str, size: Size, theme: Theme = LIGHT, creator: str = ""
) -> bytes:
    """As "pdf", "svg" or "png". The same arguments give the same bytes."""
    from scatterbench.report.charts.canvas import Canvas, settings
    from scatterbench.report.charts.gallery import draw_gallery
    from scatterbench.report.charts.plotting import draw_chart

    # Ids differ between charts, since a browser cannot use one that lies in a hidden chart.
    with settings(size, theme, salt=digest(repr((chart, size, theme)))):
        canvas = Canvas(size, theme)
        if isinstance(chart, Gallery):
            draw_gallery(canvas, chart)
        else:
            draw_chart(canvas, chart)
        if chart.note:
            canvas.add_note(chart.note)
        return canvas.save(format, creator)


def inline_svg(chart: Chart, size: Size) -> str:
    """An `<svg>` element with real text and no background, whose `size` is in pixels.

    It is light or dark as the page's `color-scheme` says, so one serves for both.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        drawn = render(chart, "svg", size).decode()
    box = re.findall(r'viewBox="(0 0 (\S+) (\S+))"', drawn)[0]
    body = drawn.partition("</metadata>")[2]
    body = re.sub(r'<g id="patch_1">.*?</g>|<style.*?</style>', "", body, count=2, flags=re.S)
    body = re.sub(r'(?<=<g) id="\w+"', "", body)
    both = {a: f"light-dark({a}, {b})" for a, b in zip(LIGHT.tones, DARK.tones, strict=True)}

    def tidy(tag: re.Match[str]) -> str:
        short = " ".join(re.sub(r"(?<=\.\d\d)\d+", "", tag[0]).split())
        return re.sub(r"(?<=: )#\w{6}", lambda tone: both[tone[0]], short)

    body = re.sub(r"\s*<[^>]+>", tidy, body)
    return (
        f'<svg viewBox="{box[0]}" width="{box[1]}" height="{box[2]}" stroke-linejoin="round" '
        f'role="img" aria-label="{escape(one_line(chart.title))}">{body}'
    )
