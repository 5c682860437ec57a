"""`admm` beside the packages `lensless` and `deepinv`: the time to the same PSNR on `fashion`.

    python benchmarks/deconvolution.py --lensless LENSLESS/bin/python --deepinv DEEPINV/bin/python

Each solver runs in its own environment's Python, and is tuned for each number of iterations by the
same search on the same validation frames. The other solvers get our first guess for nothing, and
the target's place on the sensor wherever they can take it. Their set-up is not timed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

TUNING_FRAMES, TEST_FRAMES = 8, 16
# Each solver's package, its numbers of iterations, and the settings from which tuning starts.
SOLVERS = {
    "admm": ("scatterbench", (2, 4, 6, 8, 10, 14, 20, 30), (2**-4, 2**-2, 1, 1)),
    "lensless ADMM": ("lensless", (5, 10, 30, 100), (2**-6, 2**-4, 2**-1, 2**-3)),
    "lensless FISTA": ("lensless", (30, 100, 300), (1,)),
    "deepinv FISTA": ("deepinv", (30, 100, 300), (2**-4, 1, 2**-1)),
    "deepinv ADMM": ("deepinv", (3, 10, 30), (2**-4, 2**-1, 2**-3)),
}


def write_problem(path: Path) -> None:
    import scatterbench as sb
    from scatterbench_deconvolution.wiener import Wiener

    calibration = sb.load_dataset("lensless", "train", preset="smoke").calibration
    problem = {"calibration": {**vars(calibration), "psfs": torch.tensor(calibration.psfs)}}
    for split, count in (("val", TUNING_FRAMES), ("fashion", TEST_FRAMES)):
        pairs = sb.load_dataset("lensless", split, preset="quick")
        spread = np.arange(count) * len(pairs) // count
        speckle, target = sb.Samples(pairs, torch.device("cpu")).take(spread)
        wiener = Wiener(
            sb.Geometry.of(speckle.shape, target.shape, calibration), iterations=0, tuning_frames=1
        )
        wiener.penalties.copy_(torch.tensor([2**-3, 2**-2]))
        light, transfer = wiener.blur(speckle)
        problem[split] = speckle, light, wiener(speckle), target
    medium = wiener.blur.medium
    problem |= {"psf": medium.psfs[0] / wiener.blur.norm, "transfer": transfer}
    torch.save(problem | {"grid": medium.grid, "offset": medium.offset}, path)


def tuned(ask: partial, ladder: tuple[int, ...], start: tuple[float, ...]) -> dict[str, list]:
    from scatterbench_deconvolution.tuning import climb

    chosen, settings = {}, np.array(start, float)

    def score(iterations: int, powers: tuple[int, ...]) -> float:
        return ask(iterations, (settings * np.exp2(powers)).tolist(), "val", False)[0]

    for iterations in ladder:
        settings = settings * np.exp2(climb(partial(score, iterations), len(start)))
        chosen[str(iterations)] = settings.tolist()
    return chosen


def ask(worker: subprocess.Popen, *request: object) -> list[float]:
    print(json.dumps(request), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def report(rows: list[tuple]) -> None:
    print("| Solver | Iterations | PSNR | ms, batch 1 | ms, batched | `admm` is faster by |")
    print("|---|---|---|---|---|---|")
    for name, iterations, psnr, single, batched in rows:
        equals = [row for row in rows if row[0] == "admm" and row[2] >= psnr]
        lead = f"{single / equals[0][3]:.1f}×, {batched / equals[0][4]:.1f}×" if equals else "never"
        cells = name, iterations, f"{psnr:.2f}", f"{single:.2f}", f"{batched:.2f}"
        print("|", " | ".join(map(str, cells)), "|", "" if name == "admm" else lead, "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lensless", required=True, help="a Python that has lensless and torch")
    parser.add_argument("--deepinv", required=True, help="a Python that has deepinv")
    parser.add_argument("--settings", type=Path, help="a JSON file that keeps the tuned settings")
    arguments = parser.parse_args()
    kept = arguments.settings
    settings = json.loads(kept.read_text()) if kept and kept.exists() else {}
    pythons = {"scatterbench": sys.executable, **vars(arguments)}
    script, rows = Path(__file__).with_name("deconvolution_solvers.py"), []
    with tempfile.TemporaryDirectory() as folder:
        write_problem(problem := Path(folder, "problem.pt"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        for name, (package, ladder, start) in SOLVERS.items():
            with subprocess.Popen([pythons[package], script, name, problem], **pipes) as worker:
                if name not in settings:
                    settings[name] = tuned(partial(ask, worker), ladder, start)
                    if kept:
                        kept.write_text(json.dumps(settings))
                for count in ladder:
                    figures = ask(worker, count, settings[name][str(count)], "fashion", True)
                    rows.append((name, count, *figures))
    report(rows)


if __name__ == "__main__":
    main()
