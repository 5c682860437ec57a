"""Draws a chart: its axes, its series, the dots' names, and a key to what has no name beside it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from scatterbench.ranking.significance import Floats
from scatterbench.report.charts.canvas import Canvas, text_width, wrapped
from scatterbench.report.charts.chart import Axis, Chart, Series
from scatterbench.report.charts.naming import nearest_point, place_names

MOST_MARKERS = 16


class Scale(NamedTuple):
    """An axis's range, as logarithms if it is `log`, and its ticks."""

    low: float
    high: float
    log: bool
    ticks: dict[float, str]

    def at(self, values: Sequence[float | None], start: float, end: float) -> Floats:
        """The places of values, NaN for None, on an axis that runs from `start` to `end`."""
        known = np.array(values, dtype=float)
        known = np.log10(known) if self.log else known
        return start + (end - start) * (known - self.low) / (self.high - self.low)


def draw_chart(canvas: Canvas, chart: Chart) -> None:
    plot = _Plot(canvas, chart)
    plot.draw_axes()
    for series in reversed(chart.series):  # The best come first, and so lie on top.
        plot.draw(series)
    named = plot.name_dots()
    _draw_key(canvas, [series for series in chart.series if series not in named])


class _Plot:
    def __init__(self, canvas: Canvas, chart: Chart) -> None:
        self.canvas, self.chart = canvas, chart
        size, line = canvas.size, canvas.line_height
        ys = [
            y + side * (ci95 or 0)
            for series in chart.series
            for y, ci95 in zip(series.y, series.ci95 or [0] * len(series.y), strict=True)
            for side in (-1, 1)
            if y is not None
        ]
        room = 0.1 if any(series.is_dot for series in chart.series) else 0.05
        self.x = _scale(
            chart.x, [x for s in chart.series for x in s.x], room, size.width / line / 4
        )
        self.y = _scale(chart.y, ys, room, size.height / line / 3)
        self.y_title = wrapped(chart.y.title, size.height - 3 * line, size.text)
        widest = max((text_width(text, size.text) for text in self.y.ticks.values()), default=0)
        self.left, self.right = (len(self.y_title) + 0.8) * line + widest, size.width - line / 2
        self.bottom, self.top = 2.7 * line - size.height, -line / 2

    def across(self, values: Sequence[float]) -> Floats:
        return self.x.at(values, self.left, self.right)

    def up(self, values: Sequence[float | None]) -> Floats:
        return self.y.at(values, self.bottom, self.top)

    def draw_axes(self) -> None:
        canvas, line, size = self.canvas, self.canvas.line_height, self.canvas.size
        left, right, bottom, top = self.left, self.right, self.bottom, self.top
        xs, ys, thin = self.across([*self.x.ticks]), self.up([*self.y.ticks]), size.text / 14
        grid = [(left, y, right, y) for y in ys]
        _segments(canvas, grid, color=canvas.theme.grid, linewidth=thin)
        frame = [(left, bottom, right, bottom), (left, bottom, left, top)]
        frame += [(x, bottom, x, bottom - line / 4) for x in xs]
        frame += [(left, y, left - line / 4, y) for y in ys]
        _segments(canvas, frame, color=canvas.theme.muted, linewidth=thin)
        # Where each line of labels ends. A label that would collide goes on a lower one.
        tiers: list[float] = []
        for x, text in zip(xs, self.x.ticks.values(), strict=True):
            half = text_width(text, size.text) / 2
            x = max(half, min(x, size.width - half))
            tier = next((tier for tier, end in enumerate(tiers) if end < x - half), len(tiers))
            tiers[tier : tier + 1] = [x + half + line / 4]
            canvas.text(x, bottom - (tier + 0.85) * line, text, ha="center")
        for y, text in zip(ys, self.y.ticks.values(), strict=True):
            canvas.text(left - 0.45 * line, y, text, ha="right")
        for index, text in enumerate(self.y_title):
            canvas.text((index + 0.5) * line, (bottom + top) / 2, text, ha="center", rotation=90)
        canvas.height = (len(tiers) + 0.5) * line - bottom
        for text in wrapped(self.chart.x.title, right - left, size.text):
            canvas.text((left + right) / 2, -canvas.height - line / 2, text, ha="center")
            canvas.height += line

    def path(self, series: Series) -> tuple[Floats, Floats]:
        x, y = self.across(series.x), self.up(series.y)
        if series.shape == "level":
            return np.array([self.left, self.right]), y.repeat(2)
        if series.shape == "steps":
            return np.append(x.repeat(2)[1:], self.right), y.repeat(2)
        return x, y

    def draw(self, series: Series) -> None:
        (x, y), pen = self.path(series), _pen(self.canvas, series)
        if series.ci95:
            halves = self.up(series.ci95) - self.up([0])
            bars = list(zip(x, y - halves, x, y + halves, strict=True))
            cap = self.canvas.size.text / 5
            bars += [(at - cap, end, at + cap, end) for at, *ends in bars for end in ends[::2]]
            _segments(self.canvas, bars, color=pen["color"], linewidth=pen["linewidth"] / 2)
        self.canvas.line(x, y, **pen)

    def name_dots(self) -> list[Series]:
        """Returns those that found room."""
        canvas, line = self.canvas, self.canvas.line_height
        dots = [series for series in self.chart.series if series.is_dot]
        if not dots:
            return []
        places = np.array([np.concatenate(self.path(dot)) for dot in dots])
        sizes = np.array([(text_width(d.name, canvas.size.text) + line / 4, line) for d in dots])
        paths = (np.column_stack(self.path(s)) for s in self.chart.series if not s.is_dot)
        strokes = (np.linspace(*ends, 24) for path in paths for ends in pairwise(path))
        area = np.array([self.left + 1, self.bottom + 1, canvas.size.width, 0])
        boxes = place_names(places, sizes, area, np.vstack([np.empty((0, 2)), *strokes]))
        for index, box in boxes.items():
            x, y = (box[:2] + box[2:]) / 2
            canvas.text(x, y, dots[index].name, ha="center")
            end = nearest_point(box, places[index])
            if math.dist(end, places[index]) > 0.8 * line:
                colour = dots[index].style.colour_in(canvas.theme)
                _segments(canvas, [(*places[index], *end)], color=colour, linewidth=line / 18)
        return [dots[index] for index in boxes]


def _scale(axis: Axis, values: Sequence[float], room: float, most_ticks: float) -> Scale:
    log = axis.log and min(values) > 0
    low, high = (math.log10(end) if log else end for end in (min(values), max(values)))
    flat = high - low <= 1e-6 * abs(high)
    margin = max(0.05 * abs(high), 0.1) if flat else room * (high - low)
    low, high = low - margin, high + margin
    if axis.ticks:
        return Scale(low, high, log, dict(axis.ticks))
    first, last = (10**low, 10**high) if log else (low, high)
    if log and high - low > 0.8:
        fitting = (s for s in ((1, 2, 5), (1, 3)) if len(s) * (high - low) < max(most_ticks, 7))
        steps = next(fitting, (1,))
        powers = range(math.floor(low), math.ceil(high))
        ticks, form = [n * 10.0**power for power in powers for n in steps], ",.8g"
    else:
        locator = MaxNLocator(int(min(max(most_ticks, 3), 8)), steps=[1, 2, 5])
        ticks = list(locator.tick_values(first, last))
        form = f"z,.{max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 1e-6))}f"
    texts = {tick: f"{tick:{form}}".replace("-", "−") for tick in ticks if first <= tick <= last}
    return Scale(low, high, log, texts)


def _pen(canvas: Canvas, series: Series) -> dict[str, Any]:
    text, style, colour = canvas.size.text, series.style, series.style.colour_in(canvas.theme)
    marked = series.is_dot or (series.shape == "line" and len(series.x) <= MOST_MARKERS)
    outlined = series.shape == "dot"  # So that it stands out from a dot beneath.
    return {
        "color": colour,
        "linewidth": text / (12 if series.shape == "steps" else 7.5),
        "linestyle": "none" if series.is_dot else (0, style.dashes),
        "marker": style.marker if marked else "",
        "markersize": text * (0.75 if series.is_dot else 0.5) * (1.4 if style.marker == "*" else 1),
        "markerfacecolor": canvas.theme.paper if series.shape == "hollow dot" else colour,
        "markeredgecolor": canvas.theme.paper if outlined else colour,
        "markeredgewidth": text / (24 if outlined else 10),
        "zorder": 2.5 if series.is_dot else 2,
    }


def _segments(canvas: Canvas, segments: Sequence[Sequence[float]], **style: Any) -> None:
    """Many (x, y, x, y) as one line with gaps, since each artist takes time."""
    ends = np.array([(*segment, np.nan, np.nan) for segment in segments]).reshape(-1, 2)
    canvas.line(*ends.T, zorder=1, **style)


def _draw_key(canvas: Canvas, entries: Sequence[Series]) -> None:
    """In as many columns as fit, to be read line by line."""
    if not entries:
        return
    line, text, width = canvas.line_height, canvas.size.text, canvas.size.width
    sample = 2 * line
    widths = [sample + text_width(series.name, text) + 0.8 * line for series in entries]

    def columns(count: int) -> list[float]:
        return [max(widths[column::count]) for column in range(count)]

    counts = range(min(len(entries), 6), 0, -1)
    count = next((count for count in counts if sum(columns(count)) <= width + 0.7 * line), 1)
    starts = np.cumsum([max(0, (width - sum(columns(count))) / 2), *columns(count)])
    canvas.height += line / 3
    for index, series in enumerate(entries):
        x, y = starts[index % count], -canvas.height - line / 2
        canvas.line(
            x + np.linspace(1, sample - line / 3, 3), [y] * 3, **_pen(canvas, series), markevery=[1]
        )
        lines = wrapped(series.name, width - x - sample, text)
        for number, words in enumerate(lines):
            canvas.text(x + sample, y - number * line, words)
        if index % count == count - 1 or index == len(entries) - 1:
            canvas.height += len(lines) * line
