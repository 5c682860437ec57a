"""Tables for a terminal. Everything is a rich `Text`, so nothing is read as markup."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table as RichTable
from rich.text import Text

from scatterbench.report.tables.table import Cell, Table, one_line, plain_mark, wrappable

STYLES = {"method": "", "control": "dim", "quoted": "italic", "failed": "red"}
# A title and what data lie behind it, then the rule under the headings.
TERMINAL_FORM = r"(?:.+\n){1,3}.*\spreset,\s\w+\sdata.*\n(?:.*\n){1,6}─+\n(?s:.*)\n\n"


@dataclass(frozen=True)
class TerminalTable:
    """A rich renderable that splits a table to the console's width, so no figure is cut short."""

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in self.table.split(options.max_width):
            yield Text(one_line(part.title), style="bold")
            yield Text(one_line(part.context), style="dim")
            yield _grid(part)
            yield from (Text(one_line(note), style="dim") for note in part.notes)
            yield Text()


def write_terminal(tables: Iterable[Table], width: int = 80) -> str:
    """The tables as plain text."""
    console = Console(width=width, color_system=None, force_jupyter=False, legacy_windows=False)
    with console.capture() as captured:
        for table in tables:
            console.print(TerminalTable(table))
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _grid(table: Table) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    columns = []
    for index, (column, width) in enumerate(zip(table.columns, table.widths(), strict=True)):
        # Figures are padded here, so that marks hang to the right of aligned digits.
        figures = (width - table.mark_width(index)) * column.numeric
        heading = Text(one_line(column.heading), justify="right" if column.numeric else "left")
        grid.add_column(heading, overflow="fold", width=width)
        columns.append([_text(line.cells[index], figures) for line in table.lines])
    for line, *cells in zip(table.lines, *columns, strict=True):
        grid.add_row(*cells, style=STYLES[line.kind])
    return grid


def _text(cell: Cell, width: int) -> Text:
    text = wrappable(one_line(cell.text)).rjust(width) + plain_mark(cell)
    return Text(text, "bold" if cell.best else "")
