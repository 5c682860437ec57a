"""The regression gate: is a candidate worse than its baseline? docs/gate.md gives the rules."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from scatterbench.errors import IncomparableError, InputError, unknown
from scatterbench.protocol.result import MetricInfo, Result
from scatterbench.report.board import Row, Run
from scatterbench.report.collect import Sources, collect, grouped, object_labels, rows_by_protocol
from scatterbench.report.comparison import Check, Comparison, Trial, Verdict
from scatterbench.report.gate_speed import Timer
from scatterbench.report.ranking import seed_scores
from scatterbench.report.significance import Scores, holm, paired_tests

MAX_DROP_DB, MAX_DROP_OTHERWISE = 0.1, 0.01
# A drop of this many thresholds never passes, however little the data can say about it.
GLARING = 10
LEAST_ROUNDS = 4


def compare(
    baseline: Sources,
    candidate: Sources,
    *,
    max_drop: Mapping[str, float] | None = None,
    max_slowdown: float = 10.0,
    alpha: float = 0.05,
    in_turns: bool = False,
    trust_timings: bool = False,
    rounds: int = 12,
) -> Comparison:
    """Check every run of `baseline` against `candidate`; each is files, folders or `Result`s.

    `max_drop` is the fall allowed in each metric's mean: by default 0.1 for a metric in dB, and
    0.01 for others. `max_slowdown` is the rise allowed in latency, in percent. Speed is gated only
    if it is measured now, `in_turns`, or if the stored timings are trusted. `alpha` bounds the
    chance of a false alarm from all the checks together.
    """
    max_drop = max_drop or {}
    if in_turns and trust_timings:
        raise InputError("Choose between timing in turns and trusting the stored timings.")
    if not (0 < alpha < 1 and all(0 <= x < math.inf for x in (*max_drop.values(), max_slowdown))):
        raise InputError("Thresholds must be 0 or more, and alpha must lie between 0 and 1.")
    if rounds < LEAST_ROUNDS:
        raise InputError(f"Timing needs at least {LEAST_ROUNDS} rounds.")
    olds, news = _rows(baseline, "baseline"), _rows(candidate, "candidate")
    _check_metrics(max_drop, olds)
    timer = Timer(max_slowdown, in_turns, trust_timings, rounds)
    findings: list[Check | Trial] = []
    for old in olds:
        new, obstacle = _counterpart(old, news)
        findings += obstacle
        if new:
            findings += [*_quality(old, new, max_drop), *timer.findings(old, new)]
    return Comparison(_decided(findings, alpha), gates_speed=in_turns or trust_timings)


def _rows(sources: Sources, side: str) -> list[Row]:
    rows = [row for group in rows_by_protocol(collect(sources)) for row in group]
    if not rows:
        raise IncomparableError(f"The {side} holds no results, so there is nothing to compare.")
    return sorted(rows, key=lambda row: (row.protocol.suite, row.name))


def _check_metrics(max_drop: Mapping[str, float], rows: Sequence[Row]) -> None:
    results = (run.result for row in rows for run in row.finished)
    held = {metric for result in results for s in result.sets.values() for metric in s.scores}
    for metric in max_drop.keys() - held:
        raise unknown("metric", metric, held)


def _counterpart(old: Row, candidates: Sequence[Row]) -> tuple[Row | None, list[Check]]:
    """The candidate's row for a baseline row, and what stands in the way of a fair comparison."""

    def obstacle(verdict: Verdict, reason: str) -> Check:
        return Check.of(old, "run", "run", verdict, reason)

    if not old.finished:
        return None, [obstacle("skipped", "It failed in the baseline.")]
    label, suite = old.method.label, old.protocol.suite
    namesakes = [r for r in candidates if (r.method.label, r.protocol.suite) == (label, suite)]
    if not namesakes:
        return None, [obstacle("regression", "The candidate lacks this run.")]
    matches = [row for row in namesakes if row.protocol == old.protocol]
    # A run that fails before it has its data, or read its code, belongs to no protocol or row.
    alike = [r for r in namesakes if not r.finished and r.protocol.preset == old.protocol.preset]
    machine = old.finished[0].machine
    new = max(
        matches + alike,
        key=lambda row: (any(run.machine == machine for run in row.runs), row.created),
        default=None,
    )
    if new is None:
        changed = ", ".join(
            key for key, v in old.protocol if getattr(namesakes[0].protocol, key) != v
        )
        return None, [obstacle("inconclusive", f"The protocols differ, in: {changed}.")]
    obstacles = [obstacle("regression", f"Seed {r.seed} failed: {r.error}") for r in new.failed]
    tried = {run.result.seed for run in new.runs}
    if tried < set(old.seeds):
        lacking = ", ".join(str(seed) for seed in old.seeds if seed not in tried)
        obstacles.append(obstacle("regression", f"The candidate lacks seed {lacking}."))
    obstacles += [
        obstacle("inconclusive", f"{run.path or 'A result'} is inconsistent: {run.problems[0]}.")
        for run in (*old.finished, *new.finished)
        if run.problems
    ]
    return new if new.finished else None, obstacles


def _quality(old: Row, new: Row, max_drop: Mapping[str, float]) -> Iterator[Check | Trial]:
    before, after = old.finished, [run for run in new.finished if run.result.seed in old.seeds]
    repeated = len(before) == len(after) and all(map(_is_repeat, before, after))
    after = after if repeated else new.finished
    # Training afresh moves a score by an amount that one seed a side cannot show.
    unknowable = not repeated and len(before) + len(after) == 2 and new.is_trained
    doubt = "The seed or the machine changed, which may explain it. Compare three seeds."
    for name in old.protocol.sets:
        objects = object_labels([*before, *after], name)
        for metric in before[0].result.sets[name].scores:
            check = Check.of(old, "quality", f"{metric} on {name}", "ok")
            infos = {_scored_with(run.result, name, metric) for run in (*before, *after)}
            if len(infos) > 1 or (info := infos.pop()) is None:
                reason = "Not every result has this metric in the same version."
                yield replace(check, verdict="inconclusive", reason=reason)
                continue
            sides = [seed_scores(runs, name, metric) for runs in (before, after)]
            scores = [Scores(s.mean(axis=0, keepdims=True) if repeated else s) for s in sides]
            difference, p = (float(m[0, 1]) for m in paired_tests(scores, objects, pool_seeds=True))
            loss = difference if info.higher_is_better else -difference
            measured = replace(
                check,
                baseline=float(sides[0].mean()),
                candidate=float(sides[1].mean()),
                change=-difference,
                threshold=max_drop.get(
                    metric, MAX_DROP_DB if info.unit == "dB" else MAX_DROP_OTHERWISE
                ),
                unit=info.unit,
                p=p / 2 if loss > 0 else 1 - p / 2,
            )
            yield Trial(measured, loss, doubt if unknowable else "")


def _scored_with(result: Result, set_name: str, metric: str) -> MetricInfo | None:
    return result.metrics[metric] if metric in result.sets[set_name].scores else None


def _is_repeat(old: Run, new: Run) -> bool:
    """Whether unchanged code would have given these two runs the same weights."""
    a, b = old.result, new.result
    if a.weights and b.weights and a.weights.sha256 == b.weights.sha256:
        return True
    trained_on = {r.training.hardware if r.training else r.environment.hardware for r in (a, b)}
    if len(trained_on) > 1 or old.machine.accelerated != new.machine.accelerated:
        return False
    # Training on an accelerator is not repeatable: the same code there is just another draw.
    drifted = trained_on.pop().device != "cpu" and a.method == b.method
    return a.seed == b.seed and not drifted


def _decided(findings: Sequence[Check | Trial], alpha: float) -> list[Check]:
    """Quality and speed are corrected apart, and share `alpha` equally."""
    trials = [(i, finding) for i, finding in enumerate(findings) if isinstance(finding, Trial)]
    families = grouped(trials, lambda pair: pair[1].check.kind)
    adjusted = {
        index: min(1.0, float(p) * len(families))
        for family in families
        for (index, _), p in zip(family, holm([t.check.p or 0 for _, t in family]), strict=True)
    }
    return [
        _verdict(finding, adjusted[index], alpha) if isinstance(finding, Trial) else finding
        for index, finding in enumerate(findings)
    ]


def _verdict(trial: Trial, p: float, alpha: float) -> Check:
    check, threshold = replace(trial.check, p=p, verdict="ok"), trial.check.threshold or 0
    if trial.loss > threshold and p < alpha:
        verdict: Verdict = "inconclusive" if trial.doubt else "regression"
        return replace(check, verdict=verdict, reason=trial.doubt)
    if trial.loss > GLARING * threshold > 0:
        reason = "A large loss, but the data are too few or too noisy to confirm it."
        return replace(check, verdict="inconclusive", reason=reason)
    over = trial.loss > threshold
    return replace(check, reason="Over the threshold, but not significant." if over else "")
