"""The tables of scores: quality, its breakdowns, stability and statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scatterbench.plugin.quotes import STATISTICS
from scatterbench.ranking.board import ALPHA, Board, Row
from scatterbench.report.tables.cells import (
    METHOD,
    STATISTIC_HEADINGS,
    decimals,
    heading,
    row_lines,
    short_name,
    statistic_cell,
    with_ranks,
)
from scatterbench.report.tables.table import (
    Cell,
    Column,
    Table,
    number,
    with_best,
)

MUCH_CLIPPED = 0.1


def quality_tables(board: Board) -> Iterator[Table]:
    for name in board.protocol.sets:
        yield _quality_table(board, name)


def shift_tables(board: Board) -> Iterator[Table]:
    if not board.protocol.shift:
        return
    before, after = board.protocol.shift
    columns = [Column(f"{name}.psnr", f"{name} (dB)") for name in (before, after)]
    lines, notes = row_lines(
        [row for row in board.in_order(after) if row.drop],
        lambda row: [
            *(number(row.mean(name, "psnr"), 2) for name in (before, after)),
            number(row.drop.psnr, 2, row.drop.ci95) if row.drop else Cell(),
        ],
    )
    yield Table(
        "shift",
        after,
        f"Drop in PSNR from {before} to {after}",
        board.context,
        [METHOD, *columns, Column("drop", "Drop (dB)")],
        lines,
        ["± is the 95% interval. A negative drop is a gain.", *notes],
    )


def breakdown_tables(board: Board) -> Iterator[Table]:
    metric = board.protocol.rank_by
    for name in board.protocol.sets:
        if parts := board.parts_of(name):

            def cells(row: Row, parts: Sequence[str] = parts) -> list[Cell]:
                return [number(row.mean(p, metric), decimals(board, metric)) for p in parts]

            lines, notes = row_lines(_scored(board, name), cells)
            for index in range(len(parts)):
                lines = with_best(lines, index + 1, board.higher_is_better(metric))
            columns = [METHOD, *(Column(f"{part}.{metric}", part) for part in parts)]
            title = f"{heading(board, metric)} on each part of {name}"
            yield Table("breakdown", name, title, board.context, columns, lines, notes)


def stability_tables(board: Board) -> Iterator[Table]:
    for name in board.protocol.sets:
        if any(row.stability.get(name) for row in board.rows):
            yield _stability_table(board, name)


def statistics_tables(board: Board) -> Iterator[Table]:
    for name in board.protocol.sets:
        for metric in board.metrics_of(name):
            yield _statistics_table(board, name, metric)


def _scored(board: Board, set_name: str) -> list[Row]:
    return [row for row in board.in_order(set_name) if row.finished]


def _quality_table(board: Board, name: str) -> Table:
    metrics, rows = board.metrics_of(name), board.in_order(name)

    def cells(row: Row) -> list[Cell]:
        if not row.finished:
            return [Cell("failed"), *[Cell()] * (len(metrics) - 1)]
        return [_mean_cell(board, row, name, metric) for metric in metrics]

    lines, footnotes = row_lines(rows, cells)
    for index, metric in enumerate(metrics, start=1):
        lines = with_best(lines, index, board.higher_is_better(metric))
    # One run prints each cause once; a board's tables are copied one at a time.
    tell_failures = board.ranked or name == list(board.protocol.sets)[-1]
    failures = [
        f"{row.name} failed (seed {result.seed}): {result.error}"
        for row in rows
        for result in row.failed
        if tell_failures
    ]
    notes = [*(_ranking_notes(board, name) if board.ranked else ()), *_clipping_notes(rows, name)]
    count = board.protocol.sets[name].n
    table = Table(
        "quality",
        name,
        f"Quality on {name}, {count:,} image{'s' * (count != 1)}",
        board.context,
        [METHOD, *(Column(metric, heading(board, metric)) for metric in metrics)],
        lines,
        [*notes, *footnotes, *failures],
    )
    return with_ranks(table, [row.ranks.get(name) for row in rows]) if board.ranked else table


def _mean_cell(board: Board, row: Row, name: str, metric: str) -> Cell:
    summary = row.summary(name, metric)
    if summary is None:
        return Cell()
    shown = summary.ci95 if metric == board.protocol.rank_by else None
    cell = number(summary.mean, decimals(board, metric), shown)
    return replace(cell, ci95=summary.ci95, mark=_dagger(board, row, name, metric))


def _dagger(board: Board, row: Row, name: str, metric: str) -> str:
    mean = row.mean(name, metric)
    reference = board.reference.mean(name, metric) if board.reference else None
    if mean is None or reference is None or row.p_reference.get(name, {}).get(metric, 1) >= ALPHA:
        return ""
    if metric == "pcc" and mean <= 0:
        return ""  # No correlation recovers nothing, even if the reference's is negative.
    return "†" if (mean > reference) == board.higher_is_better(metric) else ""


def _dagger_notes(board: Board) -> Iterator[str]:
    if board.reference:
        yield f"† Better than {board.reference.name} in a two-sample t-test, p < {ALPHA}."


def _ranking_notes(board: Board, name: str) -> Iterator[str]:
    rows, metric = _scored(board, name), board.protocol.rank_by
    if not rows:
        return
    yield (
        f"Ranked by {short_name(metric)}; ± is the 95% interval. A range of ranks is a tie: "
        f"paired tests over objects, with Holm's correction, at {ALPHA:.0%}."
    )
    trained = [row for row in rows if row.is_trained and row.method.role == "method"]
    single = [row.name for row in trained if len(row.seeds) == 1]
    if len(single) < len(trained):
        several = ", ".join(row.name for row in trained if len(row.seeds) > 1)
        rest = f" of {several}. The others have one: their ranks are for these weights only"
        yield f"Tests and intervals include the spread over seeds{rest if single else ''}."
    elif single:
        yield "One training seed: the ranks are for these weights only."
    if any(len(row.seeds) == 2 for row in trained):
        yield "Two seeds say little about that spread, so such rows tie widely; use three or more."
    yield from _dagger_notes(board)
    if users := [
        f"{row.name} uses {', '.join(row.method.uses)}" for row in rows if row.method.uses
    ]:
        yield f"{'; '.join(users)}."
    if controls := [row.name for row in rows if row.method.role != "method"]:
        yield f"Controls: {', '.join(controls)}."
    else:
        yield "These results include no control rows."


def _clipping_notes(rows: Sequence[Row], name: str) -> Iterator[str]:
    shares = {row.name: row.clipped.get(name, 0) for row in rows}
    if much := [f"{row} {share:.0%}" for row, share in shares.items() if share >= MUCH_CLIPPED]:
        yield f"Pixels outside [0, 1], which were clipped before scoring: {', '.join(much)}."


def _stability_table(board: Board, name: str) -> Table:
    metric = board.protocol.rank_by
    held = {key for row in board.rows for key in row.stability.get(name, {})}
    variations = [m for m in board.metrics_of(name) if f"{m}_cv" in held]
    others = sorted(held - {f"{m}_cv" for m in variations})

    def cells(row: Row) -> list[Cell]:
        figures = row.stability.get(name, {})
        return [
            number(row.mean(name, metric), decimals(board, metric)),
            *(number(figures.get(f"{m}_cv"), 1) for m in variations),
            *(number(figures.get(key), decimals(board, key)) for key in others),
        ]

    columns = [
        METHOD,
        Column(metric, heading(board, metric)),
        *(Column(f"{m}_cv", f"{short_name(m)} CV (%)") for m in variations),
        *(Column(key, heading(board, key)) for key in others),
    ]
    lines, notes = row_lines(_scored(board, name), cells)
    notes.insert(0, "Means over sequences. Not ranked: a constant output is stable too.")
    title = f"Stability within a sequence on {name}"
    return Table("stability", name, title, board.context, columns, lines, notes, sortable=False)


def _statistics_table(board: Board, name: str, metric: str) -> Table:
    def cells(row: Row) -> list[Cell]:
        summary = row.summary(name, metric)
        mean, *rest = (statistic_cell(summary, s, decimals(board, metric)) for s in STATISTICS)
        return [replace(mean, mark=_dagger(board, row, name, metric)), *rest]

    columns = [Column(f"{metric}.{key}", text) for key, text in STATISTIC_HEADINGS.items()]
    lines, notes = row_lines([r for r in _scored(board, name) if r.summary(name, metric)], cells)
    return Table(
        "statistics",
        name,
        f"Statistics of {heading(board, metric)} on {name}",
        board.context,
        [METHOD, *columns],
        with_best(lines, 1, board.higher_is_better(metric)),
        [*_dagger_notes(board), *notes],
    )
