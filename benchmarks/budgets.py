"""Wall time and memory of the main job. A new folder as its argument keeps the quick run."""

import statistics
import sys
import time
from contextlib import suppress

import psutil
from commands import scratch, start

MAIN_JOB = ("run", "--method", "dynaflownet", "--suite", "generalization", "--device", "cpu")


def seconds(*arguments: str, repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        assert start(*arguments).wait() == 0
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def seconds_and_gigabytes(*arguments: str) -> tuple[float, float]:
    """Memory is the resident size of all its processes, so shared pages count more than once."""
    began, process, peak = time.perf_counter(), start(*arguments), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.25)
    assert process.returncode == 0
    return time.perf_counter() - began, peak / 1e9


if __name__ == "__main__":
    with scratch():
        print(f"--help: {seconds('--help', repeats=9):.2f} s")
        print(f"smoke, empty cache: {seconds(*MAIN_JOB, '--preset', 'smoke'):.1f} s")
        making = sum(seconds("data", "show", name) for name in ("mist-digits", "mist-shapes"))
        print(f"generating digits and shapes: {making:.1f} s")
    with scratch(*sys.argv[1:]):
        quick = (*MAIN_JOB, "--preset", "quick")
        print("quick, empty cache: {:.0f} s, {:.2f} GB".format(*seconds_and_gigabytes(*quick)))
        print(f"quick, cached: {seconds(*quick, repeats=9):.2f} s")
