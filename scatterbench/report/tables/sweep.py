"""A sweep, or a set's slices, as one table: a line for each method and a column for each point."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from scatterbench.plugin.options import Value
from scatterbench.plugin.variants import spell_data
from scatterbench.ranking.sweeps import Curve, Sweep
from scatterbench.report.figures import Entry, Figure, Group, row_entry
from scatterbench.report.tables.cells import METHOD, decimals, heading, tabulate
from scatterbench.report.tables.kinds import board_tables
from scatterbench.report.tables.quality import left_out_notes
from scatterbench.report.tables.table import Column, Table


def sweep_tables(sweep: Sweep, kinds: Collection[str] = ()) -> list[Table]:
    """One for each set. If "pairs" is among the `kinds`, each point's verdicts follow."""
    tables = [_table(sweep, name) for name in sweep.sets]
    for value, board in zip(sweep.values, sweep.boards, strict=True):
        for table in board_tables(board, ["pairs"]) if "pairs" in kinds else ():
            tables.append(
                replace(table, title=f"{table.title}, {sweep.option} {spell_data(value)}")
            )
    return tables


def point_group(sweep: Sweep, index: int, set_name: str) -> Group:
    """Every metric at one point, with figures named as in `depth=2.psnr`."""
    entries = [
        row_entry(row, {_key(sweep, sweep.values[index], metric): figure})._replace(name=curve.name)
        for metric in sweep.overall.metrics_of(set_name)
        for curve in sweep.curves(set_name, metric)
        if (row := curve.rows[index])
        for figure in [_figure(curve, index)]
    ]
    return Group(_kind(sweep), set_name, entries)


def _table(sweep: Sweep, name: str) -> Table:
    board, metric = sweep.overall, sweep.overall.protocol.rank_by
    keys = [_key(sweep, value, metric) for value in sweep.values]
    headings = [spell_data(value) for value in sweep.values]
    if sweep.varies == "label":
        counts = (point.protocol.sets[name].n for point in sweep.boards)
        headings = [f"{text} ({n:,})" for text, n in zip(headings, counts, strict=True)]
    style = Column("", "", decimals=decimals(board, metric), interval=True)
    style = replace(style, higher_is_better=board.higher_is_better(metric))
    columns = [replace(style, key=k, heading=h) for k, h in zip(keys, headings, strict=True)]
    curves = sweep.curves(name)
    group = Group(_kind(sweep), name, [_entry(curve, keys) for curve in curves])
    title = f"{heading(board, metric)} on {name} by {sweep.option}"
    table = tabulate(board, group, title, [METHOD, *columns], [*_notes(sweep, name, curves)])
    return replace(table, context=sweep.context)


def _entry(curve: Curve, keys: list[str]) -> Entry:
    rows = [row for row in curve.rows if row]
    remarks = dict.fromkeys(remark for row in rows for remark in row_entry(row, {}).remarks)
    figures = {key: _figure(curve, index) for index, key in enumerate(keys)}
    entry = row_entry(max(rows, key=lambda row: bool(row.finished)), figures)
    return entry._replace(name=curve.name, remarks=list(remarks))


def _figure(curve: Curve, index: int) -> Figure:
    failed = (row := curve.rows[index]) and not row.finished
    return Figure(text="failed") if failed else Figure(curve.means[index], curve.ci95[index])


def _notes(sweep: Sweep, name: str, curves: list[Curve]) -> Iterator[str]:
    yield f"{sweep.how} ± is the 95% interval."
    yield from dict.fromkeys(n for b in sweep.boards for n in left_out_notes(b.protocol, name))
    for curve in curves:
        rows = [row for row in curve.rows if row]
        if uses := dict.fromkeys(use for row in rows for use in row.method.uses):
            yield f"{curve.name} uses {', '.join(uses)}."
        if len({tuple(row.seeds) for row in rows if row.finished}) > 1:
            yield f"{curve.name} has different seeds at different values."
        yield from dict.fromkeys(f"{curve.name} failed: {f.error}" for r in rows for f in r.failed)
    if controls := [curve.name for curve in curves if curve.role != "method"]:
        yield f"Controls: {', '.join(controls)}."


def _key(sweep: Sweep, value: Value, metric: str) -> str:
    return f"{sweep.option}={spell_data(value)}.{metric}"


def _kind(sweep: Sweep) -> str:
    return "slices" if sweep.varies == "label" else "sweep"
