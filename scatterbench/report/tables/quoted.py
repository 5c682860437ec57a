"""Tables that set a publication's figures beside the same figures measured here."""

from collections.abc import Iterable, Iterator

from scatterbench.plugin.quotes import STATISTICS, QuoteSpec
from scatterbench.ranking.board import Board, Machine, Row
from scatterbench.report.tables.cells import (
    METHOD,
    STATISTIC_HEADINGS,
    decimals,
    heading,
    line_kind,
    name_cell,
    short_name,
    statistic_cell,
)
from scatterbench.report.tables.cost import BUSY
from scatterbench.report.tables.table import Cell, Column, Footnotes, Line, Table, number, rounded

COST_HEADINGS = {
    "train_hours": "Training (h)",
    "train_memory_mb": "Training memory (MB)",
    "latency_ms": "Latency (ms)",
    "fps": "FPS at batch 1",
    "million_parameters": "Parameters (M)",
}


def quotes_for(board: Board, quotes: Iterable[QuoteSpec]) -> Iterator[QuoteSpec]:
    """The quotes about this suite that name one of the board's methods."""
    labels = {row.method.label for row in board.rows if row.method.role == "method"}
    for quote in quotes:
        applies = board.protocol.suite in quote.suites and quote.set in board.protocol.sets
        if applies and labels & set(quote.rows):
            yield quote


def quoted_table(board: Board, quote: QuoteSpec) -> Table:
    footnotes = Footnotes()
    lines: list[Line] = []
    for label, figures in quote.rows.items():
        for row in (row for row in board.rows if row.method.label == label):
            lines += _own_lines(board, quote, row, footnotes)
        cells = []
        for column, text in zip(quote.columns, figures, strict=True):
            mark = footnotes.mark(quote.errata.get((label, column), ""))
            cells.append(Cell(text, float(text) if text else None, mark=mark))
        lines.append(Line(label, "quoted", [Cell(label), Cell("quoted"), *cells]))
    source = (
        f"Quoted lines are not ranked and cannot be compared with ours: they rest on other "
        f"{quote.origin} data{quote.conditions and f' ({quote.conditions})'}. "
        f"Source: {quote.citation or quote.name}."
    )
    columns = [Column(column, _heading(board, quote, column)) for column in quote.columns]
    return Table(
        "quoted",
        quote.name,
        f"{quote.summary or quote.name}, beside ours on {quote.set}",
        f"ours: {board.context}",
        [METHOD, Column("source", "Source", numeric=False, pinned=True), *columns],
        lines,
        [source, *footnotes.notes()],
        sortable=False,
    )


def _heading(board: Board, quote: QuoteSpec, column: str) -> str:
    metric, _, figure = column.rpartition(".")
    if not metric:
        return COST_HEADINGS[figure]
    if figure not in STATISTICS:
        return f"{figure.capitalize()} in {heading(board, metric)}"
    if all(other.startswith(f"{metric}.") for other in quote.columns):
        return STATISTIC_HEADINGS[figure]
    if figure == "mean":
        return heading(board, metric)
    return f"{short_name(metric)} {STATISTIC_HEADINGS[figure]}"


def _own_lines(board: Board, quote: QuoteSpec, row: Row, footnotes: Footnotes) -> Iterator[Line]:
    """One line, or one for each machine if the quote holds costs."""
    has_costs = any(column in COST_HEADINGS for column in quote.columns)
    machines: list[Machine | None] = [*row.timings] if has_costs else []
    for machine in machines or [None]:
        name = name_cell(row, footnotes)
        remarks = _cost_remarks(row, machine) if machine else []
        source = Cell("ours" if row.finished else "failed", mark=footnotes.mark(*remarks))
        costs = _costs(row, machine) if machine else {}
        cells = [
            rounded(costs.get(c)) if c in COST_HEADINGS else _score(board, quote, row, c)
            for c in quote.columns
        ]
        yield Line(row.name, line_kind(row), [name, source, *cells])


def _cost_remarks(row: Row, machine: Machine) -> list[str]:
    remarks = [f"Timed on {machine}."]
    training = row.finished[0].result.training
    if training and training.hardware != machine.hardware:
        remarks.append(f"Trained on {training.hardware}.")
    return [*remarks, BUSY] if row.timings[machine].busy else remarks


def _costs(row: Row, machine: Machine) -> dict[str, float]:
    latency = row.timings[machine].latency_ms.median
    costs = {"latency_ms": latency, "fps": 1000 / latency}
    if training := row.finished[0].result.training:
        costs["train_hours"] = training.seconds / 3600
        costs["train_memory_mb"] = training.peak_memory_mb
        costs["million_parameters"] = training.parameters / 1e6
    return costs


def _score(board: Board, quote: QuoteSpec, row: Row, column: str) -> Cell:
    metric, _, figure = column.rpartition(".")
    places, mean = decimals(board, metric), row.mean(quote.set, metric)
    if figure in STATISTICS:
        return statistic_cell(row.summary(quote.set, metric), figure, places)
    if figure == "shift":
        start = row.mean(board.protocol.shift[0], metric) if board.protocol.shift else None
    else:
        bases = [r for r in board.rows if r.method.label == quote.gain_over and r is not row]
        start = bases[0].mean(quote.set, metric) if len(bases) == 1 else None
    return Cell() if mean is None or start is None else number(mean - start, places, sign="+")
