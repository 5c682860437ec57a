"""A board's figures as one long CSV: a record for each, unrounded, ready to pivot."""

import csv
import io
from collections.abc import Iterable, Iterator

from scatterbench.ranking.board import Board
from scatterbench.report.figures import Group, beats_note
from scatterbench.report.tables.table import one_line

Record = list[str | float | None]

FIELDS = (
    *("suite", "preset", "data", "protocol", "table", "subject"),
    *("method", "kind", "figure", "value", "ci95", "text", "note"),
)
CSV_FORM = ",".join(FIELDS) + r"\n(?:(?:[^,\n]*,){12}.*\n)*+"


def records(board: Board, group: Group) -> Iterator[Record]:
    """The `FIELDS` of each figure that has a value or a text. An empty field is None."""
    protocol, protocol_id = board.protocol, board.protocol.id
    for entry in group.entries:
        # Quoted figures come from other data than the board's.
        data = "quoted" if entry.kind == "quoted" else protocol.origin
        where = [protocol.title, protocol.preset, data, protocol_id, group.kind, group.subject]
        for key, (value, ci95, text, remark, beats) in entry.figures.items():
            if text or value is not None:
                notes = (*entry.remarks, *entry.conditions, beats_note(board) if beats else remark)
                texts = ("" if entry.kind == "quoted" else text, " ".join(filter(None, notes)))
                record: Record = [*where, entry.name, entry.kind, key, value, ci95, *texts]
                yield [None if field == "" else field for field in record]


def write_csv(rows: Iterable[Record]) -> str:
    output = io.StringIO()
    inert = ([_inert(field) if isinstance(field, str) else field for field in row] for row in rows)
    csv.writer(output, lineterminator="\n").writerows([FIELDS, *inert])
    return output.getvalue()


def _inert(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
