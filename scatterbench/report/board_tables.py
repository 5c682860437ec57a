"""The tables of a board, each in the one table model."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from scatterbench.plugin.quotes import STATISTICS
from scatterbench.protocol.result import Summary
from scatterbench.report.board import ALPHA, Board, Machine, Rank, Row
from scatterbench.report.table import (
    Cell,
    Column,
    Footnotes,
    Line,
    LineKind,
    Table,
    number,
    rounded,
    with_best,
)

METHOD = Column("method", "Method", numeric=False, pinned=True)
RANK = Column("rank", "Rank", pinned=True)
STATISTIC_HEADINGS = dict(
    zip(STATISTICS, ("Mean", "Std", "Median", "Min", "Max", "95% CI", "CV (%)"), strict=True)
)
BUSY = "Timed while the machine was busy, so it may be too slow and is not ranked."


def quality_tables(board: Board) -> Iterator[Table]:
    for name in board.protocol.sets:
        yield _quality_table(board, name)


def shift_tables(board: Board) -> Iterator[Table]:
    if not board.protocol.shift:
        return
    before, after = board.protocol.shift
    columns = [Column(f"{name}.psnr", f"{name} (dB)") for name in (before, after)]
    lines, notes = _lines(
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

            lines, notes = _lines(_scored(board, name), cells)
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


def speed_tables(board: Board) -> Iterator[Table]:
    for machine in board.machines:
        yield _speed_table(board, machine)


def method_tables(board: Board) -> Iterator[Table]:
    footnotes = Footnotes()

    def cells(row: Row) -> list[Cell]:
        result = row.finished[0].result
        training, timing = result.training, result.timing
        where = footnotes.mark(f"Trained on {training.hardware}.") if training else ""
        return [
            number(len(row.seeds), 0),
            Cell(", ".join(row.method.uses)),
            Cell(row.verified or ""),
            number(training.steps or None if training else None, 0),
            number(training.parameters if training else None, 0),
            number(timing.inference_parameters if timing else None, 0),
            replace(rounded(training.seconds if training else None), mark=where),
            number(training.peak_memory_mb if training else None, 0),
        ]

    columns = [
        METHOD,
        Column("seeds", "Seeds"),
        Column("uses", "Uses", numeric=False),
        Column("verified", "Verified", numeric=False),
        Column("train_steps", "Training steps"),
        Column("parameters", "Trained parameters"),
        Column("inference_parameters", "Inference parameters"),
        Column("train_seconds", "Training time (s)"),
        Column("train_memory_mb", "Training memory (MB)"),
    ]
    lines, notes = _lines([row for row in board.in_order() if row.finished], cells, footnotes)
    verified = (
        "Verified: 'summaries' agree with the per-image scores; 'reconstructions' and 'weights' "
        "were scored again from those. Training figures are the first seed's."
    )
    title = "Training and verification"
    yield Table("methods", "", title, board.context, columns, lines, [verified, *notes])


BUILDERS: dict[str, Callable[[Board], Iterator[Table]]] = {
    "quality": quality_tables,
    "shift": shift_tables,
    "breakdown": breakdown_tables,
    "stability": stability_tables,
    "speed": speed_tables,
    "methods": method_tables,
    "statistics": statistics_tables,
}


def board_tables(board: Board, kinds: Collection[str]) -> list[Table]:
    tables = (table for kind, build in BUILDERS.items() if kind in kinds for table in build(board))
    return [table for table in tables if table.lines]


def short_name(metric: str) -> str:
    """'ssim-gaussian' as 'SSIM gaussian': short first words are taken for initials."""
    first, *rest = metric.replace("_", "-").split("-")
    return " ".join([first.upper() if len(first) <= 5 else first.capitalize(), *rest])


def heading(board: Board, metric: str) -> str:
    unit = board.metrics[metric].unit if metric in board.metrics else ""
    return f"{short_name(metric)} ({unit})" if unit else short_name(metric)


def decimals(board: Board, metric: str) -> int:
    return min(max(board.metrics[metric].decimals, 0), 9) if metric in board.metrics else 4


def statistic_cell(summary: Summary | None, statistic: str, places: int) -> Cell:
    return number(getattr(summary, statistic, None), 1 if statistic == "cv" else places)


def line_kind(row: Row) -> LineKind:
    if not row.finished:
        return "failed"
    return "method" if row.method.role == "method" else "control"


def name_cell(row: Row, footnotes: Footnotes) -> Cell:
    """A row's name, marked in every table if its file cannot be taken at its word."""
    remarks = [
        f"{run.path.name if run.path else row.name} is inconsistent ({run.problems[0]}). "
        "Its figures are recomputed from its per-image scores, and its timing is left out."
        for run in row.runs
        if run.problems
    ]
    return Cell(row.name, mark=footnotes.mark(*remarks))


def _scored(board: Board, set_name: str) -> list[Row]:
    return [row for row in board.in_order(set_name) if row.finished]


def _lines(
    rows: Sequence[Row], cells: Callable[[Row], list[Cell]], footnotes: Footnotes | None = None
) -> tuple[list[Line], list[str]]:
    footnotes = footnotes or Footnotes()
    lines = [Line(r.name, line_kind(r), [name_cell(r, footnotes), *cells(r)]) for r in rows]
    return lines, footnotes.notes()


def _with_ranks(table: Table, ranks: Sequence[Rank | None]) -> Table:
    cells = [Cell(str(rank), rank.best) if rank else Cell() for rank in ranks]
    lines = [replace(x, cells=[c, *x.cells]) for x, c in zip(table.lines, cells, strict=True)]
    return replace(table, columns=[RANK, *table.columns], lines=lines)


def _quality_table(board: Board, name: str) -> Table:
    metrics, rows = board.metrics_of(name), board.in_order(name)

    def cells(row: Row) -> list[Cell]:
        if not row.finished:
            return [Cell("failed"), *[Cell()] * (len(metrics) - 1)]
        return [_mean_cell(board, row, name, metric) for metric in metrics]

    lines, footnotes = _lines(rows, cells)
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
    table = Table(
        "quality",
        name,
        f"Quality on {name}, {board.protocol.sets[name].n:,} images",
        board.context,
        [METHOD, *(Column(metric, heading(board, metric)) for metric in metrics)],
        lines,
        [*(_ranking_notes(board, name) if board.ranked else ()), *footnotes, *failures],
    )
    return _with_ranks(table, [row.ranks.get(name) for row in rows]) if board.ranked else table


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
    if unranked := [row.name for row in rows if name not in row.ranks]:
        yield f"Scored with another version of {metric}, and not ranked: {', '.join(unranked)}."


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
    lines, notes = _lines(_scored(board, name), cells)
    notes.insert(0, "Means over sequences. Not ranked: a constant output is stable too.")
    title = f"Stability within a sequence on {name}"
    return Table("stability", name, title, board.context, columns, lines, notes, sortable=False)


def _statistics_table(board: Board, name: str, metric: str) -> Table:
    def cells(row: Row) -> list[Cell]:
        summary = row.summary(name, metric)
        mean, *rest = (statistic_cell(summary, s, decimals(board, metric)) for s in STATISTICS)
        return [replace(mean, mark=_dagger(board, row, name, metric)), *rest]

    columns = [Column(f"{metric}.{key}", text) for key, text in STATISTIC_HEADINGS.items()]
    lines, notes = _lines([r for r in _scored(board, name) if r.summary(name, metric)], cells)
    return Table(
        "statistics",
        name,
        f"Statistics of {heading(board, metric)} on {name}",
        board.context,
        [METHOD, *columns],
        with_best(lines, 1, board.higher_is_better(metric)),
        [*_dagger_notes(board), *notes],
    )


def _speed_table(board: Board, machine: Machine) -> Table:
    footnotes = Footnotes()
    rows = sorted(
        (row for row in board.rows if machine in row.timings),
        key=lambda r: (r.method.role != "method", r.timings[machine].latency_ms.median, r.name),
    )

    def cells(row: Row) -> list[Cell]:
        timing = row.timings[machine]
        latency = timing.latency_ms
        figures = [
            replace(rounded(latency.median), mark=footnotes.mark(BUSY) if timing.busy else ""),
            *map(rounded, (latency.p90, latency.p99, timing.throughput_fps)),
            number(timing.throughput_batch, 0),
        ]
        costs = [
            number(timing.peak_memory_mb, 0),
            rounded(timing.flops / 1e9 or None),
            number(timing.network_calls or None, 0),
        ]
        return figures + costs if board.ranked else figures

    columns = [
        METHOD,
        Column("latency_ms", "Latency (ms)"),
        Column("latency_p90_ms", "p90 (ms)"),
        Column("latency_p99_ms", "p99 (ms)"),
        Column("throughput_fps", "Throughput (frames/s)"),
        Column("throughput_batch", "at batch"),
    ]
    lines, notes = _lines(rows, cells, footnotes)
    table = Table(
        "speed", str(machine), f"Speed on {machine}", board.context, columns, lines, notes
    )
    if not board.ranked:
        return table
    ranks = speed_ranks(rows, machine)
    contenders = with_best([line for line in lines if line.name in ranks], 1, False)
    marked = {line.name: line for line in contenders}
    rule = (
        "Latency is the median at batch 1. A row outranks another if its p90 is below the "
        "other's median. Controls are not ranked."
    )
    costs = [
        Column("memory_mb", "Memory (MB)"),
        Column("gflop", "GFLOP a frame"),
        Column("network_calls", "Network calls"),
    ]
    lines = [marked.get(line.name, line) for line in lines]
    table = replace(table, columns=columns + costs, lines=lines, notes=[rule, *notes])
    return _with_ranks(table, [ranks.get(row.name) for row in rows])


def speed_ranks(rows: Sequence[Row], machine: Machine) -> dict[str, Rank]:
    """The rank by latency of each method that was timed on `machine` while it was idle."""
    latencies = {
        row.name: row.timings[machine].latency_ms
        for row in rows
        if row.method.role == "method" and machine in row.timings and not row.timings[machine].busy
    }
    medians = sorted(latency.median for latency in latencies.values())
    tails = sorted(latency.p90 for latency in latencies.values())
    return {
        name: Rank(1 + bisect_left(tails, latency.median), bisect_right(medians, latency.p90))
        for name, latency in latencies.items()
    }
