"""Tables that set a publication's figures beside the same figures measured here."""

from dataclasses import replace

from scatterbench.plugin.quotes import STATISTICS, QuoteSpec
from scatterbench.ranking.board import Board
from scatterbench.report.figures import quoted_group
from scatterbench.report.tables import cells
from scatterbench.report.tables.table import Column, Table

COST_HEADINGS = {
    "train_hours": "Training (h)",
    "train_memory_mb": "Training memory (MB)",
    "latency_ms": "Latency (ms)",
    "fps": "FPS at batch 1",
    "million_parameters": "Parameters (M)",
}


def quoted_table(board: Board, quote: QuoteSpec) -> Table:
    caveat = (
        f" and cannot be compared with ours: they rest on other {quote.origin} data"
        f"{quote.conditions and f' ({quote.conditions})'}"
    )
    if quote.same_frames:
        caveat = f". They are their authors' own scores on this test set. {quote.conditions}"
    caveat = caveat.rstrip(". ")
    source = f"Quoted lines are not ranked{caveat}. Source: {quote.citation or quote.name}."
    columns = [cells.METHOD, cells.SOURCE, *(_column(board, quote, key) for key in quote.columns)]
    title = f"{quote.summary or quote.name}, beside ours on {quote.set}"
    table = cells.tabulate(board, quoted_group(board, quote), title, columns, [source])
    return replace(table, context=f"ours: {board.context}", sortable=False)


def _column(board: Board, quote: QuoteSpec, key: str) -> Column:
    metric, _, figure = key.rpartition(".")
    if not metric:
        return Column(key, COST_HEADINGS[figure])
    text, places = cells.heading(board, metric), cells.decimals(board, metric)
    if figure not in STATISTICS:
        return Column(key, f"{figure.capitalize()} in {text}", decimals=places, sign="+")
    if all(other.startswith(f"{metric}.") for other in quote.columns):
        text = cells.STATISTIC_HEADINGS[figure]
    elif figure != "mean":
        text = f"{cells.short_name(metric)} {cells.STATISTIC_HEADINGS[figure]}"
    return Column(key, text, decimals=1 if figure == "cv" else places)
