"""Wall time and memory of the main job. A new folder as its argument keeps the quick run."""

import sys

from commands import COMMAND, MAIN_JOB, scratch
from stopwatch import seconds_and_gigabytes, shell_seconds

if __name__ == "__main__":
    with scratch():
        smoke = shell_seconds([*COMMAND, *MAIN_JOB, "--preset", "smoke"])
        print(f"smoke, empty cache: {smoke:.1f} s")
        names = ("mist-digits", "mist-shapes")
        making = sum(shell_seconds([*COMMAND, "data", "show", name]) for name in names)
        print(f"generating digits and shapes: {making:.1f} s")
    with scratch(*sys.argv[1:]):
        quick = (*MAIN_JOB, "--preset", "quick")
        print("quick, empty cache: {:.0f} s, {:.2f} GB".format(*seconds_and_gigabytes(*quick)))
        print(f"quick, cached: {shell_seconds([*COMMAND, *quick], repeats=9):.2f} s")
