"""The worker's side of a task: it reports to its parent, and stops when asked or orphaned."""

import errno
import os
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue

from scatterbench.cache import cache_root
from scatterbench.errors import ScatterbenchError, Stopped, describe
from scatterbench.plugin.source import HARNESS, is_installed
from scatterbench.progress import Monitor
from scatterbench.workers.processes import GRACE_SECONDS

PROGRESS_SECONDS = 0.1
# Slurm announces the end of a job's time with SIGUSR2.
STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGUSR2")]


class _Parent:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last_stage, self._last_time = "", 0.0
        self.stopping = False
        self.requests: SimpleQueue[str] = SimpleQueue()

    def send(self, kind: str, content: object) -> None:
        with suppress(OSError):
            self._connection.send((kind, content))

    def progress(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._last_stage or done <= 1 or now > self._last_time + PROGRESS_SECONDS:
            self._last_stage, self._last_time = stage, now
            self.send("progress", (stage, done, total))

    def note(self, text: str) -> None:
        self.send("note", (text,))

    def status(self, text: str) -> None:
        self.send("status", (text,))

    def stop(self, *signal_and_frame: object) -> None:
        self.stopping = True

    def listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                if (request := self._connection.recv()) == "stop":
                    self.stop()
                self.requests.put(request)
        # The parent is gone: leave time for a checkpoint, then free the locks whatever happens.
        self.stop()
        self.requests.put("stop")
        time.sleep(GRACE_SECONDS)
        os._exit(1)


def serve(connection: Connection, task: str) -> None:
    parent = _Parent(connection)
    for number in STOP_SIGNALS:
        signal.signal(number, parent.stop)
    os.dup2(2, 1)  # The parent's standard output may be carrying JSON.
    del sys.argv[1:]  # A method that parses the command line must not find ours.
    # Bytecode is trusted by size and second, which a quick edit can leave unchanged.
    sys.dont_write_bytecode = True
    try:
        arguments = connection.recv()
        threading.Thread(target=parent.listen, daemon=True).start()
        monitor = Monitor(parent.progress, parent.note, lambda: parent.stopping, parent.status)
        answer = resolve_name(task)(monitor, *arguments)
        for value in answer if isinstance(answer, Iterator) else [answer]:
            sys.stdout.flush()
            parent.send("value", value)
            if parent.requests.get() != "next":
                break
    except Stopped:
        parent.send("error", Stopped())
    except BaseException as error:
        sys.stdout.flush()
        parent.send("error", explain(error, Monitor(note=parent.note)))


def explain(error: BaseException, monitor: Monitor) -> ScatterbenchError:
    """An error for the user. The frames of it that are in their own code go to `monitor`."""
    if isinstance(error, ScatterbenchError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ScatterbenchError(
            f"No room is left on the disk of {cache_root()}. Free some (scatterbench cache clear) "
            "or set SCATTERBENCH_CACHE, and run the same command: finished work is kept."
        )
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if _is_method_code(frame.filename)]
    cause = describe(error)
    if theirs:
        lines = [*traceback.format_list(theirs), cause]
        monitor.note("Traceback:\n" + "".join(lines))
        cause += f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})"
    remedies = [_remedy(error)] if _remedy(error) else getattr(error, "__notes__", [])
    return ScatterbenchError(". ".join([cause, *remedies]))


def _remedy(error: BaseException) -> str | None:
    if isinstance(error, ModuleNotFoundError):
        return "Install it, or put it beside the file or in a folder above."
    if re.search("not compiled with CUDA|no NVIDIA driver|No CUDA GPUs", str(error)):
        return "It asks for a GPU: remove its .cuda() calls, since it is moved to the device."
    if type(error).__name__ == "OutOfMemoryError" or "out of memory" in str(error):
        return "Lower its batch_size, or use --preset quick, smaller frames or --device cpu."
    if re.search(r"forward\(\) missing \d+ required", str(error)):
        return "forward gets the speckle alone: give its other arguments defaults in a subclass."
    if "modified by an inplace operation" in str(error):
        return "It overwrites a value that training needs: write x = x + y for x += y, or clone x."
    if isinstance(error, FileNotFoundError) and not Path(str(error.filename)).is_absolute():
        return "A relative path starts at the working folder: start it at Path(__file__).parent."
    return None


def _is_method_code(filename: str) -> bool:
    file = Path(filename)
    if not file.is_absolute() or file.is_relative_to(HARNESS):
        return False
    plugin = any(part.startswith(f"{HARNESS.name}_") for part in file.parts)
    return plugin or not (is_installed(file) or file.is_relative_to(Path(os.__file__).parent))
