"""The charts on the site's pages, and their numbers as a table for those who cannot see them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scatterbench.ranking.board import Board
from scatterbench.report.charts.chart import Chart, Series
from scatterbench.report.charts.content import (
    Palette,
    label_charts,
    latency_chart,
    option_charts,
    spread_chart,
)
from scatterbench.report.charts.look import Size

# For a chart that is drawn only once. It fits a phone, and three fit side by side on a desk.
SMALL = Size(340, 280, 12)
# A large chart is drawn for each kind of screen, since shrinking it would shrink its text.
LARGE = {"desk": Size(1120, 600, 13), "tablet": Size(660, 600, 12), "phone": Size(346, 560, 11)}
MOST_DOTS, MOST_CURVES, MOST_POINTS = 24, 8, 12


def latency_charts(board: Board, set_name: str, styles: Palette) -> Iterator[Chart]:
    """One for each machine. Of a crowd, it keeps the best and those on the Pareto front."""
    for machine in board.machines:
        if chart := latency_chart(board, set_name, machine, styles):
            front = {p for s in chart.series if s.shape == "steps" for p in _points(s)}
            spare = [s for s in chart.series[MOST_DOTS:] if s.is_dot and _points(s)[0] not in front]
            note = f" {len(spare)} of lower quality, all off the front, are only in the table."
            kept = [series for series in chart.series if series not in spare]
            yield replace(chart, series=kept, caption=chart.caption + note * bool(spare))


def detail_charts(board: Board, set_name: str, styles: Palette) -> Iterator[Chart]:
    charts = [
        *filter(None, [spread_chart(board, set_name, styles)]),
        *label_charts(board, set_name, styles),
        *option_charts(board, set_name, styles),
    ]
    return map(fewer, charts)


def fewer(chart: Chart, most: int = MOST_CURVES) -> Chart:
    note = f" The best {most} rows are shown." * (len(chart.series) > most)
    return replace(chart, series=chart.series[:most], caption=chart.caption + note)


def sizes(chart: Chart) -> dict[str, Size]:
    """Of a large chart, for each kind of screen. A few series need less height."""
    share = 0.6 if len(chart.series) <= MOST_CURVES else 1
    return {screen: size._replace(height=share * size.height) for screen, size in LARGE.items()}


def numbers(chart: Chart) -> Iterator[tuple[str, str, str]]:
    """The name, x and y of each point, or of some along a long curve."""
    for series in (series for series in chart.series if series.shape != "steps"):
        points = _points(series) if series.x else [(None, series.y[0])]
        for index in np.unique(np.linspace(0, len(points) - 1, MOST_POINTS).round().astype(int)):
            x, y = points[index]
            if y is not None:
                across = "" if x is None else chart.x.ticks.get(x, _short(x))
                yield series.name, across, _short(y)


def _points(series: Series) -> list[tuple[float | None, float | None]]:
    return list(zip(series.x, series.y, strict=True))


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
