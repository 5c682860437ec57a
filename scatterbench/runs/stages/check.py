"""The checking stage: is the trained method sound, and does it still give what it gave before?"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from scatterbench.data.library import StoredSplit
from scatterbench.errors import MethodError
from scatterbench.plugin.options import Value
from scatterbench.prediction.soundness import Probe, made_up_probe
from scatterbench.runs.job import Fitted
from scatterbench.runs.stages.context import StageContext
from scatterbench.runs.stages.keys import MADE_UP, Checked
from scatterbench.training.replay.sketches import Sketch, difference, rounding


def check(context: StageContext, fitted: Fitted, known: Mapping[str, object]) -> dict[str, object]:
    """Returns, by each split's digest, a sample of the output for a method that needs watching.

    A sample in `known` is returned as it is, if the new one differs from it by rounding alone.
    """
    job = context.job
    context.monitor.progress("checking", 0, 0)
    val = job.suite.training["val"].pairs()

    def probe(options: Mapping[str, Value] | None = None) -> Probe:
        return Probe(
            context.load_method(fitted.weights, options), val.speckle, context.device, job.seed
        )

    fresh, same_options = probe(), fitted.options == job.method.options
    # The controls are what they are: the speckle need not lie in [0, 1].
    targets = val if job.method.spec.role == "method" else None
    problem = fresh.problem(fitted.output if same_options else None, targets)
    if not (problem or same_options) and fitted.output and not job.settings.reuse:
        problem = probe(fitted.options).differs_from(fitted.output)
    if problem:
        raise MethodError(problem)
    if job.method.spec.self_contained:
        return {}
    splits = {
        s.metadata["digest"]: s for s in (job.suite.training["val"], *job.suite.sets.values())
    }
    samples = {digest: fresh.sample(split.pairs()) for digest, split in splits.items()}
    with suppress(Exception):  # A method need not work on frames that are not speckle.
        samples[MADE_UP] = made_up_probe(fresh.predictor.method, context.device, job.seed).output
    return {
        name: _settled(sample, context.cpu, known.get(name)) for name, sample in samples.items()
    }


def require_unchanged(context: StageContext, checked: Checked, split: StoredSplit) -> None:
    """For the later stages, whose work is cached under what the check saw."""
    if known := checked.samples.get(split.metadata["digest"]):
        method, pairs = context.load_method(checked.weights), split.pairs()
        sample = Probe(method, pairs.speckle, context.device, context.job.seed).sample(pairs)
        if _settled(sample, context.cpu, known) is not known:
            raise MethodError(
                "Something that it reads has changed since it was checked. "
                f"Run it again{', without --reuse' * context.job.settings.reuse}."
            )


def _settled(sample: Sketch, cpu: str | None, known: Any) -> Any:
    alike = known and difference(sample, known["sketch"]) <= rounding(cpu, known["cpu"])
    return known if alike else {"cpu": cpu, "sketch": sample}
