"""The regression gate: is a candidate worse than its baseline? docs/gate.md gives the rules."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from scatterbench.errors import IncomparableError, InputError, unknown
from scatterbench.gate.comparison import Comparison, GateCheck, PendingCheck
from scatterbench.gate.pairing import counterpart
from scatterbench.gate.speed import SpeedGate
from scatterbench.models.turns import LEAST_ROUNDS
from scatterbench.protocol.result import MetricInfo, Result
from scatterbench.ranking.board import LoadedResult, Row
from scatterbench.ranking.collect import ResultSources, collect, grouped, listed, object_labels
from scatterbench.ranking.rows import rows_by_protocol
from scatterbench.ranking.seeds import depends_on_seed, seed_scores, usual_spread
from scatterbench.ranking.significance import SeedScores, difference, holm
from scatterbench.scoring.statistics import numbered

MAX_DROP_DB, MAX_DROP_OTHERWISE = 0.1, 0.01
# A drop of this many thresholds never passes, however little the data can say about it.
GLARING = 10
# A share of a figure near 0 is mere rounding, so a rise too small for a board to show is allowed.
LEAST_RISE_IN_CV, LEAST_RISE_OTHERWISE = 0.1, 0.0001
# A CV's usual standard deviation from seed to seed, in points.
CV_SPREAD = 1.0
SEQUENCE_DOUBT = "Over the threshold, but the sequences are too few or too unlike to confirm it."
SEED_DOUBT = (
    "Another seed or machine may explain it. Add seeds: three or more on each side, "
    "or the baseline's own on its machine."
)


def compare(
    baseline: ResultSources,
    candidate: ResultSources,
    *,
    max_drop: Mapping[str, float] | None = None,
    max_slowdown: float = 10.0,
    max_instability: float = 20.0,
    alpha: float = 0.05,
    in_turns: bool = False,
    trust_timings: bool = False,
    rounds: int = 12,
) -> Comparison:
    """Check that no run of a baseline has become worse. docs/gate.md gives the rules.

    Speed is gated only with `in_turns` or `trust_timings`.

    Args:
        baseline: The earlier results: files, folders or `Result`s, one or several.
        candidate: The new results, given in the same way.
        max_drop: The fall allowed in each metric's mean. By default it is 0.1 for a metric in
            dB, and 0.01 for others.
        max_slowdown: The rise allowed in latency, in percent of the baseline's.
        max_instability: The rise allowed in flicker and each CV, in percent of the baseline's.
        alpha: The greatest chance of a false alarm, from all the checks together.
        in_turns: Time both sides now, in turns, from their cached weights.
        trust_timings: Compare the timings that the results hold.
        rounds: The turns that each side gets, at least 4.

    Returns:
        Every check, and the verdict on them all.

    Raises:
        IncomparableError: One side holds no results.
        InputError: A file is damaged, or an argument is out of range.
    """
    max_drop = max_drop or {}
    if in_turns and trust_timings:
        raise InputError("Choose between timing in turns and trusting the stored timings.")
    thresholds = (*max_drop.values(), max_slowdown, max_instability)
    if not (0 < alpha < 1 and all(0 <= x < math.inf for x in thresholds)):
        raise InputError("Thresholds must be 0 or more, and alpha must lie between 0 and 1.")
    if rounds < LEAST_ROUNDS:
        raise InputError(f"Timing needs at least {LEAST_ROUNDS} rounds.")
    baseline = listed(baseline)
    folders = [Path(source) for source in baseline if not isinstance(source, Result)]
    olds = _rows(collect(baseline), "baseline")
    news = _rows(collect(candidate, without=folders), "candidate")
    _check_metrics(max_drop, olds)
    timer = SpeedGate(max_slowdown, in_turns, trust_timings, rounds)
    findings: list[GateCheck | PendingCheck] = []
    for old in olds:
        new, obstacles = counterpart(old, olds, news)
        findings += obstacles
        if new:
            sides = _Sides.of(old, new)
            findings += [*_quality(sides, max_drop), *_stability(sides, max_instability)]
            findings += timer.findings(old, new)
    return Comparison(_decided(findings, alpha), gates_speed=in_turns or trust_timings)


def _rows(runs: Sequence[LoadedResult], side: str) -> list[Row]:
    rows = [row for group in rows_by_protocol(runs) for row in group]
    if not rows:
        raise IncomparableError(f"The {side} holds no results, so there is nothing to compare.")
    return sorted(rows, key=lambda row: (row.protocol.title, row.name))


def _check_metrics(max_drop: Mapping[str, float], rows: Sequence[Row]) -> None:
    results = (run.result for row in rows for run in row.finished)
    held = {metric for result in results for s in result.sets.values() for metric in s.scores}
    for metric in max_drop.keys() - held:
        raise unknown("metric", metric, held)


@dataclass(frozen=True)
class _Sides:
    """The runs to compare. They are `repeated` if unchanged code would repeat their scores."""

    old: Row
    before: Sequence[LoadedResult]
    after: Sequence[LoadedResult]
    repeated: bool

    @classmethod
    def of(cls, old: Row, new: Row) -> "_Sides":
        before, after = old.finished, [run for run in new.finished if run.result.seed in old.seeds]
        # The baseline's seeds speak for the newest run only if they ran its very code.
        current = new.method.source_digest in {run.result.method.source_digest for run in after}
        repeated = current and len(before) == len(after) and all(map(_is_repeat, before, after))
        return cls(old, before, after if repeated else new.finished, repeated)

    def definition(self, name: str, figure: str, metric: str) -> MetricInfo | None:
        """The metric behind a figure of a set, if every run has it and defines it alike."""
        results = [run.result for run in (*self.before, *self.after)]
        for result in results:
            held = result.sets[name].scores | result.sets[name].stability
            if figure not in held or metric not in result.metrics:
                return None
        infos = [result.metrics[metric] for result in results]
        return infos[0] if all(a.is_same_metric(b) for a, b in combinations(infos, 2)) else None

    def trial(
        self,
        check: GateCheck,
        sides: Sequence[SeedScores],
        objects: Sequence[object],
        rising_is_good: bool,
    ) -> PendingCheck:
        """`sides` holds the baseline's and the candidate's seeds × values."""
        if self.repeated:
            sides = [SeedScores(side.values.mean(axis=0, keepdims=True)) for side in sides]
        found = difference(sides[0], sides[1], numbered(objects))
        loss = found.value if rising_is_good else -found.value
        measured = replace(
            check,
            baseline=float(sides[0].values.mean()),
            candidate=float(sides[1].values.mean()),
            change=-found.value,
            p=found.p / 2 if loss > 0 else 1 - found.p / 2,
        )
        return PendingCheck(measured, loss, SEED_DOUBT * any(s.usual_spread for s in sides))


def _quality(sides: _Sides, max_drop: Mapping[str, float]) -> Iterator[GateCheck | PendingCheck]:
    for name in sides.old.protocol.sets:
        objects = object_labels([*sides.before, *sides.after], name)
        for metric in sides.before[0].result.sets[name].scores:
            check = GateCheck.of(sides.old, "quality", f"{metric} on {name}", "ok")
            if not (info := sides.definition(name, metric, metric)):
                yield _undefined(check)
                continue
            usual = MAX_DROP_DB if info.unit == "dB" else MAX_DROP_OTHERWISE
            check = replace(check, threshold=max_drop.get(metric, usual), unit=info.unit)
            scores = [seed_scores(runs, name, metric) for runs in (sides.before, sides.after)]
            yield sides.trial(check, scores, objects, info.higher_is_better)


def _stability(sides: _Sides, percent: float) -> Iterator[GateCheck | PendingCheck]:
    runs = [*sides.before, *sides.after]
    if any(run.problems for run in runs):
        return  # Their sequences may not pair, and the verdict is inconclusive already.
    for name in sides.old.protocol.sets:
        first = runs[0].result
        for figure in first.sets[name].stability:
            check = GateCheck.of(sides.old, "stability", f"{figure} on {name}", "ok")
            is_cv = figure not in first.metrics
            info = sides.definition(name, figure, figure.removesuffix("_cv") if is_cv else figure)
            values = [run.result.sets[name].stability.get(figure, []) for run in runs]
            if not info or len(set(map(len, values))) > 1:
                yield _undefined(check)
                continue
            table = np.array(values, dtype=np.float64)
            table = table[:, ~np.isnan(table).any(axis=0)]
            if table.size:
                before, after = np.split(table, [len(sides.before)])
                least = LEAST_RISE_IN_CV if is_cv else LEAST_RISE_OTHERWISE
                allowed = max(abs(float(before.mean())) * percent / 100, least)
                check = replace(check, threshold=allowed, unit="%" if is_cv else info.unit)
                rising_is_good = info.higher_is_better and not is_cv
                spread = CV_SPREAD if is_cv else usual_spread([first], figure, float(table.std()))
                scores = [
                    SeedScores(values, spread * depends_on_seed([run.result for run in side]))
                    for values, side in ((before, sides.before), (after, sides.after))
                ]
                trial = sides.trial(check, scores, range(table.shape[1]), rising_is_good)
                yield replace(trial, doubt=trial.doubt or SEQUENCE_DOUBT)


def _undefined(check: GateCheck) -> GateCheck:
    reason = "Not every result has this metric, under one definition. Run both sides again."
    return replace(check, verdict="inconclusive", reason=reason)


def _is_repeat(old: LoadedResult, new: LoadedResult) -> bool:
    """Whether unchanged code would have given these two runs the same weights."""
    a, b = old.result, new.result
    if a.weights and b.weights and a.weights.sha256 == b.weights.sha256:
        return True
    trained_on = {r.training.hardware if r.training else r.environment.hardware for r in (a, b)}
    precisions = {r.training.precision for r in (a, b) if r.training}
    if (
        len(trained_on) > 1
        or len(precisions) > 1
        or old.machine.accelerated != new.machine.accelerated
    ):
        return False
    # Training on an accelerator is not repeatable: the same code there is just another draw.
    drifted = trained_on.pop().device != "cpu" and a.method == b.method
    return a.seed == b.seed and not drifted


def _decided(findings: Sequence[GateCheck | PendingCheck], alpha: float) -> list[GateCheck]:
    """Quality, stability and speed are corrected apart, and share `alpha` equally."""
    trials = {i: found for i, found in enumerate(findings) if isinstance(found, PendingCheck)}
    families = grouped(trials, lambda index: trials[index].check.kind)
    adjusted = {
        index: min(1.0, float(p) * len(families))
        for family in families
        for index, p in zip(family, holm([trials[i].check.p or 0 for i in family]), strict=True)
    }
    return [
        _verdict(finding, adjusted[index], alpha) if isinstance(finding, PendingCheck) else finding
        for index, finding in enumerate(findings)
    ]


def _verdict(trial: PendingCheck, p: float, alpha: float) -> GateCheck:
    check, threshold = replace(trial.check, p=p, verdict="ok"), trial.check.threshold or 0
    if trial.loss <= threshold:
        return check
    if p < alpha:
        return replace(check, verdict="regression")
    if trial.doubt:
        return replace(check, verdict="inconclusive", reason=trial.doubt)
    if trial.loss > GLARING * threshold > 0:
        reason = "A large loss, but the data are too few or too noisy to confirm it."
        return replace(check, verdict="inconclusive", reason=reason)
    return replace(check, reason="Over the threshold, but not significant.")
