"""Progress on standard error: bars with the time left on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable
from functools import cache, partial

from scatterbench.progress import Monitor
from scatterbench.text import printable

LINE_SECONDS = 20.0


class NotesDisplay:
    """Shows notes, such as a fallback or a traceback, and no progress."""

    def progress(self, label: str, stage: str, done: int, total: int) -> None:
        """An empty `stage` means that the work called `label` is over."""

    def status(self, label: str, text: str) -> None:
        """The latest figures of the stage that is under way, such as its loss."""

    def note(self, label: str, text: str) -> None:
        # One write, so that the lines of jobs that run at once do not mix.
        line = printable(f"{label}: {text}" if label else text) + "\n"
        print(line, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass

    def monitor(self, label: str, stopping: Callable[[], bool] = lambda: False) -> Monitor:
        # Every stage builds the method, and would repeat its notes.
        progress, note = partial(self.progress, label), cache(partial(self.note, label))
        return Monitor(progress, note, stopping, partial(self.status, label))


class LogDisplay(NotesDisplay):
    """For logs: a line when a stage starts, now and then while it lasts, and its last figures."""

    def __init__(self) -> None:
        self._stages: dict[str, tuple[str, float, int]] = {}
        self._printed: dict[str, float] = {}
        self._status: dict[str, str] = {}

    def status(self, label: str, text: str) -> None:
        self._status[label] = text

    def progress(self, label: str, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        current, started, first = self._stages.get(label, ("", now, 0))
        if stage != current or not first:
            self._stages[label] = (stage, now, done)
        if stage != current and (last := self._status.pop(label, "")):
            self.note(label, f"{current} left off at {last}")
        if stage and stage != current:
            self.note(label, stage)
            self._printed[label] = now
        elif 0 < first < done and now > self._printed[label] + LINE_SECONDS:
            minutes, seconds = divmod(round((now - started) * (total - done) / (done - first)), 60)
            left = f"{minutes}:{seconds:02} left"
            parts = f"{stage} {done}/{total}", self._status.get(label), left
            self.note(label, ", ".join(filter(None, parts)))
            self._printed[label] = now


class BarDisplay(NotesDisplay):
    """For a terminal: a bar for each piece of work that is under way."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._tasks: dict[str, tuple[tuple[str, int], progress.TaskID]] = {}
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            # Drawing competes with the method that is being timed.
            refresh_per_second=2,
            redirect_stdout=False,
        )

    def progress(self, label: str, stage: str, done: int, total: int) -> None:
        if label in self._tasks and self._tasks[label][0] != (stage, total):
            self._bars.remove_task(self._tasks.pop(label)[1])
        if stage and label not in self._tasks:
            self._bars.start()
            text = printable(f"{label}: {stage}" if label else stage)
            task = self._bars.add_task(text, total=total or None, completed=done, status="")
            self._tasks[label] = (stage, total), task
        elif stage:
            self._bars.update(self._tasks[label][1], completed=done)

    def status(self, label: str, text: str) -> None:
        if label in self._tasks:
            self._bars.update(self._tasks[label][1], status=printable(text))

    def close(self) -> None:
        self._bars.stop()


def make_display(progress: bool) -> NotesDisplay:
    if not progress:
        return NotesDisplay()
    return BarDisplay() if sys.stderr.isatty() else LogDisplay()
