"""A small plotting surface that draws inline SVG. Colours and fonts come from the stylesheet."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

from scatterbench.report.tables.table import one_line

WIDTH, HEIGHT = 440, 310
TOP, RIGHT, BOTTOM, LEFT = 10, 14, 42, 52
CHARACTER, LINE = 6.2, 13
Point = tuple[float, float]
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    log: bool = False
    marks: Sequence[float] = ()

    @classmethod
    def around(cls, title: str, values: Iterable[float], log: bool = False) -> "Axis":
        """An axis with a margin around the values; logarithmic only if all are positive."""
        listed = list(values)
        log = log and min(listed) > 0
        low, high = (math.log10(v) if log else v for v in (min(listed), max(listed)))
        margin = max(0.08 * (high - low), 0.2 * log) or 0.05 * abs(low) or 0.5
        return cls(title, low - margin, high + margin, log)

    def share(self, value: float) -> float:
        return ((math.log10(value) if self.log else value) - self.low) / (self.high - self.low)

    def ticks(self) -> list[float]:
        if self.marks:
            return list(self.marks)
        span = self.high - self.low
        if self.log:
            decades = range(math.floor(self.low), math.ceil(self.high) + 1, math.ceil(span / 7))
            factors = (1,) if span > 2.5 else (1, 2, 5)
            values = [factor * 10.0**decade for decade in decades for factor in factors]
        else:
            unit = 10.0 ** math.floor(math.log10(span / 7))
            step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 7)
            values = [step * k for k in range(int(self.low // step), int(self.high // step) + 1)]
        return [value for value in values if 0 <= self.share(value) <= 1]


@dataclass(frozen=True)
class Series:
    """`style` is the CSS classes that colour everything drawn for `name`."""

    name: str
    style: str


class Plot:
    def __init__(self, x: Axis, y: Axis, height: float = HEIGHT, left: float = LEFT) -> None:
        self.x, self.y, self.left, self.floor = x, y, left, height - BOTTOM
        self._taken: list[Box] = []
        self._root = _element(None, "svg", viewBox=f"0 0 {WIDTH} {height:g}", role="img")
        self._root.set("aria-label", one_line(f"{y.title or 'Each method'} against {x.title}"))
        axes = _element(self._root, "g", "axes")
        for tick in x.ticks():
            at = self.place((tick, 1))[0]
            _element(axes, "path", d=_path([(at, TOP), (at, self.floor)]))
            _text(axes, f"{tick:,g}", at, self.floor + 15, "middle")
        _text(axes, x.title, (left + WIDTH - RIGHT) / 2, height - 7, "middle")
        for tick in y.ticks() if y.title else ():
            at = self.place((1, tick))[1]
            _element(axes, "path", d=_path([(left, at), (WIDTH - RIGHT, at)]))
            _text(axes, f"{tick:,g}", left - 6, at + 4, "end")
        title = _text(axes, y.title, -(TOP + self.floor) / 2, 11, "middle")
        title.set("transform", "rotate(-90)")

    def place(self, point: Point) -> Point:
        return (
            self.left + self.x.share(point[0]) * (WIDTH - RIGHT - self.left),
            self.floor - self.y.share(point[1]) * (self.floor - TOP),
        )

    def group(self, series: Series, tip: str = "") -> Element:
        group = _element(self._root, "g", f"series {series.style}")
        group.set("data-row", one_line(series.name))
        _element(group, "title").text = one_line(tip or series.name)
        return group

    def line(self, group: Element, points: Sequence[Point], style: str = "line") -> None:
        _element(group, "path", style, d=_path([self.place(point) for point in points]))

    def steps(self, group: Element, points: Sequence[Point]) -> None:
        """A staircase through the points and on to the right edge, which labels keep clear of."""
        placed = [self.place(point) for point in points]
        placed.append((WIDTH - RIGHT, placed[-1][1]))
        corners = [corner for a, b in pairwise(placed) for corner in (a, (b[0], a[1]))]
        for (x0, y0), (x1, y1) in pairwise(corners):
            self._taken.append((x0 - 1, min(y0, y1) - 1, x1 + 1, max(y0, y1) + 1))
        _element(group, "path", "line", d=_path(corners))

    def level(self, group: Element, value: float, label: str) -> None:
        """A labelled line across the plot."""
        at = self.place((1, value))[1]
        _element(group, "path", "line", d=_path([(self.left, at), (WIDTH - RIGHT, at)]))
        spots = [
            (x, at - 4, side) for x, side in ((WIDTH - RIGHT, "end"), (self.left + 4, "start"))
        ]
        self._label_first_free(group, label, spots)

    def dot(self, group: Element, point: Point, style: str = "dot", radius: float = 4) -> None:
        x, y = self.place(point)
        self._taken.append((x - radius, y - radius, x + radius, y + radius))
        # A rounded square, so that the stylesheet can give it corners once colours repeat.
        side, corner = f"{2 * radius:g}", {"x": f"{x - radius:.1f}", "y": f"{y - radius:.1f}"}
        _element(group, "rect", style, width=side, height=side, rx=f"{radius:g}", **corner)

    def label(self, group: Element, point: Point, text: str) -> None:
        """Name a point, if there is room beside it."""
        x, y = self.place(point)
        sides = [(x + 7, "start"), (x - 7, "end")]
        spots = [(at, y + rise, anchor) for rise in (4, -5, 13) for at, anchor in sides]
        self._label_first_free(group, text, [*spots, (x, y - 8, "middle"), (x, y + 16, "middle")])

    def margin_label(self, group: Element, value: float, text: str) -> None:
        room = int((self.left - 8) / CHARACTER)
        shown = text if len(text) <= room else f"{text[: room // 2]}…{text[1 - room // 2 :]}"
        _text(group, shown, self.left - 8, self.place((1, value))[1] + 4, "end")

    def svg(self) -> str:
        return tostring(self._root, encoding="unicode")

    def _label_first_free(
        self, group: Element, text: str, spots: Iterable[tuple[float, float, str]]
    ) -> None:
        width = CHARACTER * len(text)
        for x, y, anchor in spots:
            start = x - width * {"start": 0, "middle": 0.5, "end": 1}[anchor]
            box = (start, y - LINE + 4, start + width, y + 2)
            inside = self.left <= start and start + width <= WIDTH and box[1] >= 0
            if inside and not any(_overlap(box, other) for other in self._taken):
                self._taken.append(box)
                _text(group, text, x, y, anchor)
                return


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _path(points: Sequence[Point]) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)


def _element(parent: Element | None, tag: str, style: str = "", **attributes: str) -> Element:
    if style:
        attributes["class"] = style
    return Element(tag, attributes) if parent is None else SubElement(parent, tag, attributes)


def _text(parent: Element, text: str, x: float, y: float, anchor: str) -> Element:
    element = _element(parent, "text", x=f"{x:.1f}", y=f"{y:.1f}")
    element.set("text-anchor", anchor)
    element.text = one_line(text)
    return element
