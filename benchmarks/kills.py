"""Kills a run 20 times at random moments, and checks that it still ends as an unbroken run does."""

import os
import random
import signal
import subprocess
import time

from commands import run, scratch, start

import scatterbench as sb

JOB = ("--method", "dynaflownet[train_steps=60]", "--preset", "smoke", "--device", "cpu")
KILLS = 20


def outcome() -> tuple[object, object]:
    result = sb.load_result(run(*JOB)[0]["path"])
    return result.weights, result.sets


if __name__ == "__main__":
    os.environ["SCATTERBENCH_CHECKPOINT_SECONDS"] = "0.2"
    with scratch():
        began = time.perf_counter()
        unbroken = outcome()
        duration = time.perf_counter() - began
    moments, kills, same = random.Random(0), 0, 0
    while kills < KILLS:
        with scratch():
            process = start("run", *JOB)
            try:
                process.wait(moments.uniform(0, duration))
                continue
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            kills += 1
            same += outcome() == unbroken
    print(f"{same} of {kills} reruns ended with the unbroken run's weights and scores")
    raise SystemExit(same != kills)
