"""One job's way through the stages. Each is taken from the cache, or handed to a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scatterbench.cache import CacheEntry, read_entry
from scatterbench.errors import MethodError, NotApplicable, ScatterbenchError, describe
from scatterbench.files import digest
from scatterbench.progress import Monitor
from scatterbench.runs.job import Fitted, Job, Mismatch
from scatterbench.runs.stages import keys
from scatterbench.runs.stages.behaviour import Behaviours, SeedRecord
from scatterbench.runs.stages.threads import as_trained, begun_with, on_threads

# Another seed is checked, to join its row, only if that takes no longer than this.
WITNESS_SECONDS = 30.0
NOT_REPEATED = "It does not repeat its cached training, which is not used."

# Runs the function of `tasks` that has this name, on the job and the further arguments.
Call = Callable[..., Any]


@dataclass
class Pipeline:
    """`fits` holds what this command has trained or checked, or how that failed.

    `threads` gives those of a training that is about to begin. Every other stage has them all.
    """

    job: Job
    monitor: Monitor
    call: Call
    fits: dict[object, Fitted | ScatterbenchError] = field(default_factory=dict)
    threads: Callable[[], int] | None = None
    _ahead: keys.Checked | None = None

    def train_ahead(self) -> None:
        """The part of `report` that can run beside other work."""
        if self.job.method.spec.self_contained:
            self._fitted()
        else:
            # A seed's check decides on the row of the seeds that start after it.
            self._ahead = self._checked()

    def report(self, timed: bool = True) -> CacheEntry:
        job, checked = self.job, self._ahead or self._checked()
        # Scoring and timing have a process each, so that neither can leave a trace in the other.
        sets = job.suite.sets.items()
        images = {name: keys.reconstructions_slot(job, checked, s).find() for name, s in sets}
        reconstructions = {name: entry for name, entry in images.items() if entry}
        if len(reconstructions) < len(images):
            reconstructions = self.call("reconstruct", job, checked)
        timing_slot = keys.timing_slot(job, checked)
        if job.settings.retime:
            timing_slot.discard(job.settings.started)
        timing = (timing_slot.find() or self.call("time", job, checked)) if timed else None
        outputs = keys.Outputs(checked, reconstructions, timing)
        trusted = all(metric.spec.self_contained for metric in job.suite.metrics)
        report = keys.report_slot(job, outputs, job.suite.metrics).find() if trusted else None
        return report or self.call("report", job, outputs)

    def _checked(self) -> keys.Checked:
        job = self.job
        if job.method.spec.self_contained:
            fitted = self._fitted()

            def check(folder: Path) -> dict[str, Any]:
                return self.call("check", job, fitted, {})

            keys.check_slot(job, fitted.weights).obtain(check, self.monitor.wait)
            files = dict(job.method.inputs)
            return keys.Checked(fitted.weights, behaviour=digest(files) if files else "")
        behaviours = Behaviours(job, keys.behaviour_slot(job), self.monitor.wait)
        # Before training, since a method reads its settings when it starts.
        if (witness := behaviours.witness) and (holds := self._still_holds(witness)) is not None:
            behaviours.learn(witness, holds)
        fitted, own = self._fitted(), behaviours.own
        samples = own.samples if own and own.holds_for(fitted, {}) else {}
        splits = (job.suite.training["val"], *job.suite.sets.values())
        if not (
            job.settings.reuse and all(split.metadata["digest"] in samples for split in splits)
        ):
            samples = self.call("check", job, fitted, samples)
        return behaviours.settle(fitted, samples)

    def _fitted(self) -> Fitted:
        """Suites and options that share weights share one `fit`, and so does its failure."""
        trainings = keys.trainings(self.job)
        if trainings.stem not in self.fits:
            finished = trainings.finished() if self.job.trusts_cache else []
            try:
                self.fits[trainings.stem] = Fitted.of(finished[0]) if finished else self._train()
            except ScatterbenchError as error:
                self.fits[trainings.stem] = error
        if isinstance(fitted := self.fits[trainings.stem], ScatterbenchError):
            raise fitted
        return fitted

    def _train(self) -> Fitted:
        job, skip = self.job, keys.skip_slot(self.job)
        if job.trusts_cache and not job.settings.force and (known := skip.find()):
            raise NotApplicable(known.metadata["reason"])
        excluded: frozenset[Path] = frozenset()
        if self.threads:
            job = on_threads(job, begun_with(job) or self.threads())
        try:
            # Weights from other threads are checked on those, which must not pass to new weights.
            for weights in keys.trainings(job).finished():
                if (former := as_trained(job, weights)).device != job.device:
                    if isinstance(outcome := self.call("train", former, (), weights), Fitted):
                        return outcome
                    self.monitor.note(NOT_REPEATED)
            while isinstance(outcome := self.call("train", job, excluded), Mismatch):
                if not excluded:
                    self.monitor.note(NOT_REPEATED)
                excluded |= outcome.checkpoints
        except NotApplicable as error:
            reason = {"reason": describe(error)}
            skip.obtain(lambda folder: reason, self.monitor.wait)
            raise
        return outcome

    def _still_holds(self, witness: SeedRecord) -> bool | None:
        """Whether the method still does for another seed what it did. None if nobody can tell."""
        if self.job.settings.reuse:
            return True
        job = replace(self.job, seed=witness.seed)
        weights = read_entry(job.settings.cache / "weights" / witness.weights_key)
        if weights is None or weights.metadata["seconds_outside_loops"] > WITNESS_SECONDS:
            return None
        try:
            outcome = self.call("train", as_trained(job, weights), (), weights)
            if isinstance(outcome, Mismatch):
                # A `fit` that never repeats itself shows nothing by failing to.
                again = self.call("train", as_trained(job, weights), (), weights)
                return False if again == outcome else None
            return witness.holds_for(outcome, self.call("check", job, outcome, witness.samples))
        except MethodError:
            return False
        except ScatterbenchError:
            return None
