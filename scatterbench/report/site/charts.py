"""The charts of a board."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scatterbench.ranking.board import Board, Machine, Row
from scatterbench.ranking.collect import grouped
from scatterbench.ranking.seeds import seed_scores
from scatterbench.ranking.significance import Floats
from scatterbench.report.site.svg import BOTTOM, CHARACTER, HEIGHT, TOP, Axis, Plot, Point, Series
from scatterbench.report.tables.cells import heading

BINS, BOX_PITCH, WIDEST_MARGIN, COLOURS = 8, 20, 170, 12


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    svg: str
    legend: Sequence[Series] = ()


def pareto_front(points: Sequence[Point]) -> list[Point]:
    """The (cost, quality) points that no other matches in both and beats in one, cheapest first."""
    front: list[Point] = []
    for point in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    return front


def loss_charts(row: Row) -> Iterator[Chart]:
    """A chart for each loss, with a curve for each seed."""
    records = [(run.result.seed, r) for run in row.finished if (r := run.result.training)]
    for loss in dict.fromkeys(name for _, record in records for name in record.losses):
        curves = {
            Series(f"seed {seed}", f"c{index % COLOURS}"): [
                (step, value)
                for step, value in zip(record.loss_steps, record.losses.get(loss, ()), strict=False)
                if value is not None
            ]
            for index, (seed, record) in enumerate(records)
        }
        if values := [value for curve in curves.values() for _, value in curve]:
            plot = _curves(curves, "Training step", loss, log_y=max(values) > 20 * min(values))
            yield Chart(f"Training: {loss}", "", plot.svg(), [*curves] if len(curves) > 1 else ())


@dataclass(frozen=True)
class SetCharts:
    """The charts of one test set, in the metric that ranks it."""

    board: Board
    name: str
    series: Mapping[str, Series]

    def __iter__(self) -> Iterator[Chart]:
        rows = [row for row in self.board.in_order(self.name) if self.name in row.ranks]
        if not rows:
            return
        for machine in self.board.machines:
            yield from self._against_latency(rows, machine)
        yield self._distributions(rows)
        for label, values in rows[0].finished[0].result.sets[self.name].labels.items():
            if isinstance(values[0], float) and len(set(values)) > 1:
                yield self._against_label(rows, label.replace("_", " "), np.array(values))
        for option, families in _option_families(rows).items():
            yield self._against_option(option, families)

    @property
    def _metric(self) -> str:
        return self.board.protocol.rank_by

    @property
    def _quality(self) -> str:
        return heading(self.board, self._metric)

    def _mean(self, row: Row) -> float:
        return row.summaries[self.name][self._metric].mean

    def _against_latency(self, rows: Sequence[Row], machine: Machine) -> Iterator[Chart]:
        timed = [row for row in rows if row.method.role == "method" and machine in row.timings]
        if not timed:
            return
        points = [(row.timings[machine].latency_ms.sustained, self._mean(row)) for row in timed]
        busy = [row.timings[machine].busy for row in timed]
        # Only the best control: the others would squeeze the methods into a corner.
        controls = [row for row in rows if row.method.role != "method"][:1]
        plot = Plot(
            Axis.around("Latency at batch 1 (ms)", (x for x, _ in points), log=True),
            Axis.around(self._quality, map(self._mean, timed + controls)),
        )
        sign = 1 if self.board.higher_is_better(self._metric) else -1
        idle = [(x, sign * y) for (x, y), skip in zip(points, busy, strict=True) if not skip]
        front = [(x, sign * y) for x, y in pareto_front(idle)]
        if front:
            plot.steps(plot.group(Series("Pareto front", "front")), front)
        groups = []
        for row, point, hollow in zip(timed, points, busy, strict=True):
            tip = f"{row.name}: {point[1]:.4g} at {point[0]:.4g} ms"
            groups.append(plot.group(self.series[row.name], tip))
            plot.dot(groups[-1], point, "dot hollow" if hollow else "dot")
        for row, point, group in zip(timed, points, groups, strict=True):
            plot.label(group, point, row.name)
        for row in controls:
            plot.level(plot.group(self.series[row.name]), self._mean(row), row.name)
        caption = f"On {machine}."
        caption += " The steps are the Pareto front." * bool(front)
        caption += " Hollow points were timed while it was busy, and join no front." * any(busy)
        caption += " The dashed line is the best control." * bool(controls)
        yield Chart("Quality against latency", caption, plot.svg(), self._legend(timed))

    def _distributions(self, rows: Sequence[Row]) -> Chart:
        scores = (seed_scores(row.finished, self.name, self._metric).values for row in rows)
        boxes = np.array([np.percentile(values, [5, 25, 50, 75, 95]) for values in scores])
        plot = Plot(
            Axis.around(self._quality, boxes.ravel()),
            Axis("", len(rows) - 0.5, -0.5),
            height=max(HEIGHT, TOP + BOTTOM + BOX_PITCH * len(rows)),
            left=min(WIDEST_MARGIN, 10 + CHARACTER * max(len(row.name) for row in rows)),
        )
        for place, (row, box) in enumerate(zip(rows, boxes, strict=True)):
            group = plot.group(self.series[row.name], f"{row.name}: median {box[2]:.4g}")
            plot.line(group, [(box[0], place), (box[4], place)], "whisker")
            plot.line(group, [(box[1], place), (box[3], place)], "box")
            plot.line(group, [(box[2], place - 0.3), (box[2], place + 0.3)], "median")
            plot.margin_label(group, place, row.name)
        caption = "Per-image scores: the median, the middle half, and the 5th to 95th percentile."
        return Chart("Distribution of scores", caption, plot.svg())

    def _against_label(self, rows: Sequence[Row], label: str, values: Floats) -> Chart:
        bins = np.unique(values, return_inverse=True)[1]
        if bins.max() >= BINS:
            edges = np.quantile(values, np.linspace(0, 1, BINS + 1)[1:-1])
            bins = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]

        def means(per_image: Floats) -> list[float]:
            return (np.bincount(bins, per_image) / np.bincount(bins)).tolist()

        curves = {}
        for row in rows:
            scores = seed_scores(row.finished, self.name, self._metric).values.mean(axis=0)
            curves[self.series[row.name]] = list(zip(means(values), means(scores), strict=True))
        plot = _curves(curves, label.capitalize(), self._quality)
        caption = f"Means over {bins.max() + 1} groups of images, formed by {label}."
        return Chart(f"Quality against {label}", caption, plot.svg(), self._legend(rows))

    def _against_option(self, option: str, families: Sequence[Sequence[Row]]) -> Chart:
        def point(row: Row, side: int = 0) -> Point:
            interval = row.summaries[self.name][self._metric].ci95 or 0
            return float(row.method.options[option]), self._mean(row) + side * interval

        ends = [point(row, side) for rows in families for row in rows for side in (-1, 1)]
        settings = sorted({x for x, _ in ends})
        x = Axis.around(option, settings, log=settings[-1] >= 8 * settings[0])
        plot = Plot(
            replace(x, marks=settings if len(settings) <= BINS else ()),
            Axis.around(self._quality, (y for _, y in ends)),
        )
        legend = [Series(rows[0].method.name, self.series[rows[0].name].style) for rows in families]
        for series, rows in zip(legend, families, strict=True):
            group = plot.group(series)
            plot.line(group, sorted(map(point, rows)))
            for row in rows:
                plot.line(group, [point(row, -1), point(row, 1)], "whisker")
                plot.dot(group, point(row))
        caption = f"Rows that differ only in {option}, with 95% intervals. The ranks test the gaps."
        return Chart(f"Quality against {option}", caption, plot.svg(), legend)

    def _legend(self, rows: Sequence[Row]) -> list[Series]:
        return [self.series[row.name] for row in rows]


def _option_families(rows: Sequence[Row]) -> dict[str, list[list[Row]]]:
    """For each numeric option, the groups of rows that differ in nothing else."""

    def rest(row: Row, option: str) -> str:
        method, run = row.method, row.finished[0]
        others = sorted(item for item in method.options.items() if item[0] != option)
        how = (run.machine.hardware.device, run.machine.accelerated)
        code = (method.version, "" if method.self_contained else method.source_digest)
        return repr((method.name, code, how, others))

    holders: dict[str, list[Row]] = {}
    for row in rows:
        for option, value in row.method.options.items():
            if not isinstance(value, bool | str):
                holders.setdefault(option, []).append(row)
    families = {
        option: [group for group in grouped(held, partial(rest, option=option)) if len(group) > 1]
        for option, held in holders.items()
    }
    return {option: groups for option, groups in families.items() if groups}


def _curves(
    curves: Mapping[Series, Sequence[Point]], x_title: str, y_title: str, log_y: bool = False
) -> Plot:
    xs, ys = zip(*(point for curve in curves.values() for point in curve), strict=True)
    plot = Plot(Axis.around(x_title, xs), Axis.around(y_title, ys, log_y))
    for series, curve in curves.items():
        group = plot.group(series)
        plot.line(group, curve)
        for point in curve if len(curve) <= BINS else ():
            plot.dot(group, point, radius=2.5)
    return plot
