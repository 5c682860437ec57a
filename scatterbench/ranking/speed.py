"""Ranks by latency. Each verdict follows from its two rows alone."""

from collections.abc import Sequence
from statistics import median

from scatterbench.protocol.result import Turns
from scatterbench.ranking.board import PAIR_ALPHA, Machine, Rank, Row

# On a virtual machine that looks idle, the same call takes up to 1.8 times as long minutes later.
CLEARLY_FASTER = 2
# Even in turns, two processes that do the same work can differ by some percent.
CLEARLY_FASTER_IN_TURNS = 1.1
# A row's latency, and its turns if it has any.
Pace = tuple[float, Turns | None]


def turns_of(row: Row, machine: Machine) -> Turns | None:
    """None for a stream with rare slow calls, which short turns may miss."""
    latency = row.timings[machine].latency_ms
    if "history" in row.method.uses and latency.sustained > latency.median:
        return None
    # `time` marks the oldest run that still has its weights, so a later run's turns are newer.
    sound = (run for run in reversed(row.runs) if run.machine == machine and not run.problems)
    return next((run.result.turns for run in sound if run.result.turns), None)


def latency_ms(row: Row, machine: Machine) -> float:
    """The figure that puts the rows in order."""
    turns = turns_of(row, machine)
    return median(turns.latency_ms) if turns else row.timings[machine].latency_ms.sustained


def is_busy(row: Row, machine: Machine) -> bool:
    """Whether that figure is from a moment when other work competed, and so is not ranked."""
    return row.timings[machine].busy and not turns_of(row, machine)


def speed_ranks(rows: Sequence[Row], machine: Machine) -> dict[str, Rank]:
    """Of each method that was timed on `machine`, in turns or while it was idle."""
    timed = (row for row in rows if row.method.role == "method" and machine in row.timings)
    rivals = [row for row in timed if not is_busy(row, machine)]
    places = dict(enumerate(sorted(rivals, key=lambda r: (latency_ms(r, machine), r.name)), 1))
    paces = {row.name: (latency_ms(row, machine), turns_of(row, machine)) for row in rivals}

    def verdict(row: Row, other: Row) -> str:
        if _is_faster(paces[row.name], paces[other.name]):
            return "better"
        return "worse" if _is_faster(paces[other.name], paces[row.name]) else "tie"

    return {
        row.name: Rank.of(place, {p: verdict(row, o) for p, o in places.items() if p != place})
        for place, row in places.items()
    }


def _is_faster(pace: Pace, other: Pace) -> bool:
    (our_ms, ours), (their_ms, theirs) = pace, other
    if not (ours and theirs and ours.id == theirs.id):
        return their_ms >= CLEARLY_FASTER * our_ms
    from scatterbench.ranking.significance import slowdown_test

    ratio, p = slowdown_test(list(zip(ours.latency_ms, theirs.latency_ms, strict=False)))
    return ratio >= CLEARLY_FASTER_IN_TURNS and 2 * p < PAIR_ALPHA
