"""The tables of scores: quality, its breakdowns, stability and statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scatterbench.plugin.specs import EACH_CHANNEL
from scatterbench.protocol.result import LEFT_OUT, Protocol
from scatterbench.ranking.board import PAIR_ALPHA, Board, Row
from scatterbench.report.figures import Group, beats_note
from scatterbench.report.tables import cells
from scatterbench.report.tables.cells import METHOD, RANK, decimals, heading, short_name, tabulate
from scatterbench.report.tables.table import Column, Table

MUCH_CLIPPED = 0.1
TEST = (
    f"Two rows tie unless a test over objects and seeds separates them, at {PAIR_ALPHA:.0%} for "
    "each pair."
)


def quality_table(board: Board, group: Group) -> Table:
    name, protocol = group.subject, board.protocol
    rows, count = board.in_order(name), protocol.sets[name].n
    scores = [_contest(board, m, m, heading(board, m)) for m in board.metrics_of(name)]
    columns = [*[RANK] * board.ranked, METHOD, replace(scores[0], interval=True)]
    columns += [*cells.ties_column(group), *scores[1:]]
    notes = [*(_ranking_notes(board, name) if board.ranked else ()), *_clipping_notes(rows, name)]
    notes += left_out_notes(protocol, name)
    title = f"Quality on {name}, {count:,} image{'s' * (count != 1)}"
    table = tabulate(board, group, title, columns, notes)
    # One run prints each cause once; a board's tables are copied one at a time.
    if not board.ranked and name != list(protocol.sets)[-1]:
        return table
    failures = (f"{r.name} failed (seed {f.seed}): {f.error}" for r in rows for f in r.failed)
    return replace(table, notes=[*table.notes, *failures])


def pairs_table(board: Board, group: Group) -> Table:
    metric = board.protocol.rank_by
    columns = [
        METHOD,
        Column("verdict", "Verdict", numeric=False, pinned=True),
        Column("second", "Other method", numeric=False, pinned=True),
        Column(
            "difference", "Difference", decimals=decimals(board, metric), interval=True, sign="+"
        ),
    ]
    title = f"Each two rows in {heading(board, metric)} on {group.subject}"
    return tabulate(board, group, title, columns, [f"± is the 95% interval. {TEST}"])


def shift_table(board: Board, group: Group) -> Table:
    sides = board.protocol.shift or ()
    columns = [METHOD, *(Column(f"{name}.psnr", f"{name} (dB)", decimals=2) for name in sides)]
    columns.append(Column("drop", "Drop (dB)", decimals=2, interval=True))
    note = "± is the 95% interval. A negative drop is a gain."
    return tabulate(board, group, f"Drop in PSNR from {' to '.join(sides)}", columns, [note])


def breakdown_table(board: Board, group: Group) -> Table:
    metric, parts = board.protocol.rank_by, board.parts_of(group.subject)
    columns = [METHOD, *(_contest(board, metric, f"{part}.{metric}", part) for part in parts)]
    title = f"{heading(board, metric)} on each part of {group.subject}"
    return tabulate(board, group, title, columns)


def stability_table(board: Board, group: Group) -> Table:
    variations = {f"{m}_cv": f"{short_name(m)} CV (%)" for m in board.metrics_of(group.subject)}
    columns = [
        Column(key, variations[key], decimals=1)
        if key in variations
        else Column(key, heading(board, key), decimals=decimals(board, key))
        for key in group.entries[0].figures
    ]
    title = f"Stability within a sequence on {group.subject}"
    note = "Means over sequences. Not ranked: a constant output is stable too."
    return replace(tabulate(board, group, title, [METHOD, *columns], [note]), sortable=False)


def statistics_table(board: Board, group: Group) -> Table:
    metric = next(iter(group.entries[0].figures)).rpartition(".")[0]
    mean, *rest = (
        Column(f"{metric}.{key}", text, decimals=1 if key == "cv" else decimals(board, metric))
        for key, text in cells.STATISTIC_HEADINGS.items()
    )
    columns = [METHOD, _contest(board, metric, mean.key, mean.heading), *rest]
    title = f"Statistics of {heading(board, metric)} on {group.subject}"
    return tabulate(board, group, title, columns, _dagger_notes(board))


def left_out_notes(protocol: Protocol, name: str) -> Iterator[str]:
    if count := protocol.sets[name].parameters.get(LEFT_OUT):
        yield f"Images left out of {protocol.suite}, as their objects were trained on: {count}."


def _contest(board: Board, metric: str, key: str, text: str) -> Column:
    """A column of a metric's means, with the best marked."""
    direction = board.higher_is_better(metric)
    return Column(key, text, decimals=decimals(board, metric), higher_is_better=direction)


def _dagger_notes(board: Board) -> list[str]:
    return [f"† {beats_note(board)}"] if board.reference else []


def _ranking_notes(board: Board, name: str) -> Iterator[str]:
    rows, metric = [row for row in board.in_order(name) if row.finished], board.protocol.rank_by
    if not rows:
        return
    yield f"Ranked by {short_name(metric)}; ± is the 95% interval. {TEST}"
    yield from _dagger_notes(board)
    # Running on each channel is a footnote to the row, in every table.
    uses = {row.name: [use for use in row.method.uses if use != EACH_CHANNEL] for row in rows}
    if users := [f"{row} uses {', '.join(used)}" for row, used in uses.items() if used]:
        yield f"{'; '.join(users)}."
    if controls := [row.name for row in rows if row.method.role != "method"]:
        yield f"Controls: {', '.join(controls)}."
    else:
        yield "No control is shown."


def _clipping_notes(rows: Sequence[Row], name: str) -> Iterator[str]:
    shares = {row.name: row.clipped.get(name, 0) for row in rows}
    if much := [f"{row} {share:.0%}" for row, share in shares.items() if share >= MUCH_CLIPPED]:
        yield f"Pixels outside [0, 1], which were clipped before scoring: {', '.join(much)}."
