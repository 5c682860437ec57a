"""Two stages that run the trained method: reconstructing every set, and timing it."""

import os
import platform
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np

from scatterbench.cache import CacheEntry, Metadata, locked
from scatterbench.data.library import StoredSplit
from scatterbench.files import digest, write_text
from scatterbench.prediction.predictor import Predictor, worth_compiling
from scatterbench.prediction.stopwatch import measure
from scatterbench.progress import Pacer
from scatterbench.protocol.timing import SECONDS
from scatterbench.runs.reconstructions import FRAMES_FILE
from scatterbench.runs.stages import keys
from scatterbench.runs.stages.check import require_unchanged
from scatterbench.runs.stages.context import StageContext
from scatterbench.training.samples import examples_of


def reconstruct(context: StageContext, checked: keys.Checked) -> dict[str, CacheEntry]:
    predictor = cache(partial(_predictor, context, checked, context.job.suite.sets.values()))
    return {
        name: context.obtain(
            keys.reconstructions_slot(context.job, checked, split),
            partial(_reconstruct, context, checked, predictor, name),
        )
        for name, split in context.job.suite.sets.items()
    }


def time_alone(context: StageContext, checked: keys.Checked) -> CacheEntry:
    job = context.job

    def build(folder: Path) -> Metadata:
        device = digest([platform.node(), job.device.name])
        with locked(job.settings.cache / "timings" / device, context.monitor.wait):
            context.monitor.progress("timing", 0, 0)
            predictor = _predictor(context, checked, costed=True)
            groups = (
                (pairs, group)
                for pairs in (split.pairs() for split in keys.timed_sequences(job, checked))
                for group in predictor.groups(len(pairs), pairs.sequences())
            )
            rotated = (job.suite.training["val"].pairs(), ())
            pairs, group = max(groups, key=lambda found: max(map(len, found[1])), default=rotated)
            measured = measure(predictor, pairs.speckle, SECONDS[job.settings.preset], group)
        require_unchanged(context, checked, job.suite.training["val"])
        return {"timing": measured.model_dump(mode="json")}

    return context.obtain(keys.timing_slot(job, checked), build)


def _predictor(
    context: StageContext,
    checked: keys.Checked,
    sets: Iterable[StoredSplit] = (),
    costed: bool = False,
) -> Predictor:
    """It proves itself on validation frames, but the `sets` to reconstruct may be dimmer."""
    job, acceleration = context.job, context.acceleration
    val = job.suite.training["val"].pairs()
    examples, targets = examples_of(val.speckle), examples_of(val.target)
    compiled = worth_compiling(job.settings.preset, acceleration)
    method = context.load_method(checked.weights)
    for split in sets if method.networks() and acceleration.half else ():
        acceleration.keep_detail_of(examples_of(split.pairs().speckle))
    return Predictor(method, examples, acceleration, job.seed, compiled, costed, targets)


def _reconstruct(
    context: StageContext,
    checked: keys.Checked,
    load: Callable[[], Predictor],
    name: str,
    folder: Path,
) -> Metadata:
    split = context.job.suite.sets[name]
    predictor, pairs = load(), split.pairs()
    groups = predictor.groups(len(pairs), pairs.sequences())
    frame_bytes = 4 * pairs.target[0].size
    path, marker = folder / FRAMES_FILE, folder / ".done"
    path.touch()
    with path.open("r+b") as file:
        first = _groups_done(marker)
        if first and path.stat().st_size < groups[first - 1][-1].stop * frame_bytes:
            first = 0
        pace = Pacer(context.monitor, f"reconstructing {name}", len(groups))
        for done in range(first, len(groups)):
            for numbers, images in predictor.reconstruct(pairs.speckle, groups[done]):
                for number, image in zip(numbers, images, strict=True):
                    file.seek(int(number) * frame_bytes)
                    file.write(np.ascontiguousarray(image, "<f4").data)
            if pace.is_save_due(done + 1) or done + 1 == len(groups):
                with pace.saving():
                    require_unchanged(context, checked, split)
                    file.flush()
                    os.fsync(file.fileno())
                    write_text(marker, str(done + 1))
    return {"shape": list(pairs.target.shape)}


def _groups_done(marker: Path) -> int:
    try:
        return int(marker.read_text())
    except (OSError, ValueError):
        return 0
