"""Runs trainings at once on a CPU, within the memory that there is."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

import psutil

from scatterbench.errors import MethodError, NotApplicable, ScatterbenchError, Stopped
from scatterbench.runs.executors.sharing import Share
from scatterbench.runs.stages import keys
from scatterbench.runs.stages.pipeline import Pipeline
from scatterbench.runs.stages.threads import begun_with

POLL_SECONDS = 0.05
# The share of the machine's memory that is left to everything else.
RESERVE = 0.05
# A training's memory shows in its first steps. One that reports none is given this long.
SETTLING_SECONDS = 5.0


@dataclass
class _Training:
    pipeline: Pipeline
    share: Share
    outcome: Future[None] = field(init=False)
    settled_at: float = 0.0
    yielding: bool = False

    def start(self, pool: ThreadPoolExecutor) -> None:
        self.settled_at = time.monotonic() + SETTLING_SECONDS
        self.outcome = pool.submit(self._run)

    def _run(self) -> None:
        pipeline, usual = self.pipeline, self.pipeline.monitor

        def progress(stage: str, done: int, total: int) -> None:
            if done:
                self.settled_at = 0.0
            usual.progress(stage, done, total)

        pipeline.monitor = replace(
            usual, progress=progress, stopping=lambda: self.yielding or usual.stopping()
        )
        try:
            pipeline.train_ahead()
        except (Stopped, MethodError, NotApplicable):
            pass  # Its report comes to the same end.
        except (ScatterbenchError, OSError) as error:
            if "memory" in str(error).lower():
                pipeline.fits.pop(keys.trainings(pipeline.job).stem, None)
                usual.note("Memory ran out, so it will go on alone.")
        finally:
            pipeline.monitor = usual
            usual.progress("", 0, 0)


def train_together(trainings: Sequence[tuple[Pipeline, Share]]) -> None:
    """Whatever is left unfinished, for want of memory say, is for the pipeline's `report`."""
    waiting = [_Training(pipeline, _on_resuming(pipeline, share)) for pipeline, share in trainings]
    waiting.sort(key=lambda training: -training.share.among)
    running: list[_Training] = []
    with ThreadPoolExecutor(max(1, len(waiting))) as pool:
        while waiting or running:
            if waiting and _has_room(waiting[0], running):
                running.append(waiting.pop(0))
                running[-1].start(pool)
            time.sleep(POLL_SECONDS)
            for ended in [training for training in running if training.outcome.done()]:
                running.remove(ended)
                ended.outcome.result()
            if len(running) > 1 and spare_memory() < 0 and not any(t.yielding for t in running):
                running[-1].yielding = True
                running[-1].pipeline.monitor.note("Memory is short, so it will go on alone.")


def spare_memory() -> float:
    """In bytes."""
    memory = psutil.virtual_memory()
    return memory.available - RESERVE * memory.total


def _on_resuming(pipeline: Pipeline, share: Share) -> Share:
    """One that began with more threads has less company."""
    threads = begun_with(pipeline.job) or share.threads
    return Share(max(1, share.among * share.threads // max(threads, share.threads)), threads)


def _has_room(training: _Training, running: Sequence[_Training]) -> bool:
    if len(running) >= min(one.share.among for one in (training, *running)):
        return False
    if any(time.monotonic() < one.settled_at for one in running):
        return False
    return not running or spare_memory() > _largest_worker()


def _largest_worker() -> int:
    sizes = [0]
    for worker in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            sizes.append(worker.memory_info().rss)
    return max(sizes)
