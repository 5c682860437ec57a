"""The gate's checks of speed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median

import numpy as np

from scatterbench.errors import IncomparableError
from scatterbench.gate.comparison import GateCheck, PendingCheck, Verdict
from scatterbench.models.turns import take_turns, timed_path
from scatterbench.protocol.result import Result
from scatterbench.ranking.board import Row
from scatterbench.ranking.significance import slowdown_test

SECOND_LOOK = 3
RARE_FRAMES_DOUBT = "A few frames of the stream are slower. Confirm that with --in-turns."


@dataclass
class SpeedGate:
    """Compares latencies. Suites that share weights share one measurement in turns."""

    threshold: float
    in_turns: bool
    trusts: bool
    rounds: int
    _measured: set[str] = field(default_factory=set)

    def findings(self, old: Row, new: Row) -> Iterator[GateCheck | PendingCheck]:
        if old.method.role != "method":
            return
        check = GateCheck.of(old, "speed", "latency", "skipped")
        before, after = old.finished[0].result, new.newest.result
        if not self.in_turns:
            yield self._stored(check, old, new)
        elif (key := timed_path(before) + timed_path(after)) not in self._measured:
            self._measured.add(key)
            try:
                yield self._in_turns(check, before, after)
            except IncomparableError as error:
                yield replace(check, verdict="inconclusive", reason=str(error))

    def _in_turns(self, check: GateCheck, before: Result, after: Result) -> PendingCheck:
        """A suspect is timed again for longer. Only that counts, so the second look is fair."""
        # A burst's fastest call is the least disturbed, but it would hide a stream's slow frames.
        summary = fmean if _has_stream(before, after) else min

        def trial(rounds: int) -> PendingCheck:
            sides = (map(summary, bursts) for bursts in take_turns([before, after], rounds))
            return self._trial(check, list(zip(*sides, strict=True)))

        first = trial(self.rounds)
        return first if first.loss <= self.threshold / 2 else trial(SECOND_LOOK * self.rounds)

    def _stored(self, check: GateCheck, old: Row, new: Row) -> GateCheck | PendingCheck:
        unusable: Verdict = "inconclusive" if self.trusts else "skipped"
        machine = next((machine for machine in old.timings if machine in new.timings), None)
        if machine is None:
            return replace(check, verdict=unusable, reason="Not timed on the same hardware.")
        before, after = old.timings[machine], new.timings[machine]
        if before.id == after.id:
            return replace(check, reason="Both hold the same measurement.")
        if self.trusts and not (before.busy or after.busy):
            samples = [before.latency_samples_ms, after.latency_samples_ms]
            return self._trusted(check, samples, _has_stream(old, new))
        first, second = before.latency_ms.sustained, after.latency_ms.sustained
        return replace(
            check,
            verdict=unusable,
            reason="Timed on a busy machine." if self.trusts else "Stored timings are not gated.",
            baseline=first,
            candidate=second,
            change=100 * (second / first - 1),
        )

    def _trusted(
        self, check: GateCheck, samples: Sequence[list[float]], stream: bool
    ) -> PendingCheck:
        # Neighbouring samples are not independent, so each block of them counts once.
        blocks, summary = min(self.rounds, *map(len, samples)), fmean if stream else median
        sides = ([summary(b.tolist()) for b in np.array_split(s, blocks)] for s in samples)
        trial = self._trial(check, list(zip(*sides, strict=True)))
        if not stream:
            return trial
        # The test trims away a slow frame that is in few blocks, so the loss is the whole mean's.
        first, second = map(fmean, samples)
        slowdown = 100 * (second / first - 1)
        measured = replace(trial.check, baseline=first, candidate=second, change=slowdown)
        return PendingCheck(measured, slowdown, RARE_FRAMES_DOUBT)

    def _trial(self, check: GateCheck, rounds: Sequence[tuple[float, float]]) -> PendingCheck:
        ratio, p = slowdown_test(rounds)
        first, second = np.median(rounds, axis=0).tolist()
        slowdown = 100 * (ratio - 1)
        measured = replace(
            check, baseline=first, candidate=second, change=slowdown, threshold=self.threshold, p=p
        )
        return PendingCheck(measured, slowdown)


def _has_stream(*sides: Row | Result) -> bool:
    return any("history" in side.method.uses for side in sides)
