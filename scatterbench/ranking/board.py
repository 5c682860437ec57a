"""What a board holds. Nothing here computes statistics, so it is quick to import."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from scatterbench.protocol.result import (
    Drop,
    Hardware,
    MethodInfo,
    MetricInfo,
    Protocol,
    Result,
    Summary,
    Timing,
)

T = TypeVar("T")

# The levels of the paper's test against the reference control, and of the test of each two rows.
ALPHA, PAIR_ALPHA = 0.05, 0.01
VERIFICATION_LEVELS = ("inconsistent", "summaries", "reconstructions", "weights")


@dataclass(frozen=True)
class Machine:
    """What two timings must share to be compared."""

    hardware: Hardware
    accelerated: bool

    def __str__(self) -> str:
        return f"{self.hardware}{'' if self.accelerated else ', not accelerated'}"


@dataclass(frozen=True)
class LoadedResult:
    """A result, its file if it has one, and the ways in which it contradicts itself."""

    result: Result
    path: Path | None = None
    problems: tuple[str, ...] = ()

    @property
    def machine(self) -> Machine:
        return Machine(self.result.environment.hardware, self.result.environment.accelerated)

    @property
    def verified(self) -> str:
        stamp = self.result.verification
        if self.problems:
            return "inconsistent"
        valid = stamp and stamp.scores_digest == self.result.scores_digest
        return stamp.level if stamp and valid else "summaries"


@dataclass(frozen=True)
class Rank:
    """A row's `place` in plain order, and the places that it `ties` with.

    `best` is below all that beat it, and `worst` above all that it beats. `p_next` tests it against
    the row below.
    """

    best: int
    worst: int
    p_next: float | None
    place: int
    ties: tuple[int, ...]

    def __str__(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best}–{self.worst}"

    @classmethod
    def of(cls, place: int, verdicts: Mapping[int, str], p_next: float | None = None) -> "Rank":
        """From its verdict against the row in each other place."""
        said = list(verdicts.values())
        ties = tuple(sorted(other for other, verdict in verdicts.items() if verdict == "tie"))
        return cls(
            1 + said.count("worse"), 1 + len(said) - said.count("better"), p_next, place, ties
        )


@dataclass(frozen=True)
class Pairing:
    """Two rows on one set. The `difference` is the first one's mean less the second one's."""

    set: str
    first: str
    second: str
    difference: float
    ci95: float | None
    p: float
    verdict: Literal["better", "worse", "tie"]


@dataclass(frozen=True)
class Row:
    """One method under one protocol. Figures are keyed by set, then by metric.

    `remarks` are footnotes to its name. With `assumed_spread`, it has one seed and another would
    score differently.
    """

    name: str
    runs: Sequence[LoadedResult]
    summaries: Mapping[str, Mapping[str, Summary]] = field(default_factory=dict)
    stability: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    drop: Drop | None = None
    ranks: Mapping[str, Rank] = field(default_factory=dict)
    p_reference: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    assumed_spread: bool = False

    @cached_property
    def newest(self) -> LoadedResult:
        """The newest run that finished, if any did."""
        return oldest_first(self.finished or self.runs)[-1]

    @property
    def method(self) -> MethodInfo:
        return self.newest.result.method

    @property
    def protocol(self) -> Protocol:
        return self.runs[0].result.protocol

    @property
    def created(self) -> datetime:
        return max(run.result.created for run in self.runs)

    @cached_property
    def finished(self) -> list[LoadedResult]:
        """One run for each seed, in order: a seed that ran on two machines is still one seed."""
        by_seed = {r.result.seed: r for r in oldest_first(self.runs) if r.result.status == "ok"}
        return [by_seed[seed] for seed in sorted(by_seed)]

    @property
    def failed(self) -> list[Result]:
        return [run.result for run in self.runs if run.result.status == "failed"]

    @property
    def seeds(self) -> list[int]:
        return [run.result.seed for run in self.finished]

    @property
    def clipped(self) -> dict[str, float]:
        """The share of each set's pixels that were clipped, over the seeds that recorded it."""
        known = [run.result.clipped for run in self.finished]
        shares = {name: [c[name] for c in known if name in c] for name in self.protocol.sets}
        return {name: sum(values) / len(values) for name, values in shares.items() if values}

    @property
    def verified(self) -> str | None:
        """The level of the least verified run."""
        levels = (run.verified for run in self.runs if run.result.status == "ok")
        return min(levels, key=VERIFICATION_LEVELS.index, default=None)

    @cached_property
    def timings(self) -> dict[Machine, Timing]:
        """The latest timing on each machine, from an idle moment if there is one."""
        timed = [(r.machine, r.result.timing) for r in self.runs if not r.problems]
        usable = [(machine, timing) for machine, timing in timed if timing]
        return dict(sorted(usable, key=lambda pair: (not pair[1].busy, pair[1].measured)))

    def summary(self, set_name: str, metric: str) -> Summary | None:
        return self.summaries.get(set_name, {}).get(metric)

    def mean(self, set_name: str, metric: str) -> float | None:
        summary = self.summary(set_name, metric)
        return summary.mean if summary else None


@dataclass(frozen=True)
class Board:
    """The rows of one protocol. A board that is not `ranked` has had no tests.

    Rows that were `left_out` are not shown, but others are still compared with them. It has a
    `distinction` only if another board has the same title and preset.
    """

    protocol: Protocol
    metrics: Mapping[str, MetricInfo]
    rows: Sequence[Row]
    ranked: bool
    distinction: str = ""
    pairs: Sequence[Pairing] = ()
    left_out: Sequence[Row] = ()

    @cached_property
    def context(self) -> str:
        """Names the board, and says what kind of data it rests on."""
        return context_of(self.protocol.title, self.protocol, self.distinction)

    @cached_property
    def reference(self) -> Row | None:
        rows = (*self.rows, *self.left_out)
        return next((r for r in rows if r.method.role == "reference" and r.finished), None)

    @cached_property
    def machines(self) -> list[Machine]:
        """Those that timed any row. The one that timed the most methods comes first."""
        methods = [row for row in self.rows if row.method.role == "method"]
        found = {machine for row in self.rows for machine in row.timings}
        return sorted(found, key=lambda m: (-sum(m in row.timings for row in methods), repr(m)))

    def metrics_of(self, set_name: str) -> list[str]:
        """The per-image metrics of a set, with the one that ranks it first."""
        scored = {metric for row in self.rows for metric in row.summaries.get(set_name, {})}
        others = (metric for metric in self.metrics if metric in scored)
        return list(dict.fromkeys([self.protocol.rank_by, *others]))

    def parts_of(self, set_name: str) -> list[str]:
        sets = (item for row in self.rows for r in row.finished for item in r.result.sets.items())
        return list(dict.fromkeys(name for name, scored in sets if scored.part_of == set_name))

    def higher_is_better(self, metric: str) -> bool:
        return metric not in self.metrics or self.metrics[metric].higher_is_better

    def in_order(self, set_name: str | None = None) -> list[Row]:
        """Best first on a set, by default the first, and rows without a score last."""
        metric, name = self.protocol.rank_by, set_name or next(iter(self.protocol.sets), "")
        sign = -1 if self.higher_is_better(metric) else 1

        def place(row: Row) -> tuple[bool, float, str]:
            mean = row.mean(name, metric)
            return mean is None, sign * (mean or 0), row.name

        return sorted(self.rows, key=place)

    def scored(self, set_name: str) -> list[Row]:
        """The rows that have a score on a set, best first."""
        rows = self.in_order(set_name)
        return [row for row in rows if row.summary(set_name, self.protocol.rank_by)]


def context_of(title: str, protocol: Protocol, distinction: str) -> str:
    parts = (title, f"{protocol.preset} preset", protocol.origin_in_words, distinction)
    return ", ".join(filter(None, parts))


def oldest_first(runs: Iterable[LoadedResult]) -> list[LoadedResult]:
    """A failure counts as later than a success of the same instant."""
    return sorted(runs, key=lambda run: (run.result.created, run.result.status == "failed"))


def latest_metrics(rows: Iterable[Row]) -> dict[str, MetricInfo]:
    """Each metric as the newest result that has it defines it."""
    metrics: dict[str, MetricInfo] = {}
    for run in oldest_first(run for row in rows for run in row.finished):
        for name, info in run.result.metrics.items():
            # One without a fingerprint matches any, and would let two definitions share a column.
            if name not in metrics or info.fingerprint or not info.is_same_metric(metrics[name]):
                metrics[name] = info
    return metrics


def in_metrics(row: Row, metrics: Mapping[str, MetricInfo]) -> Row:
    """The row without its figures in any metric that one of its seeds defines otherwise."""
    infos = (item for run in row.finished for item in run.result.metrics.items())
    others = sorted({name for name, info in infos if not info.is_same_metric(metrics[name])})
    if not others:
        return row
    blank = {key for name in others for key in (name, f"{name}_cv")}

    def kept(figures: Mapping[str, Mapping[str, T]]) -> dict[str, dict[str, T]]:
        return {n: {k: v for k, v in of.items() if k not in blank} for n, of in figures.items()}

    remark = (
        f"Scored with another definition of {', '.join(others)} than the newest result, so "
        "those figures are left out. Run it again to fill them in."
    )
    return replace(
        row,
        summaries=kept(row.summaries),
        stability=kept(row.stability),
        drop=None if "psnr" in blank else row.drop,
        remarks=(*row.remarks, remark),
    )
