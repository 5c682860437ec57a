"""A matplotlib figure that is laid out in points, which is far quicker than using its axes."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from scatterbench.report.charts.look import Size, Theme
from scatterbench.report.tables.table import one_line

FONT, LEADING, DPI = "DejaVu Sans", 1.25, 600


@contextmanager
def settings(size: Size, theme: Theme, salt: str) -> Iterator[None]:
    """Ours alone, whatever the user has set, and theirs again afterwards. `salt` makes SVG ids."""
    ours = {
        "font.sans-serif": [FONT],
        "font.size": size.text,
        "text.parse_math": False,
        "text.hinting": "no_hinting",
        "text.color": theme.ink,
        "figure.facecolor": theme.paper,
        "image.composite_image": False,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": salt,
    }
    with matplotlib.style.context(["default", ours]):
        yield


def text_width(text: str, points: float) -> float:
    return points * _width_in_ems(one_line(text))


@lru_cache(maxsize=4096)
def _width_in_ems(text: str) -> float:
    font = FontProperties(family=[FONT], size=100)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 100


def wrapped(text: str, width: float, points: float) -> list[str]:
    """The lines of a text, none wider than `width`."""
    lines = [""]
    for word in words_of(text):
        fits_a_line = text_width(word, points) <= width
        for piece in [word] if fits_a_line else word:
            if lines[-1] and text_width(lines[-1] + piece, points) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def words_of(text: str) -> list[str]:
    """The pieces between which a line may break, as in `net`, `[steps=1,` and `size=2]`."""
    return re.split(r"(?<=[ ,-])(?! )|(?<=\w)(?=\[)", one_line(text))


class Canvas:
    """Points count to the right and upwards from the top left corner, so `y` is negative.

    It may therefore grow downwards until it is saved.
    """

    def __init__(self, size: Size, theme: Theme) -> None:
        self.size, self.theme = size, theme
        self.line_height = LEADING * size.text
        self.height = 0.0
        self.figure = Figure()
        self._lift = Affine2D()
        self.points = self._lift + Affine2D().scale(1 / 72) + self.figure.dpi_scale_trans

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """One line, centred on `y`. It is set by its baseline, so that neighbours line up."""
        drop = 0.3 * style.get("size", self.size.text)
        x, y = (x + drop, y) if style.get("rotation") else (x, y - drop)
        style |= {"transform": self.points, "rotation_mode": "anchor"}
        self.figure.text(x, y, one_line(text), **style)

    def line(self, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        self.figure.add_artist(Line2D(x, y, transform=self.points, **style))

    def add_note(self, note: str) -> None:
        self.height += self.line_height / 2
        for line in wrapped(note, self.size.width - 2, self.size.text):
            self.text(1, -self.height - self.line_height / 2, line, color=self.theme.muted)
            self.height += self.line_height

    def save(self, format: str, creator: str) -> bytes:
        width, height = self.size.width, self.height + 1
        self.figure.set_size_inches(width / 72, height / 72)
        self._lift.clear().translate(0, height)
        # Without dates, so that the same input gives the same bytes.
        metadata: dict[str, dict[str, str | None]] = {
            "pdf": {"Creator": creator, "CreationDate": None},
            "svg": {"Creator": creator, "Date": None},
            "png": {"Software": creator},
        }
        file = io.BytesIO()
        self.figure.savefig(file, format=format, dpi=DPI, metadata=metadata[format])
        return file.getvalue()
