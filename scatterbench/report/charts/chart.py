"""What a chart shows, before it has a size or a theme. Its text is raw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from scatterbench.data.pairs import Frames
from scatterbench.report.charts.look import Style


@dataclass(frozen=True)
class Series:
    """A "line" breaks where `y` is None, and `ci95` holds its intervals' half-widths.

    A "dot" is one point with its name beside it, a "level" is a line across the chart at its one
    `y`, and "steps" hold each `y` until the next `x`.
    """

    name: str
    style: Style
    x: Sequence[float]
    y: Sequence[float | None]
    ci95: Sequence[float | None] = ()
    shape: Literal["line", "dot", "hollow dot", "level", "steps"] = "line"

    @property
    def is_dot(self) -> bool:
        return self.shape in ("dot", "hollow dot")


@dataclass(frozen=True)
class Axis:
    """Without `ticks`, round numbers are chosen."""

    title: str
    log: bool = False
    ticks: Mapping[float, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Chart:
    """`title` and `caption` are for the page around it. Only a `note` is drawn, at its foot."""

    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str = ""


@dataclass(frozen=True)
class Strip:
    """An 8-bit picture of each case, in grey or in colour, and a score for each or for none."""

    name: str
    pictures: Frames
    scores: Sequence[str] = ()


@dataclass(frozen=True)
class Gallery:
    cases: Sequence[int]
    strips: Sequence[Strip]
    note: str = ""
