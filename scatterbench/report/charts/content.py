"""The charts that boards give. Each is in the metric that ranks its board."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from scatterbench.plugin.options import Value
from scatterbench.plugin.variants import spell_data
from scatterbench.ranking.board import Board, Machine, Row
from scatterbench.ranking.collect import grouped
from scatterbench.ranking.seeds import seed_scores
from scatterbench.ranking.significance import Floats
from scatterbench.ranking.speed import is_busy, latency_ms
from scatterbench.ranking.sweeps import Curve, Sweep
from scatterbench.report.charts.chart import Axis, Chart, Series
from scatterbench.report.charts.look import Style
from scatterbench.report.tables.cells import heading

Point = tuple[float, float]
Palette = Mapping[str, Style]

AXES = {"train": "Training pairs", "depth": "Mean optical depth", "photons": "Full well (e⁻)"}
BINS = 8
PERCENTILES = (5, 25, 50, 75, 95)


def pareto_front(points: Sequence[Point]) -> list[Point]:
    """The (cost, quality) points that no other matches in both and beats in one, cheapest first."""
    front: list[Point] = []
    for point in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    return front


def latency_chart(board: Board, set_name: str, machine: Machine, styles: Palette) -> Chart | None:
    """Quality against latency, if any method was timed on that machine."""
    metric, rows = board.protocol.rank_by, board.scored(set_name)
    methods = [row for row in rows if row.method.role == "method"]
    dots, idle = [], []
    sign = 1 if board.higher_is_better(metric) else -1
    for row in (row for row in methods if machine in row.timings):
        x, y = latency_ms(row, machine), row.summaries[set_name][metric].mean
        busy = is_busy(row, machine)
        dots.append(
            Series(row.name, styles[row.name], [x], [y], (), "hollow dot" if busy else "dot")
        )
        idle += [(x, sign * y)] * (not busy)
    if not dots:
        return None
    caption, lines = f"Timed on {machine}.", []
    if absent := [row.name for row in methods if machine not in row.timings]:
        caption += f" Not timed there: {', '.join(absent)}."
    if len(idle) < len(dots):
        caption += " Hollow dots were timed while it was busy, and join no front."
    if front := pareto_front(idle):
        xs, ys = [x for x, _ in front], [sign * y for _, y in front]
        lines.append(Series("Pareto front", Style(), xs, ys, shape="steps"))
    # Only the best control: the others would squeeze the methods into a corner.
    for row in [row for row in rows if row.method.role != "method"][:1]:
        name, level = f"{row.name} (control)", [row.mean(set_name, metric)]
        lines.append(Series(name, styles[row.name], [], level, shape="level"))
    axes = Axis("Latency at batch 1 (ms)", log=True), _quality(board, set_name)
    return Chart("Quality against latency", caption, *axes, [*dots, *lines])


def sweep_chart(sweep: Sweep, set_name: str, styles: Palette) -> Chart | None:
    """A curve for each method along a sweep, with its intervals, if any has a score."""
    x, axis = _along(sweep.option, sweep.values)

    def series(curve: Curve) -> Series:
        style = styles[next(filter(None, curve.rows)).name]
        return Series(curve.name, style, x, curve.means, curve.ci95)

    curves = [series(c) for c in sweep.curves(set_name) if set(c.means) != {None}]
    how = "" if sweep.varies == "label" else f"{sweep.how} "
    title, caption = f"Quality against {axis.title.lower()}", f"{how}Bars are 95% intervals."
    return (
        Chart(title, caption, axis, _quality(sweep.overall, set_name), curves) if curves else None
    )


def label_charts(board: Board, set_name: str, styles: Palette) -> Iterator[Chart]:
    """Quality against each label that measures something, such as the optical depth."""
    rows, metric = board.scored(set_name), board.protocol.rank_by
    labels = rows[0].finished[0].result.sets[set_name].labels if rows else {}
    for label, values in labels.items():
        if isinstance(values[0], float) and len(set(values)) > 1:
            measured, words = np.array(values), label.replace("_", " ")
            scores = [seed_scores(r.finished, set_name, metric).values.mean(axis=0) for r in rows]
            x, *ys = _binned_means(measured, [measured, *scores])
            curves = [Series(r.name, styles[r.name], x, y) for r, y in zip(rows, ys, strict=True)]
            caption = f"Means over {len(x)} groups of images, formed by {words}."
            axes = Axis(words.capitalize()), _quality(board, set_name)
            yield Chart(f"Quality against {words}", caption, *axes, curves)


def spread_chart(board: Board, set_name: str, styles: Palette) -> Chart | None:
    """How each row's scores spread over the images, if any row has scores."""
    curves = []
    for row in board.scored(set_name):
        scores = seed_scores(row.finished, set_name, board.protocol.rank_by).values
        y = np.percentile(scores, PERCENTILES).tolist()
        curves.append(Series(row.name, styles[row.name], PERCENTILES, y))
    axis = Axis("Percentile of images", ticks={x: str(x) for x in PERCENTILES})
    title, caption = "Distribution of scores", "Over the images of all seeds. 50 is the median."
    return Chart(title, caption, axis, _quality(board, set_name), curves) if curves else None


def option_charts(board: Board, set_name: str, styles: Palette) -> Iterator[Chart]:
    """Quality against each numeric option in which some rows differ, and in nothing else."""

    def rest(row: Row, option: str) -> str:
        method, machine = row.method, row.finished[0].machine
        others = sorted(item for item in method.options.items() if item[0] != option)
        code = (method.version, "" if method.self_contained else method.source_digest)
        how = (machine.hardware.device, machine.accelerated, method.aids, method.start)
        return repr((method.name, code, how, others))

    def curve(family: list[Row], option: str) -> Series:
        plainest = min(family, key=lambda row: len(row.name))
        family.sort(key=lambda row: row.method.options[option])
        x = [float(row.method.options[option]) for row in family]
        scores = [row.summaries[set_name][board.protocol.rank_by] for row in family]
        y, ci95 = [score.mean for score in scores], [score.ci95 for score in scores]
        return Series(plainest.name, styles[plainest.name], x, y, ci95)

    holders: dict[str, list[Row]] = {}
    for row in board.scored(set_name):
        for option, value in row.method.options.items():
            if not isinstance(value, bool | str):
                holders.setdefault(option, []).append(row)
    for option, rows in holders.items():
        families = grouped(rows, partial(rest, option=option))
        varied = [f for f in families if len({row.method.options[option] for row in f}) > 1]
        if curves := [curve(family, option) for family in varied]:
            axis = _along(
                option, sorted({row.method.options[option] for f in varied for row in f})
            )[1]
            caption = f"Rows that differ only in {option}. Bars are 95% intervals."
            yield Chart(
                f"Quality against {option}", caption, axis, _quality(board, set_name), curves
            )


def training_charts(row: Row) -> Iterator[Chart]:
    """A chart for each loss and for the validation score, with a curve for each seed."""
    charts: dict[str, list[Series]] = {}
    for index, run in enumerate(row.finished):
        if not (record := run.result.training):
            continue
        curves = {name: (record.loss_steps, values) for name, values in record.losses.items()}
        curves["Validation PSNR (dB)"] = record.validation_steps, record.validation_psnr
        for name, (steps, values) in curves.items():
            if known := [(x, y) for x, y in zip(steps, values, strict=False) if y is not None]:
                x, y = zip(*known, strict=True)
                seed = Series(f"seed {run.result.seed}", Style.nth(index), x, y)
                charts.setdefault(name, []).append(seed)
    for name, seeds in charts.items():
        ys = [y for seed in seeds for y in seed.y if y is not None]
        axis = Axis(name, log=0 < 20 * min(ys) < max(ys))
        yield Chart(f"Training: {name}", "", Axis("Training step"), axis, seeds)


def _quality(board: Board, set_name: str) -> Axis:
    return Axis(f"{heading(board, board.protocol.rank_by)} on {set_name}")


def _along(option: str, values: Sequence[Value]) -> tuple[list[float], Axis]:
    """Numbers stand at their values, on a log scale if that spreads them more evenly."""
    x = [float(value) for value in values if not isinstance(value, bool | str)]
    x = x if len(x) == len(values) else [float(place) for place in range(len(values))]
    log = x[0] > 0 and x[-1] >= 8 * x[0]
    log = log and bool(
        np.diff(np.log(x)).min() / np.log(x[-1] / x[0]) > np.diff(x).min() / np.ptp(x)
    )
    ticks = dict(zip(x, map(spell_data, values), strict=True))
    return x, Axis(AXES.get(option, option.replace("_", " ").capitalize()), log, ticks)


def _binned_means(by: Floats, columns: Sequence[Floats]) -> list[list[float]]:
    bins = np.unique(by, return_inverse=True)[1]
    if bins.max() >= BINS:
        edges = np.quantile(by, np.linspace(0, 1, BINS + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, by), return_inverse=True)[1]
    return [(np.bincount(bins, column) / np.bincount(bins)).tolist() for column in columns]
