"""The prediction stage: from weights to reconstructions of every set, and a timing."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from scatterbench.cache import Entry, Facts, locked
from scatterbench.data.library import StoredSplit
from scatterbench.files import digest, write_text
from scatterbench.protocol.timing import SECONDS
from scatterbench.runs import keys
from scatterbench.runs.fitting import WEIGHTS_FILE
from scatterbench.runs.inference.predictor import Predictor, worth_compiling
from scatterbench.runs.inference.stopwatch import measure
from scatterbench.runs.workbench import Workbench
from scatterbench.training.checkpoint import load_tensors
from scatterbench.training.pacing import Monitor, Pacer
from scatterbench.training.samples import to_tensor

FRAMES_FILE = "reconstructions.float32"


def predict(bench: Workbench, weights: Entry) -> keys.Outputs:
    job = bench.job
    frames = job.suite.training["val"].pairs().speckle

    @cache
    def predictor() -> Predictor:
        method = bench.new_method()
        method.load_state_dict(load_tensors(weights.path / WEIGHTS_FILE)[0])
        compiled = worth_compiling(job.settings.preset, bench.acceleration)
        example = to_tensor(frames[:1])
        return Predictor(method, example, bench.acceleration, job.seed, compiled, costed=True)

    def time_alone(folder: Path) -> Facts:
        device = digest([os.uname().nodename, job.device.name])
        with locked(job.settings.cache / "timings" / device, bench.monitor.wait):
            bench.monitor.progress("timing", 0, 0)
            measured = measure(predictor(), frames, SECONDS[job.settings.preset])
        return {"timing": measured.model_dump(mode="json")}

    # First, so that the peak memory is that of inference and not of the test data.
    timing = bench.obtain(keys.timing_slot(job, weights), time_alone)
    reconstructions = {
        name: bench.obtain(
            keys.reconstructions_slot(job, weights, split),
            partial(_reconstruct, predictor, name, split, bench.monitor),
        )
        for name, split in job.suite.sets.items()
    }
    return keys.Outputs(weights, reconstructions, timing)


def _reconstruct(
    load: Callable[[], Predictor], name: str, split: StoredSplit, monitor: Monitor, folder: Path
) -> Facts:
    predictor, pairs = load(), split.pairs()
    groups = predictor.groups(len(pairs), pairs.sequences())
    frame_bytes = 4 * pairs.target[0].size
    path, marker = folder / FRAMES_FILE, folder / ".done"
    path.touch()
    with path.open("r+b") as file:

        def save(done: int) -> None:
            file.flush()
            os.fsync(file.fileno())
            write_text(marker, str(done))

        first = _groups_done(marker)
        if first and path.stat().st_size < groups[first - 1][-1].stop * frame_bytes:
            first = 0
        pace = Pacer(monitor, f"reconstructing {name}", len(groups), save)
        for done in range(first, len(groups)):
            for numbers, images in predictor.reconstruct(pairs.speckle, groups[done]):
                for number, image in zip(numbers, images, strict=True):
                    file.seek(int(number) * frame_bytes)
                    file.write(np.ascontiguousarray(image, "<f4").data)
            pace(done + 1)
    return {"shape": list(pairs.target.shape)}


def open_reconstructions(entry: Entry) -> np.ndarray:
    return np.asarray(np.memmap(entry.path / FRAMES_FILE, "<f4", "r", shape=entry.facts["shape"]))


def _groups_done(marker: Path) -> int:
    try:
        return int(marker.read_text())
    except (OSError, ValueError):
        return 0
