"""Which of the candidate's rows the gate sets against a row of the baseline."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from scatterbench.gate.comparison import GateCheck, Verdict
from scatterbench.ranking.board import Row


def counterpart(
    old: Row, olds: Sequence[Row], news: Sequence[Row]
) -> tuple[Row | None, list[GateCheck]]:
    """The candidate's row for `old`, and what stands in the way of a fair comparison."""
    if not old.finished:
        return None, [_obstacle(old, "skipped", "It failed in the baseline.")]
    baselines = _namesakes(old, olds)
    peers = [row for row in baselines if row.finished and row.protocol == old.protocol]
    if _newest(row for row in peers if _setup(row) == _setup(old)) is not old:
        return None, [_obstacle(old, "skipped", "The baseline has a newer row for it.")]
    namesakes = _namesakes(old, news)
    if not namesakes:
        return None, [_obstacle(old, "regression", "The candidate lacks this run.")]
    matches = [row for row in namesakes if _could_repeat(row, old)]
    latest = _newest(namesakes)
    counted = (row for row in baselines if row.finished or not latest.finished)
    if not matches or not any(_could_repeat(latest, row) for row in counted):
        changed = ", ".join(k for k, v in old.protocol if getattr(latest.protocol, k) != v)
        reason = f"The candidate's newest run has another protocol. It differs in: {changed}."
        return None, [_obstacle(old, "inconclusive", reason)]
    new = _newest(matches)
    # An older row of this device stands only if another baseline row is set against the newest.
    if _setup(new) in map(_setup, peers):
        new = _newest([row for row in matches if _setup(row) == _setup(old)] or [new])
    obstacles = list(_obstacles(old, new, matches))
    for before, after in product(old.finished, new.finished):
        if before.path and after.path and before.path.samefile(after.path):
            reason = (
                f"Both sides are the very same file, {after.path}. Keep a copy as the baseline."
            )
            return None, [*obstacles, _obstacle(old, "inconclusive", reason)]
    return new if new.finished else None, obstacles


def _obstacles(old: Row, new: Row, matches: Sequence[Row]) -> Iterator[GateCheck]:
    tried = {run.result.seed for run in new.runs}
    untried = set(old.seeds) - tried
    # A run that fails early cannot tell which row it belongs to.
    strays = [r for row in matches if not row.finished for r in row.failed if r.seed in untried]
    for result in (*new.failed, *strays):
        yield _obstacle(old, "regression", f"Seed {result.seed} failed: {result.error}")
    if tried < set(old.seeds) and (untried := untried - {result.seed for result in strays}):
        lacking = ", ".join(map(str, sorted(untried)))
        if untried <= {seed for row in matches for seed in row.seeds}:
            reason = f"Seed {lacking} is only in an older row. Run the seeds in one command."
            yield _obstacle(old, "inconclusive", reason)
        else:
            yield _obstacle(old, "regression", f"The candidate lacks seed {lacking}.")
    for run in (*old.finished, *new.finished):
        if run.problems:
            reason = f"{run.path or 'A result'} is inconsistent: {run.problems[0]}."
            yield _obstacle(old, "inconclusive", reason)


def _obstacle(old: Row, verdict: Verdict, reason: str) -> GateCheck:
    return GateCheck.of(old, "run", "run", verdict, reason)


def _namesakes(row: Row, rows: Iterable[Row]) -> list[Row]:
    label, suite = row.method.label, row.protocol.title
    return [r for r in rows if (r.method.label, r.protocol.title) == (label, suite)]


def _could_repeat(new: Row, old: Row) -> bool:
    """A run that fails before it has its data has no protocol to compare."""
    failed_alike = not new.finished and new.protocol.preset == old.protocol.preset
    return failed_alike or new.protocol == old.protocol


def _setup(row: Row) -> tuple[str, bool]:
    return row.newest.machine.hardware.device, row.newest.machine.accelerated


def _newest(rows: Iterable[Row]) -> Row:
    return max(rows, key=lambda row: (row.created, bool(row.failed)))
