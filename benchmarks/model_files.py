"""Exports every built-in method, and compares each file's images with its result's.

python benchmarks/model_files.py [METHOD]...

The weights are of the `smoke` preset, on imports that crop, resize and rescale. The files are
opened with an empty cache.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from commands import scratch
from scipy.signal import fftconvolve

import scatterbench as sb

PAIRS, SIDE, MARGIN, WHITE = 80, 32, 3, 4095


def import_camera(name: str, light: np.ndarray, targets: np.ndarray, **medium: str) -> np.ndarray:
    """Import light as a 12-bit camera with finer pixels and a wider view sees it."""
    fine = np.pad(light.repeat(2, 1).repeat(2, 2), [(0, 0), *[(MARGIN, MARGIN)] * 2], "edge")
    frames = np.rint(fine / fine.max() * WHITE).astype(np.uint16)
    np.savez(f"{name}.npz", x=frames, y=targets)
    sizes = {"speckle_crop": (2 * SIDE, 2 * SIDE), "speckle_size": (SIDE, SIDE)}
    sb.import_dataset(name, f"{name}.npz:x", f"{name}.npz:y", **sizes, **medium)
    return frames[-6:]


def suites() -> dict[str, np.ndarray]:
    """Each suite, with some frames of its camera. A method runs on the first that it can."""
    generator = np.random.default_rng(0)
    targets = generator.random((PAIRS, SIDE // 2, SIDE // 2), np.float32) ** 3
    large, psf = targets.repeat(2, 1).repeat(2, 2), generator.random((7, 7)) ** 4
    matrix = generator.normal(size=(SIDE**2, targets[0].size, 2)) @ [1, 1j]
    np.savez("medium.npz", psf=psf, matrix=matrix)
    blurred = fftconvolve(large, psf[None], "same", axes=(1, 2)).clip(0)
    speckle = np.abs(np.sqrt(targets).reshape(PAIRS, -1) @ matrix.T).reshape(-1, SIDE, SIDE) ** 2
    return {
        "blur": import_camera("blur", blurred, large, psf="medium.npz:psf"),
        "scramble": import_camera("scramble", speckle, targets, matrix="medium.npz:matrix"),
        # No import gives a fibre's modes.
        "bent-fiber": sb.load_dataset("bent-fiber", "val", preset="smoke").speckle[:6],
    }


def difference(run: sb.Run, file: str, frames: np.ndarray) -> str:
    np.save("frames.npy", frames)
    options = {"sequences": True, "replace": True, "device": "cpu"}
    expected = np.load(sb.reconstruct(run.path, "frames.npy", "out.npy", **options))
    started = time.process_time()
    try:
        sb.export(run.path, file, replace=True)
    except sb.ScatterbenchError as error:
        return str(error)
    seconds, cache = time.process_time() - started, os.environ["SCATTERBENCH_CACHE"]
    os.environ["SCATTERBENCH_CACHE"] = str(Path("empty").absolute())
    try:
        model = sb.load_model(file, device="cpu")
        live = [model(frame) for frame in frames]
        stored = np.load(sb.reconstruct(file, "frames.npy", "out.npy", **options))
    finally:
        os.environ["SCATTERBENCH_CACHE"] = cache
    largest = np.abs(np.array([live, stored]) - expected).max()
    return f"differs by {largest:.0e}, exported in {seconds:.0f} s of CPU"


if __name__ == "__main__":
    with scratch():
        cameras = suites()
        for method in sys.argv[1:] or [spec.name for spec in sb.list_specs("methods")]:
            for suite, frames in cameras.items():
                runs = sb.run(method, suite, preset="smoke", device="cpu", progress=False)
                if (run := runs[0]).status == "ok":
                    for file in ("model.safetensors", "model.onnx"):
                        print(f"{method}, {file}: {difference(run, file, frames)}", flush=True)
                    break
            else:
                print(f"{method} did not run: {run.reason or run.result.error}", flush=True)
