"""Takes from scatterbench what Windows lacks, in every process that has this folder on its path.

Libraries still see Linux, since theirs are Linux builds.
"""

import builtins
import errno
import os
import platform
import sys
from pathlib import Path
from types import ModuleType

import psutil

ABSENT_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}
ABSENT_NAMES = {
    "mmap": {"MADV_DONTNEED"},
    "os": {"fork", "getuid", "killpg", "mkfifo", "sched_getaffinity", "setsid", "uname"},
    "signal": {"SIGALRM", "SIGHUP", "SIGKILL", "SIGUSR1", "SIGUSR2", "pthread_sigmask"},
    "sys": set(),
}


class Lacking(ModuleType):
    def __getattr__(self, name):
        if name in ABSENT_NAMES[self.__name__]:
            raise AttributeError(f"Windows has no {self.__name__}.{name}")
        if (self.__name__, name) == ("sys", "platform"):
            return "win32"
        return getattr(sys.modules[self.__name__], name)

    def __setattr__(self, name, value):
        setattr(sys.modules[self.__name__], name, value)


def import_as_on_windows(name, globals=None, *rest, usual=builtins.__import__, **keywords):
    ours = (globals or {}).get("__name__", "").startswith("scatterbench")
    if (ours and name in ABSENT_MODULES) or name == "multiprocessing.popen_forkserver":
        raise ModuleNotFoundError(f"Windows has no {name}")
    module = usual(name, globals, *rest, **keywords)
    return Lacking(name) if ours and name in ABSENT_NAMES else module


def files_in_use():
    mapped = (
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    )
    return {*mapped, *(file.path for file in psutil.Process().open_files())}


def keep_files_in_use(event, arguments):
    """Windows neither deletes nor renames a file that is open or mapped, nor a folder with one."""
    if event == "os.remove":
        paths, folder = arguments[:1], arguments[1]
    elif event == "os.rename":
        paths, folder = arguments[:2], arguments[2]
    else:
        return
    in_use = files_in_use()
    for path in paths:
        place = os.path.realpath(Path(f"/proc/self/fd/{folder}" if folder >= 0 else "", path))
        held = any(f"{file}/".startswith(f"{place}/") for file in in_use)
        if held and not place.endswith(".lock"):  # filelock has its own way on Windows.
            with Path(os.environ["REFUSALS"]).open("a") as log:  # A caller may ignore the error.
                print(event, place, file=log)
            raise PermissionError(errno.EACCES, "The file is in use", place)


platform.processor = lambda: os.environ["PROCESSOR_IDENTIFIER"]
builtins.__import__ = import_as_on_windows
sys.addaudithook(keep_files_in_use)
type(psutil.Process().memory_info()).peak_wset = property(lambda memory: memory.rss)
