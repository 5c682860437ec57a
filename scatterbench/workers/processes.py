"""Runs a task in a process of its own, so that a crash there cannot take the run with it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from scatterbench.errors import ScatterbenchError, Stopped
from scatterbench.progress import Monitor

PRELOADED = ["scatterbench.runs.stages.tasks", "torch._dynamo", "scatterbench.protocol.metrics"]
# A method outside the shared loop cannot save its work, so it is not waited for any longer.
GRACE_SECONDS = 20.0

_starting = threading.Lock()


def _context(device: str) -> Any:
    # Forking a server that has torch loaded saves seconds for each task, but a GPU driver may
    # not survive a fork.
    if sys.platform != "linux" or device != "cpu":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    return context


@contextmanager
def _starting_a_child() -> Iterator[None]:
    """In the block, a new process inherits neither Ctrl-C nor the caller's script.

    Ctrl-C reaches every process, and one that is still importing would print a traceback: a child
    hears from its parent when to stop. And multiprocessing would run `__main__` again.
    """
    with _starting, ExitStack() as undo:
        if sys.platform != "win32":
            # Starting the tracker would unblock the signal.
            resource_tracker.ensure_running()
            usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, usual)
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


class Worker:
    """A process running `task(monitor, *arguments)`, where `task` is "module:function".

    A task that yields gives its next value each time it is asked for "next".
    """

    def __init__(self, task: str, arguments: tuple[Any, ...], device: str = "cpu") -> None:
        context = _context(device)
        self.connection: Connection
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_enter, args=(theirs, task, dict(os.environ)))
        try:
            with theirs, _starting_a_child():
                self._process.start()
        except BaseException:
            # A Ctrl-C that was held back. Python would not exit while the child awaits its task.
            self.connection.close()
            raise
        self.ask(arguments)

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *error: object) -> None:
        self.connection.close()
        self._process.kill()
        self._process.join()

    def answer(self, monitor: Monitor) -> Any:
        """The task's next value. Its progress goes to `monitor`, which can also stop it."""
        give_up = None
        while True:
            if give_up is None and monitor.stopping():
                give_up = time.monotonic() + GRACE_SECONDS
                self.ask("stop")
            if give_up and time.monotonic() > give_up:
                raise Stopped
            # On Windows, `poll` raises once the other end has closed.
            if not wait([self.connection], 0.05) and self._process.is_alive():
                continue
            kind, content = self._receive()
            if kind == "value":
                return content
            if kind == "error":
                raise content
            if kind == "died":
                raise Stopped if monitor.stopping() else ScatterbenchError(self._cause_of_death())
            report: Callable[..., None] = getattr(monitor, kind)
            report(*content)

    def ask(self, request: object) -> None:
        with suppress(OSError):  # If it has ended, `answer` will say how.
            self.connection.send(request)

    def _receive(self) -> tuple[str, Any]:
        # A signal to the whole group ends the fork server first, while its worker is still saving.
        orphaned = self._process.exitcode == 255
        with suppress(EOFError, OSError):
            if self.connection.poll(GRACE_SECONDS if orphaned else 0):
                return self.connection.recv()
        return "died", None

    def _cause_of_death(self) -> str:
        self._process.join(5)
        code = self._process.exitcode or 0
        if code >= 0:
            return f"Its process exited with code {code} before it finished."
        name = signal.Signals(-code).name
        hint = ", as happens when memory runs out" if name == "SIGKILL" else ""
        return f"Its process was ended by {name}{hint}."


def in_worker(monitor: Monitor, task: str, *arguments: Any, device: str = "cpu") -> Any:
    monitor.stop_if_asked()
    with Worker(task, arguments, device) as worker:
        return worker.answer(monitor)


def _enter(connection: Connection, task: str, environment: dict[str, str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Until `serve`. Windows cannot block it.
    os.environ.clear()
    os.environ.update(environment)
    resolve_name("scatterbench.workers.serving:serve")(connection, task)
