"""How charts look: their sizes, their themes, and each method's colour and marker."""

from collections.abc import Iterable
from typing import NamedTuple

from scatterbench.ranking.board import Board

POINTS_PER_MM = 72 / 25.4
COLUMN_MM = 85.0


class Size(NamedTuple):
    """In points on paper, and in pixels on a page. A key and a note add to the `height`."""

    width: float
    height: float
    text: float

    @classmethod
    def on_paper(cls, width_mm: float = COLUMN_MM) -> "Size":
        width = width_mm * POINTS_PER_MM
        return cls(width, min(0.8 * width, 120 + 0.3 * width), 7)


class Theme(NamedTuple):
    """`muted` is for controls and notes, and `colours` are for methods."""

    paper: str
    ink: str
    muted: str
    grid: str
    colours: tuple[str, ...]

    @property
    def tones(self) -> tuple[str, ...]:
        return self.paper, self.ink, self.muted, self.grid, *self.colours


# Okabe and Ito's colours for colour-blind readers, without the yellow, which vanishes on paper.
LIGHT = Theme(
    "#ffffff",
    "#1a1a1a",
    "#666666",
    "#e6e6e6",
    ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222"),
)
DARK = Theme(
    "#16181d",
    "#e8e8e8",
    "#a3a3a3",
    "#33363d",
    ("#3d8fd6", "#f0752a", "#1fbf91", "#e08fbd", "#f2b531", "#9bd7f7", "#f2f2f2"),
)
GREY = LIGHT._replace(colours=("#111111", "#777777", "#444444", "#999999"))

# The counts share no factor, so colour and marker repeat together only after 84 methods.
MARKERS, CONTROL_MARKERS = "os^DPvX*<pd>", "x+1234"
DASHES: tuple[tuple[float, ...], ...] = ((), (5, 1.5), (5, 1.5, 1, 1.5), (2.5, 1), (8, 1.5))
DOTTED = (1, 1.6)


class Style(NamedTuple):
    """`colour` counts through a theme's colours. Without one, it is muted."""

    colour: int | None = None
    marker: str = ""
    dashes: tuple[float, ...] = ()

    @classmethod
    def nth(cls, index: int) -> "Style":
        return cls(index, MARKERS[index % len(MARKERS)], DASHES[index % len(DASHES)])

    def colour_in(self, theme: Theme) -> str:
        colours = theme.colours
        return theme.muted if self.colour is None else colours[self.colour % len(colours)]


def palette(boards: Iterable[Board]) -> dict[str, Style]:
    """Each row's style, by name. Make it from all the boards, so that every chart agrees."""
    roles = {row.name: row.method.role for board in boards for row in board.rows}
    methods = sorted(name for name, role in roles.items() if role == "method")
    methods.sort(key=lambda name: "[" in name)  # Trying an option then recolours no plain method.
    styles = {name: Style.nth(index) for index, name in enumerate(methods)}
    for index, name in enumerate(sorted(roles.keys() - styles.keys())):
        styles[name] = Style(None, CONTROL_MARKERS[index % len(CONTROL_MARKERS)], DOTTED)
    return styles
