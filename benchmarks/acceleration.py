"""Each figure beside plain eager PyTorch: python benchmarks/acceleration.py [run's flags]."""

import sys

from commands import run, scratch

import scatterbench as sb

DEFAULT = ["--method", "dynaflownet[train_steps=100]"]


def figures(path: str) -> dict[str, float]:
    result = sb.load_result(path)
    training, timing = result.training, result.timing
    return {
        "training step, ms": 1e3 * training.seconds / max(training.steps, 1),
        "training memory, MB": training.peak_memory_mb,
        "latency, ms": timing.latency_ms.median,
        "batched, ms a frame": 1e3 / timing.throughput_fps,
    }


if __name__ == "__main__":
    arguments = [*(sys.argv[1:] or DEFAULT), "--suite", "fidelity.val"]
    with scratch():
        for fast, plain in zip(run(*arguments), run(*arguments, "--no-accelerate"), strict=True):
            print(f"{fast['method']}, {fast['preset']}: plain, accelerated, ratio")
            ours = figures(fast["path"])
            for name, theirs in figures(plain["path"]).items():
                print(f"  {name:20} {theirs:9.2f} {ours[name]:9.2f} {theirs / ours[name]:6.2f}")
            shift = sb.verify(fast["path"], rescore=True, accelerate=False).shifts["val.psnr"]
            print(f"  the same weights on the plain path: {shift:+.6f} dB")
