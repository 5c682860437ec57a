"""The training stage: from a job to weights, stored with the code that made them."""

import shutil
from dataclasses import asdict
from pathlib import Path

from scatterbench.cache import Entry, Facts
from scatterbench.files import disguised
from scatterbench.protocol.result import TrainingRecord
from scatterbench.runs.keys import weights_slot
from scatterbench.runs.workbench import Workbench, peak_memory_mb
from scatterbench.training.checkpoint import save_tensors
from scatterbench.training.loop import Training
from scatterbench.training.method import BaseMethod
from scatterbench.training.samples import Clips, Samples

WEIGHTS_FILE, CODE_FOLDER = "weights.safetensors", "code"


def train(bench: Workbench) -> Entry:
    def build(folder: Path) -> Facts:
        bench.monitor.progress("training", 0, 0)
        source = bench.job.method.source
        _copy(dict(source.files), folder / CODE_FOLDER)
        method, record = bench.acceleration.trying_formats(lambda: _fit(bench, folder))
        save_tensors(folder / WEIGHTS_FILE, method.state_dict(), asdict(method.geometry))
        read = (name for name in bench.watcher.files() if not name.startswith(".."))
        beside = [name for name in read if (source.root / name).is_file()]
        _copy({name: source.root / name for name in beside}, folder / CODE_FOLDER)
        target = bench.job.method.spec.target.removeprefix(f"{source.root}/")
        texts = [value for value in bench.job.method.options.values() if isinstance(value, str)]
        paths = {disguised(text): text for text in texts}
        return {"training": record.model_dump(), "target": target, "paths": paths}

    return bench.obtain(weights_slot(bench.job), build)


def _fit(bench: Workbench, checkpoints: Path) -> tuple[BaseMethod, TrainingRecord]:
    method = bench.new_method()
    samples = {
        name: (Clips if name.endswith("_clips") else Samples)(split.pairs(), bench.device)
        for name, split in bench.job.training_data.items()
    }
    seed, acceleration = bench.job.seed, bench.acceleration
    training = Training(method, samples, seed, acceleration, checkpoints, bench.monitor)
    method.fit(training)
    return method, TrainingRecord(
        **asdict(training.history()),
        parameters=sum(parameter.numel() for parameter in method.parameters()),
        peak_memory_mb=peak_memory_mb(bench.device),
        precision=acceleration.precision,
        hardware=bench.job.device.hardware,
    )


def _copy(files: dict[str, Path], folder: Path) -> None:
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
