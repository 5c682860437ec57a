"""How quickly an ONNX model opens and answers, beside its row's latency, which is timed again.

python benchmarks/live_model.py RESULT.json MODEL.onnx
"""

import statistics
import subprocess
import sys
import time

import numpy as np

import scatterbench as sb
from scatterbench.models.trained import load_trained
from scatterbench.prediction.stopwatch import warmed_up
from scatterbench.protocol.timing import sample_calls
from scatterbench.runs.plan.suites import validation_speckle

OPENING = """
import sys, time
started = time.perf_counter()
import scatterbench as sb
sb.load_model(sys.argv[1])
print(time.perf_counter() - started)
assert "torch" not in sys.modules
"""
ROUNDS, SECONDS = 6, 0.3

if __name__ == "__main__":
    result, file = sb.load_result(sys.argv[1]), sys.argv[2]
    command = [sys.executable, "-c", OPENING, file]
    opening = statistics.median(float(subprocess.check_output(command)) for _ in range(5))
    print(f"import and load_model, in a new process: {opening:.2f} s")

    frames, model = np.array(validation_speckle(result.protocol)[:64]), sb.load_model(file)
    board = warmed_up(load_trained(result, "cpu").predictor(frames), frames, 1, 1.0)
    samples = {"board": [], "model": []}
    for _ in range(ROUNDS):
        samples["board"] += sample_calls(board, SECONDS, 3)
        samples["model"] += sample_calls(lambda turn: model(frames[turn % 64]), SECONDS, 3)
    theirs, ours = map(statistics.median, samples.values())
    print(f"the board's call: {theirs:.3f} ms; model(frame): {ours:.3f} ms, {ours / theirs:.2f}×")
    started = time.perf_counter()
    for turn in range(count := int(2000 / ours)):
        model(frames[turn % 64])
    print(f"frames a second, sustained: {count / (time.perf_counter() - started):,.0f}")
