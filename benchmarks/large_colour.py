"""The memory that a set of the fog chamber's size takes: 5,495 made-up RGB pairs of 512×512.

It imports JPEG files, runs `nafnet` for some steps beside the controls, and then verifies,
reconstructs and scores again. It needs 20 GB of disk. `python benchmarks/large_colour.py 200` makes
that many pairs.
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from commands import COMMAND, scratch
from PIL import Image

PAIRS, SIDE, LIMIT = 5_495, 512, 4e9
METHODS = ("nafnet[train_steps=10,batch_size=2]",)


def write_pairs(count: int) -> None:
    """Mosaics of random colours, and the same under a veil."""
    rng = np.random.default_rng(0)
    for number in range(count):
        tiles = rng.integers(256, size=(16, 16, 3), dtype=np.uint8)
        for folder, levels in (("clear", tiles), ("foggy", tiles // 3 + 150)):
            Path(folder).mkdir(exist_ok=True)
            picture = Image.fromarray(levels).resize((SIDE, SIDE), Image.Resampling.NEAREST)
            picture.save(f"{folder}/{number}.jpg")


def measure(*arguments: str) -> bool:
    """Print the peak resident memory, mapped pages included, of a command and all its workers."""
    began, peak = time.perf_counter(), 0
    command = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        with suppress(psutil.Error):
            family = [command, *command.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.05)
    took = time.perf_counter() - began
    print(f"{' '.join(arguments[:2])}: {peak / 1e9:.2f} GB, {took:.0f} s", flush=True)
    if command.returncode:
        sys.exit(f"It exited with {command.returncode}.")
    return peak < LIMIT


if __name__ == "__main__":
    with scratch():
        write_pairs(int(sys.argv[1]) if sys.argv[1:] else PAIRS)
        sources = ("--speckle", "foggy", "--target", "clear", "--colour", "--simulated")
        fits = [measure("data", "import", "fog", *sources)]
        methods = [word for method in METHODS for word in ("--method", method)]
        fits.append(measure("run", "--suite=fog", *methods, "--preset=quick", "--device=cpu"))
        result = str(next(Path("results/fog").glob("nafnet*.json")))
        test = "cache/imported/fog/test"
        fits.append(measure("verify", result))
        fits.append(measure("reconstruct", result, f"{test}/speckle.npy", "--out", "restored.npy"))
        fits.append(measure("score", "restored.npy", f"{test}/target.npy", "--colour"))
    sys.exit(0 if all(fits) else f"A command took over {LIMIT / 1e9:.0f} GB.")
