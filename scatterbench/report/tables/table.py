"""The one table model. Its text is raw: each writer escapes it for its own format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, product
from string import ascii_lowercase

from scatterbench.report.figures import LineKind
from scatterbench.text import printable

GAP = 2
# Longer text wraps.
WIDEST_TEXT = 24


@dataclass(frozen=True)
class Column:
    """`key` names the column for programs. A `pinned` one is repeated when a table is split.

    Without `decimals`, a figure has three significant digits. With `higher_is_better`, the best
    is marked.
    """

    key: str
    heading: str
    numeric: bool = True
    pinned: bool = False
    decimals: int | None = None
    interval: bool = False
    sign: str = "-"
    higher_is_better: bool | None = None


@dataclass(frozen=True)
class Cell:
    """`value` is the unrounded figure behind `text`. `mark` points to a note."""

    text: str = ""
    value: float | None = None
    best: bool = False
    mark: str = ""


@dataclass(frozen=True)
class Line:
    name: str
    kind: LineKind
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Table:
    """`subject` is the set, machine or publication shown; `context` says what data lie behind."""

    kind: str
    subject: str
    title: str
    context: str
    columns: Sequence[Column]
    lines: Sequence[Line]
    notes: Sequence[str] = ()
    sortable: bool = True

    def split(self, width: int) -> list["Table"]:
        """Tables of at most about `width` characters each; the last one has the notes."""
        widths = self.widths()
        pinned = [index for index, column in enumerate(self.columns) if column.pinned]
        parts = [pinned.copy()]
        for index in (index for index in range(len(widths)) if index not in pinned):
            needed = sum(widths[i] + GAP for i in (*parts[-1], index)) - GAP
            if needed > width and parts[-1] != pinned:
                parts.append(pinned.copy())
            parts[-1].append(index)
        return [
            replace(
                self,
                title=self.title if part is parts[0] else f"{self.title} (continued)",
                columns=[self.columns[i] for i in part],
                lines=[replace(line, cells=[line.cells[i] for i in part]) for line in self.lines],
                notes=self.notes if part is parts[-1] else (),
            )
            for part in parts
        ]

    def widths(self) -> list[int]:
        """The characters that each column needs, if headings wrap between words."""
        widths = []
        for index, column in enumerate(self.columns):
            cells = [line.cells[index] for line in self.lines]
            text = max((len(cell.text) for cell in cells), default=0)
            needed = min(text, WIDEST_TEXT) + self.mark_width(index)
            widths.append(max([needed, *map(len, column.heading.split())]))
        return widths

    def mark_width(self, index: int) -> int:
        return max((len(plain_mark(line.cells[index])) for line in self.lines), default=0)


@dataclass
class Footnotes:
    """Hands out a letter for each distinct remark."""

    letters: dict[str, str] = field(default_factory=dict)
    unused: Iterator[str] = field(
        default_factory=lambda: (
            "".join(word) for size in count(1) for word in product(ascii_lowercase, repeat=size)
        )
    )

    def mark(self, *remarks: str) -> str:
        made = [remark for remark in remarks if remark]
        for remark in made:
            if remark not in self.letters:
                self.letters[remark] = next(self.unused)
        return ",".join(self.letters[remark] for remark in made)

    def notes(self) -> list[str]:
        return [f"({letter}) {remark}" for remark, letter in self.letters.items()]


def plain_mark(cell: Cell) -> str:
    """A cell's mark where there are no superscripts."""
    return f" ({cell.mark})" if cell.mark[:1].isalpha() else cell.mark


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def wrappable(text: str) -> str:
    """A label too long for its column, with spaces so that it wraps between its options."""
    return re.sub(r"(?<=\w)(?=\[)|(?<=,)(?=\w)", " ", text) if len(text) > WIDEST_TEXT else text


def number(value: float | None, decimals: int, ci95: float | None = None, sign: str = "-") -> Cell:
    if value is None:
        return Cell()
    interval = "" if ci95 is None else f" ± {ci95:.{decimals}f}"
    return Cell(f"{value:{sign}z,.{decimals}f}{interval}", value)


def rounded(value: float | None) -> Cell:
    """Three significant digits, or all of those before the point."""
    if not value:
        return number(value, 0)
    exponent = int(f"{value:.2e}".partition("e")[2])
    return number(value, max(0, 2 - exponent))
