"""`--start-from`: the weights that a training begins with, and whether they fit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scatterbench.errors import InputError, ScatterbenchError
from scatterbench.files import disguised, nearby
from scatterbench.machine import find_devices
from scatterbench.progress import Monitor
from scatterbench.protocol.result import Result, StartInfo
from scatterbench.protocol.result_file import load_result
from scatterbench.protocol.weights_file import read_weights_file
from scatterbench.runs.job import WEIGHTS_FILE, ChosenMethod, Request, Start, cached_weights
from scatterbench.runs.plan.methods import may_loop
from scatterbench.runs.publishing import Run
from scatterbench.workers.processes import in_worker


def find_start(model: str | Path | Result | Run) -> Start:
    if isinstance(model, Run):
        if model.path is None:
            raise InputError(f"The run of {model.method} has no weights.")
        model = model.path
    if isinstance(model, Result):
        return _of_result(model, "RESULT")
    path = Path(model).expanduser()
    shown = disguised(nearby(path).as_posix())
    if path.suffix.lower() == ".json":
        return _of_result(load_result(path), shown)
    if path.suffix.lower() != ".safetensors":
        raise InputError(f"--start-from takes a result or a .safetensors file, and not {path}.")
    sha256 = read_weights_file(path).sha256
    return Start(path.absolute(), shown, StartInfo(name=path.stem, sha256=sha256))


def _of_result(result: Result, shown: str) -> Start:
    entry, protocol = cached_weights(result), result.protocol
    name, sha256 = protocol.training[0].dataset, entry.hashes[WEIGHTS_FILE]
    origin = f"{result.method.label}, {protocol.preset}, seed {result.seed}"
    return Start(entry.path / WEIGHTS_FILE, shown, StartInfo(name=name, sha256=sha256, run=origin))


def starting_from(start: Start, choice: ChosenMethod) -> ChosenMethod:
    """Nobody can tell which objects the weights have seen, so the row is always marked."""
    if choice.spec.role != "method":
        return choice
    if not may_loop(choice.spec):
        raise InputError(f"{choice.label} is not trained in steps, so it cannot be fine-tuned.")
    spec = replace(choice.spec, uses=tuple(dict.fromkeys([*choice.spec.uses, "outside training"])))
    label = f"{choice.label} from {start.info.name}@{start.info.sha256[:8]}"
    return replace(choice, spec=spec, label=label, start=start)


def require_fitting_starts(requests: Sequence[Request], monitor: Monitor) -> None:
    """Before any training, since a later method's refusal might otherwise come hours later."""
    distinct = {
        (request.method.label, request.suite.training["train"].folder): request
        for request in requests
        if request.method.start and not (request.method.error or request.suite.error)
    }
    for request in distinct.values():
        problem, job = None, request.on(find_devices("cpu")[0])
        with suppress(ScatterbenchError):  # A method that cannot be built says so in its own row.
            problem = in_worker(monitor, "scatterbench.runs.stages.tasks:run_stage", "start", job)
        if problem:
            raise InputError(problem)
