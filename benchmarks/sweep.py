"""The commands, through the command line and through Python, on a small and a large input."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from commands import COMMAND, scratch
from PIL import Image
from stopwatch import seconds, shell_seconds

import scatterbench as sb

# Pairs, and the height and width of a frame.
SIZES = {"small": (200, 48, 40), "large": (2000, 160, 120)}
METHODS = ("glimpse[train_steps=20,path=local]", "ridge", "dehaze", "speckle-correlation")


def write_frames(count: int, height: int, width: int) -> None:
    rng = np.random.default_rng(0)
    for folder in ("speckle", "target"):
        Path(folder).mkdir()
    for number in range(count):
        coarse = Image.fromarray(rng.integers(256, size=(6, 5), dtype=np.uint8))
        target = np.asarray(coarse.resize((width, height)))
        speckle = (target * rng.random(target.shape)).astype(np.uint8)
        for folder, frame in (("speckle", speckle), ("target", target)):
            Image.fromarray(frame).save(f"{folder}/{number}.png", compress_level=1)


def jobs() -> Iterator[tuple[str, Callable[[], object]]]:
    """Each command line with the call that does the same. RESULT is glimpse's result file."""
    yield "list methods", partial(sb.list_specs, "methods")
    yield (
        "data import lab --speckle speckle --target target --replace",
        partial(sb.import_dataset, "lab", "speckle", "target", replace=True),
    )
    yield "data show lab", partial(sb.show_dataset, "lab")
    yield (
        "data export lab --out lab.npz --replace",
        partial(sb.export_dataset, "lab", "lab.npz", replace=True),
    )
    yield "score speckle target", partial(sb.score, "speckle", "target")
    for method in METHODS:
        yield (
            f"run --method {method} --suite lab --device cpu --force",
            partial(sb.run, method, "lab", device="cpu", force=True, progress=False),
        )
    result = next(Path("results/lab").glob("glimpse*.json"))
    yield (
        f"reconstruct {result} speckle --out new.npy --replace",
        partial(sb.reconstruct, result, "speckle", "new.npy", replace=True),
    )
    yield f"verify {result}", partial(sb.verify, result)
    yield f"verify {result} --rescore", partial(sb.verify, result, rescore=True)
    yield (
        f"export {result} --out model.onnx --replace",
        partial(sb.export, result, "model.onnx", replace=True),
    )
    yield "leaderboard --format html", lambda: sb.leaderboard("results").save("site", "html")
    shutil.copytree("results", "baseline")
    yield "compare baseline results", partial(sb.compare, "baseline", "results")
    yield "cache list", sb.list_cache


if __name__ == "__main__":
    for name, size in SIZES.items():
        print("{}: {:,} pairs of {}×{}. Seconds by command line, and by Python".format(name, *size))
        with scratch():
            write_frames(*size)
            for line, call in jobs():
                shell = shell_seconds([*COMMAND, *line.split()])
                print(f"{shell:7.2f} {seconds(call):7.2f}  {line}", flush=True)
