"""Puts results in the user's results folder."""

import filecmp
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from scatterbench.cache import Entry
from scatterbench.errors import InputError
from scatterbench.files import digest, nearby, replacing
from scatterbench.protocol.result import Result, load_result
from scatterbench.runs.job import Job, Request

RESULT_FILE = "result.json"
FAILED_SUFFIX = ".failed.json"


@dataclass(frozen=True)
class Run:
    """How one method fared on one suite with one seed. A stopped run has no result yet."""

    method: str
    suite: str
    preset: str
    seed: int
    status: Literal["ok", "failed", "stopped"]
    path: Path | None = None
    result: Result | None = None

    def __repr__(self) -> str:
        return f"<Run {self.method} on {self.suite}, seed {self.seed}: {self.status}>"

    @property
    def picture(self) -> Path | None:
        return self.path.with_suffix(".png") if self.path and self.status == "ok" else None

    def brief(self) -> dict[str, Any]:
        """This run as `run --json` prints it."""
        result = self.result
        training, timing = result and result.training, result and result.timing
        shown = {"latency_ms", "throughput_fps", "throughput_batch", "busy"}
        return {
            **{
                name: getattr(self, name)
                for name in ("method", "suite", "preset", "seed", "status")
            },
            "error": result and result.error,
            "path": self.path and str(nearby(self.path)),
            "origin": result and result.protocol.origin,
            "options": result and result.method.options,
            "parameters": training and training.parameters,
            "train_seconds": training and training.seconds,
            "sets": {name: s.brief() for name, s in result.sets.items()} if result else {},
            "drop": result and result.drop and result.drop.model_dump(),
            "timing": timing and timing.model_dump(include=shown),
        }


def publish(job: Job, report: Entry) -> Run:
    """Copy a finished result out of the cache, the result file itself last."""
    path = _result_path(job)
    for name in sorted(report.hashes, key=lambda name: name == RESULT_FILE):
        source = report.path / name
        copy = path.with_name(path.stem + name.removeprefix(Path(RESULT_FILE).stem))
        if not (copy.exists() and filecmp.cmp(source, copy, shallow=False)):
            if name == RESULT_FILE and _is_verified_copy(copy, source):
                continue
            with replacing(copy) as scratch:
                shutil.copyfile(source, scratch)
    # A failure may be on record without the data or the hardware that this run then had.
    for failure, result in _earlier(job, FAILED_SUFFIX):
        if result.protocol.id == job.suite.protocol.id or not result.protocol.sets:
            failure.unlink(missing_ok=True)
    return _run(job, "ok", path, load_result(path))


def publish_failure(job: Job, error: str) -> Run:
    """Record a failure beside any earlier result of the same run, which is kept."""
    result = job.result(status="failed", error=anonymous(error))
    path = _result_path(job).with_suffix(FAILED_SUFFIX)
    try:
        result.save(path)
    except OSError:
        return _run(job, "failed", None, result)  # A full disk must not hide the row.
    return _run(job, "failed", path, result)


def published(request: Request, since: float) -> Run | None:
    """The run, if it has made its result since a time. An older one may be what it was to redo."""
    for path, result in _earlier(request, ".json"):
        same = result.method == request.method.info() and result.protocol == request.suite.protocol
        fresh = result.created.timestamp() >= since
        if same and fresh and result.environment.accelerated == request.settings.accelerate:
            return _run(request, "ok", path, result)
    return None


def stopped(request: Request) -> Run:
    return _run(request, "stopped", None, None)


def anonymous(text: str) -> str:
    """`text` with each absolute path cut to its last part, since results get published."""
    text = text.replace(str(Path.cwd()) + "/", "/").replace(str(Path.home()) + "/", "/")
    quoted = re.sub(r"""(?<=['"])/(?:[^/'"]+/)*(?=[^/'"]*['"])""", "", text)
    return re.sub(r"(?<![\w./:])/(?:[^/\s]+/)*(?=\w)", "", quoted)[:1000]


def _is_verified_copy(copy: Path, source: Path) -> bool:
    try:
        stored = Result.model_validate_json(copy.read_bytes())
    except (OSError, ValueError):
        return False
    return stored.model_copy(update={"verification": None}) == load_result(source)


def _result_path(job: Job) -> Path:
    # Runs that differ in any of these must never overwrite each other.
    identity = [job.method.selector, job.suite.protocol.id, job.settings.accelerate]
    folder, stem = _place(job)
    return folder / f"{stem}-{digest([identity, job.device.hardware.model_dump()])[:8]}.json"


def _place(request: Request) -> tuple[Path, str]:
    label = re.sub(r"[^\w=-]+", "_", request.method.label).strip("_")[:60]
    folder = request.settings.results / request.suite.spec.name
    return folder, f"{label}-{request.settings.preset}-seed{request.seed}"


def _earlier(request: Request, suffix: str) -> Iterator[tuple[Path, Result]]:
    """This method's readable results on this suite with this seed, on any data or hardware."""
    folder, stem = _place(request)
    for path in folder.glob(f"{stem}-????????{suffix}"):
        with suppress(InputError):
            if (result := load_result(path)).method.label == request.method.label:
                yield path, result


def _run(request: Request, status: Any, path: Path | None, result: Result | None) -> Run:
    names = (request.method.label, request.suite.spec.name, request.settings.preset)
    return Run(*names, request.seed, status, path, result)
