"""Tables in GitHub's Markdown."""

import re
from collections.abc import Iterable

from scatterbench.report.tables.table import Cell, Line, Table, one_line

# The lines that tables are made of.
MARKDOWN_FORM = r"(?:\n|(?:#{2,3} .*|\*.*\*|\| .* \||- .*)\n)*+"


def write_markdown(tables: Iterable[Table]) -> str:
    return "\n".join(map(_table, tables))


def escape(text: str) -> str:
    """Text that starts no emphasis, link, tag, formula or table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line(text))


def _table(table: Table) -> str:
    grid = [
        [escape(column.heading) for column in table.columns],
        ["--:" if column.numeric else ":--" for column in table.columns],
        *([_cell(cell, line) for cell in line.cells] for line in table.lines),
    ]
    blocks = [
        f"### {escape(table.title)}",
        f"*{escape(table.context)}*",
        "\n".join(f"| {' | '.join(cells)} |" for cells in grid),
        "\n".join(f"- {escape(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cell(cell: Cell, line: Line) -> str:
    text = escape(cell.text)
    emphasis = "**" if cell.best else "*" * (line.kind == "quoted")
    mark = f"<sup>{cell.mark}</sup>" if cell.mark else ""
    return f"{emphasis}{text}{emphasis}{mark}" if text else mark
