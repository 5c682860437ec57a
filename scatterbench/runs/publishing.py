"""Puts results in the user's results folder."""

import filecmp
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from scatterbench.cache import CacheEntry, cache_root
from scatterbench.data.mapping import scratch_copy
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError, unknown
from scatterbench.files import anonymous, as_file_name, digest, file_digest, nearby, replacing
from scatterbench.protocol.result import Result
from scatterbench.protocol.result_file import GALLERY_SUFFIX, SUPERSEDED, load_result
from scatterbench.runs.job import RESULT_FILE, Job, Request
from scatterbench.runs.reconstructions import find_reconstructions

if TYPE_CHECKING:
    import pandas

FAILED_SUFFIX = ".failed.json"


@dataclass(frozen=True)
class Run:
    """How one method fared on one suite with one seed. `run` and `evaluate` make these.

    Attributes:
        method: The method's label: its name, with the options that the selector changed.
        suite: The name of the suite that was scored, with any options.
        preset: "smoke", "quick" or "paper".
        seed: The training seed.
        status: "ok", "failed" (`result.error` says why), "skipped" or "stopped".
        path: The result file. None for a skipped or stopped run.
        result: That file's content, or None.
        reason: For a skipped run, why the method does not apply to the suite.
        trained_on: The suite that it was trained on, if `test_on` named another.
    """

    method: str
    suite: str
    preset: str
    seed: int
    status: Literal["ok", "failed", "skipped", "stopped"]
    path: Path | None = None
    result: Result | None = None
    reason: str | None = None
    trained_on: str | None = None
    _frames: Mapping[str, Frames | None] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        return f"<Run {self.method} on {self.suite}, seed {self.seed}: {self.status}>"

    @property
    def picture(self) -> Path | None:
        """The PNG of the best, median and worst reconstructions, or None unless the run is "ok"."""
        return self.path.with_suffix(".png") if self.path and self.status == "ok" else None

    def reconstructions(self, set: str | None = None) -> Frames:
        """The images that were scored, in [0, 1] and in the set's order.

        Args:
            set: A test set's name. By default, the suite's first.

        Returns:
            A float32 array, N×h×w, or N×h×w×3 in colour.

        Raises:
            InputError: The run has no such set, or its images have left the cache.
        """
        result = self._scored(set)
        name = set or next(iter(result.protocol.sets))
        frames = self._frames.get(name)
        frames = find_reconstructions(result, name, cache_root()) if frames is None else frames
        if frames is None:
            raise InputError(
                f"The reconstructions of {self.method} are not in the cache. "
                f"This makes them again: {result.command}"
            )
        return np.asarray(frames).clip(0, 1)

    def scores(self, set: str | None = None) -> "pandas.DataFrame":
        """A line for each image: its `set`, its number there as `case`, its labels and its scores.

        Args:
            set: A test set's name. By default, all of them.
        """
        import pandas

        result, parts = self._scored(set), []
        for name in [set] if set else result.protocol.sets:
            scored = result.sets[name]
            own = {"set": name, "case": range(scored.n), **scored.scores}
            labels = {f"label.{k}" if k in own else k: v for k, v in scored.labels.items()}
            parts.append(pandas.DataFrame(dict.fromkeys(["set", "case"]) | labels | own))
        return pandas.concat(parts, ignore_index=True)

    def _scored(self, set_name: str | None) -> Result:
        if self.status != "ok" or not self.result:
            raise InputError(
                f"The run of {self.method} has no images: its status is {self.status}."
            )
        if set_name and set_name not in self.result.protocol.sets:
            raise unknown("set", set_name, self.result.protocol.sets)
        return self.result

    def brief(self) -> dict[str, Any]:
        """The main figures, as `scatterbench run --json` prints them."""
        result = self.result
        training, timing = result and result.training, result and result.timing
        shown = {"latency_ms", "throughput_fps", "throughput_batch", "busy"}
        return {
            **{
                name: getattr(self, name)
                for name in ("method", "suite", "preset", "seed", "status")
            },
            "trained_on": self.trained_on,
            "error": result and result.error,
            "reason": self.reason,
            "path": self.path and str(nearby(self.path)),
            "origin": result and result.protocol.origin,
            "options": result and result.method.options,
            "parameters": training and training.parameters,
            "train_seconds": training and training.seconds,
            "sets": {name: s.brief() for name, s in result.sets.items()} if result else {},
            "clipped": result.clipped if result else {},
            "drop": result and result.drop and result.drop.model_dump(),
            "timing": timing and timing.model_dump(include=shown),
        }


def publish(job: Job, report: CacheEntry) -> Run:
    """Copy a finished result out of the cache, the result file itself last."""
    path, result = _result_path(job), load_result(report.path / RESULT_FILE)
    present = _read(path)
    if path.exists() and not (present and _is_same_work(present, result)):
        _keep_aside(path)
    for name in report.hashes.keys() - {RESULT_FILE}:
        source = report.path / name
        copy = path.with_name(path.stem + name.removeprefix(Path(RESULT_FILE).stem))
        if not (copy.exists() and filecmp.cmp(source, copy, shallow=False)):
            with replacing(copy) as scratch:
                shutil.copyfile(source, scratch)
    _forget_failures(job)
    kept = {"verification": None, "turns": None, "created": result.created}
    if present and present.model_copy(update=kept) == result:
        result = present
    if _is_behind_a_rival(job, result):
        result = result.model_copy(update={"created": datetime.now(UTC)})
    if result is not present:
        result.save(path)
    return _run(job, "ok", path, result)


def holding_frames(run: Run, cache: Path) -> Run:
    """The run with its reconstructions, so that they outlast a temporary cache."""
    if not (result := run.result):
        return run
    frames = {name: find_reconstructions(result, name, cache) for name in result.reconstructions}
    # Copies, since Windows cannot delete a file that is mapped.
    held = {name: scratch_copy(f, f.shape, f.dtype) for name, f in frames.items() if f is not None}
    return replace(run, _frames=held)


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
    for path, result in _earlier(request, f"{request.seed}-????????.json"):
        code = result.method.source_digest == request.method.source.digest
        same = code and result.protocol == request.suite.protocol
        fresh = result.created.timestamp() >= since
        if same and fresh and result.environment.accelerated == request.settings.accelerate:
            return _run(request, "ok", path, result)
    return None


def stopped(request: Request) -> Run:
    return _run(request, "stopped", None, None)


def skipped(job: Job, reason: str) -> Run:
    _forget_failures(job)
    return replace(_run(job, "skipped", None, None), reason=reason)


def _forget_failures(job: Job) -> None:
    # A failure may be on record without the data or the hardware that this run then had.
    for file, failure in _earlier(job, f"{job.seed}-????????{FAILED_SUFFIX}"):
        if failure.protocol.id == job.suite.protocol.id or not failure.protocol.sets:
            file.unlink(missing_ok=True)


def _read(path: Path) -> Result | None:
    with suppress(InputError):
        return load_result(path)
    return None


def _is_same_work(old: Result, new: Result) -> bool:
    """Whether nothing is lost but a timing, if the new one replaces the old."""
    code = {(r.method.version, r.method.source_digest, repr(r.method.options)) for r in (old, new)}
    return len(code) == 1 and all(
        scored.scores.items() <= new.sets[name].scores.items() if name in new.sets else False
        for name, scored in old.sets.items()
    )


def _keep_aside(path: Path) -> None:
    """Move a result and its pictures to where boards and the gate do not look."""
    folder, stem = path.parent / SUPERSEDED, f"{path.stem}-{file_digest(path)[:8]}"
    folder.mkdir(exist_ok=True)
    for suffix in (".png", GALLERY_SUFFIX, ".json"):
        with suppress(FileNotFoundError):
            path.with_suffix(suffix).replace(folder / f"{stem}{suffix}")


def _is_behind_a_rival(job: Job, result: Result) -> bool:
    """Whether a cached result would pass for older than another form of it that ran in between."""

    def form(of: Result) -> object:
        return of.status, of.method, of.environment, of.protocol

    return any(
        other.created > result.created and form(other) != form(result)
        for _, other in _earlier(job, "*.json")
    )


def _result_path(job: Job) -> Path:
    # Runs that differ in any of these must never overwrite each other.
    identity = [job.method.selector, job.suite.protocol.id, job.settings.accelerate]
    identity += [job.method.label] if job.method.start else []
    identity += ["outside"] if job.method.command else []
    folder, stem = _place(job)
    return (
        folder / f"{stem}{job.seed}-{digest([identity, job.device.hardware.model_dump()])[:8]}.json"
    )


def _place(request: Request) -> tuple[Path, str]:
    label = re.sub(r"[^\w=-]+", "_", request.method.label).strip("_")[:60]
    folder = request.settings.results / as_file_name(request.suite.protocol.title)
    return folder, f"{label}-{request.settings.preset}-seed"


def _earlier(request: Request, ending: str) -> Iterator[tuple[Path, Result]]:
    """This method's readable results on this suite, whose names go on so after "seed"."""
    folder, stem = _place(request)
    for path in folder.glob(stem + ending):
        if (result := _read(path)) and result.method.label == request.method.label:
            yield path, result


def _run(request: Request, status: Any, path: Path | None, result: Result | None) -> Run:
    protocol = request.suite.protocol
    names = (request.method.label, protocol.suite, request.settings.preset)
    return Run(*names, request.seed, status, path, result, trained_on=protocol.trained_on)
