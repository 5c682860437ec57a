"""Tables in plain HTML, for a notebook."""

import html
from collections.abc import Iterable

from scatterbench.report.tables.table import Cell, Column, Line, Table, one_line


def write_html(tables: Iterable[Table]) -> str:
    # These classes keep a notebook from taking $...$ for a formula.
    return f'<div class="mathjax_ignore tex2jax_ignore">{"".join(map(_table, tables))}</div>'


def _escape(text: str) -> str:
    return html.escape(one_line(text))


def _table(table: Table) -> str:
    head = "".join(_aligned("th", column, _escape(column.heading)) for column in table.columns)
    body = "".join(_line(table, line) for line in table.lines)
    notes = "<br>".join(map(_escape, table.notes))
    return (
        f"<p><b>{_escape(table.title)}</b> ({_escape(table.context)})</p>"
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        f"<p><small>{notes}</small></p>\n"
    )


def _line(table: Table, line: Line) -> str:
    cells = zip(table.columns, line.cells, strict=True)
    inner = "".join(_aligned("td", column, _cell(cell, line)) for column, cell in cells)
    return f"<tr>{inner}</tr>"


def _cell(cell: Cell, line: Line) -> str:
    text = _escape(cell.text)
    text = f"<b>{text}</b>" if cell.best else f"<i>{text}</i>" if line.kind == "quoted" else text
    return f"{text}<sup>{cell.mark}</sup>" if cell.mark else text


def _aligned(tag: str, column: Column, content: str) -> str:
    return f'<{tag} style="text-align: {"right" if column.numeric else "left"}">{content}</{tag}>'
