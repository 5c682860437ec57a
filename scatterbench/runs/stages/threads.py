"""The threads of a training on a CPU. They change its rounding, so it keeps those it began with."""

import json
from contextlib import suppress
from dataclasses import replace

from scatterbench.cache import CacheEntry
from scatterbench.runs.job import Job
from scatterbench.runs.stages import keys


def on_threads(job: Job, threads: int) -> Job:
    """The job as its training sees it: on so many threads, as far as this machine has them."""
    hardware = job.environment.hardware
    if hardware.device != "cpu":
        return job
    changed = hardware.model_copy(update={"threads": min(threads, hardware.threads)})
    return replace(job, device=replace(job.device, hardware=changed))


def as_trained(job: Job, weights: CacheEntry) -> Job:
    """For repeating a few steps of a finished training."""
    return on_threads(job, weights.metadata["training"]["hardware"]["threads"])


def begun_with(job: Job) -> int | None:
    """The threads of its unfinished training, if there is one."""
    import safetensors

    for checkpoint in sorted(keys.trainings(job).in_progress.glob("loop*")):
        # The training itself deals with a damaged one.
        with (
            suppress(safetensors.SafetensorError, OSError, KeyError, ValueError),
            safetensors.safe_open(checkpoint, "numpy") as file,
        ):
            return int(json.loads((file.metadata() or {})["scatterbench"])["threads"])
    return None
