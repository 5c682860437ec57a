"""Tables as one long CSV: a record for each figure, unrounded, ready to pivot."""

import csv
import io
from collections.abc import Iterable, Iterator

from scatterbench.protocol.result import Protocol
from scatterbench.report.tables.table import Table, one_line

FIELDS = (
    *("suite", "preset", "data", "protocol", "table", "subject"),
    *("method", "kind", "figure", "value", "ci95", "text", "note"),
)
CSV_FORM = ",".join(FIELDS) + r"\n(?:(?:[^,\n]*,){12}.*\n)*+"


def write_csv(tables: Iterable[tuple[Protocol, Table]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(FIELDS)
    for protocol, table in tables:
        for record in _records(protocol, table):
            writer.writerow(_inert(f) if isinstance(f, str) else f for f in record)
    return output.getvalue()


def _records(protocol: Protocol, table: Table) -> Iterator[list[str | float | None]]:
    protocol_id = protocol.id
    notes = {note.partition(" ")[0].strip("()"): note.partition(" ")[2] for note in table.notes}
    for line in table.lines:
        # Quoted figures come from other data than the board's.
        data = "quoted" if line.kind == "quoted" else protocol.origin
        where = [protocol.suite, protocol.preset, data, protocol_id, table.kind, table.subject]
        cells = dict(zip(table.columns, line.cells, strict=True))
        labels = [cell for column, cell in cells.items() if column.pinned and not column.numeric]
        for column, cell in cells.items():
            if cell.text and cell not in labels:
                marks = [m for marked in (*labels, cell) for m in marked.mark.split(",") if m]
                note = " ".join(notes[mark] for mark in marks)
                text = cell.text if cell.value is None or column.pinned else ""
                yield [*where, line.name, line.kind, column.key, cell.value, cell.ci95, text, note]


def _inert(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
