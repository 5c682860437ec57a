"""The memory that a set of the fog chamber's size takes: 5,495 made-up RGB pairs of 512×512.

It imports JPEG files, and trains `nafnet` for some steps beside the controls. To save time they are
tested on a few pairs; the whole test split is then reconstructed by one control, and scored. It
needs 15 GB of disk. `python benchmarks/large_colour.py 400` makes that many pairs.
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

PAIRS, FEW, SIDE, LIMIT = 5_495, 30, 512, 4e9
TRAINING = ("--method=nafnet[train_steps=10,batch_size=2]", "--preset=quick", "--device=cpu")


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
    print(f"{arguments[0]}: {peak / 1e9:.2f} GB, {took:.0f} s", flush=True)
    if command.returncode:
        sys.exit(f"It exited with {command.returncode}.")
    return peak < LIMIT


if __name__ == "__main__":
    with scratch():
        write_pairs(int(sys.argv[1]) if sys.argv[1:] else PAIRS)
        test, flags = "cache/imported/fog/test", ("--colour", "--simulated")
        fits = [measure("data", "import", "fog", "--speckle=foggy", "--target=clear", *flags)]
        for side in ("speckle", "target"):
            np.save(f"{side}.npy", np.load(f"{test}/{side}.npy", mmap_mode="r")[:FEW])
        few = ["data", "import", "few", "--speckle=speckle.npy", "--target=target.npy", *flags]
        subprocess.run([*COMMAND, *few], check=True, stdout=subprocess.DEVNULL)
        fits.append(measure("run", "--suite=fog", "--test-on=few", *TRAINING))
        control = str(next(Path("results").glob("*/speckle*.json")))
        fits.append(measure("reconstruct", control, f"{test}/speckle.npy", "--out=restored.npy"))
        fits.append(measure("score", "restored.npy", f"{test}/target.npy", "--colour"))
    sys.exit(0 if all(fits) else f"A command took over {LIMIT / 1e9:.0f} GB.")
