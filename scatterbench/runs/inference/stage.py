"""Two stages that run the trained method: reconstructing every set, and timing it."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from scatterbench.cache import Entry, Facts, locked
from scatterbench.files import digest, write_text
from scatterbench.protocol.timing import SECONDS
from scatterbench.runs import keys
from scatterbench.runs.checking import require_unchanged
from scatterbench.runs.inference.predictor import Predictor, worth_compiling
from scatterbench.runs.inference.stopwatch import measure
from scatterbench.runs.workbench import Workbench
from scatterbench.training.pacing import Pacer
from scatterbench.training.samples import to_tensor

FRAMES_FILE = "reconstructions.float32"


def reconstruct(bench: Workbench, checked: keys.Checked) -> dict[str, Entry]:
    predictor = cache(partial(_predictor, bench, checked))
    return {
        name: bench.obtain(
            keys.reconstructions_slot(bench.job, checked, split),
            partial(_reconstruct, bench, checked, predictor, name),
        )
        for name, split in bench.job.suite.sets.items()
    }


def time_alone(bench: Workbench, checked: keys.Checked) -> Entry:
    job = bench.job

    def build(folder: Path) -> Facts:
        device = digest([os.uname().nodename, job.device.name])
        with locked(job.settings.cache / "timings" / device, bench.monitor.wait):
            bench.monitor.progress("timing", 0, 0)
            frames = job.suite.training["val"].pairs().speckle
            predictor = _predictor(bench, checked, costed=True)
            measured = measure(predictor, frames, SECONDS[job.settings.preset])
        require_unchanged(bench, checked, job.suite.training["val"])
        return {"timing": measured.model_dump(mode="json")}

    return bench.obtain(keys.timing_slot(job, checked), build)


def _predictor(bench: Workbench, checked: keys.Checked, costed: bool = False) -> Predictor:
    job, acceleration = bench.job, bench.acceleration
    example = to_tensor(job.suite.training["val"].pairs().speckle[:1])
    compiled = worth_compiling(job.settings.preset, acceleration)
    method = bench.load_method(checked.weights)
    return Predictor(method, example, acceleration, job.seed, compiled, costed)


def _reconstruct(
    bench: Workbench, checked: keys.Checked, load: Callable[[], Predictor], name: str, folder: Path
) -> Facts:
    split = bench.job.suite.sets[name]
    predictor, pairs = load(), split.pairs()
    groups = predictor.groups(len(pairs), pairs.sequences())
    frame_bytes = 4 * pairs.target[0].size
    path, marker = folder / FRAMES_FILE, folder / ".done"
    path.touch()
    with path.open("r+b") as file:
        first = _groups_done(marker)
        if first and path.stat().st_size < groups[first - 1][-1].stop * frame_bytes:
            first = 0
        pace = Pacer(bench.monitor, f"reconstructing {name}", len(groups))
        for done in range(first, len(groups)):
            for numbers, images in predictor.reconstruct(pairs.speckle, groups[done]):
                for number, image in zip(numbers, images, strict=True):
                    file.seek(int(number) * frame_bytes)
                    file.write(np.ascontiguousarray(image, "<f4").data)
            if pace.is_save_due(done + 1) or done + 1 == len(groups):
                with pace.saving():
                    require_unchanged(bench, checked, split)
                    file.flush()
                    os.fsync(file.fileno())
                    write_text(marker, str(done + 1))
    return {"shape": list(pairs.target.shape)}


def open_reconstructions(entry: Entry) -> np.ndarray:
    return np.asarray(np.memmap(entry.path / FRAMES_FILE, "<f4", "r", shape=entry.facts["shape"]))


def _groups_done(marker: Path) -> int:
    try:
        return int(marker.read_text())
    except (OSError, ValueError):
        return 0
