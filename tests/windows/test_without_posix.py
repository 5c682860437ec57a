"""A lab's whole way, on Linux under the sitecustomize.py beside this file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import scatterbench as sb
from scatterbench.machine import find_devices
from support import run_toy, write

STEPS = 14
METHOD = """
    import os, time
    import psutil
    from torch import nn

    class Net(nn.Conv2d):
        def __init__(self):
            super().__init__(1, 1, 3, padding=1)

        def forward(self, speckle):
            if self.training and len(speckle) == 4:
                with open("steps", "a") as log:
                    print("spawn_main" in " ".join(psutil.Process().cmdline()), file=log)
                time.sleep(0.1)
            return super().forward(speckle)
"""
IMPORT = """
    from scatterbench.cli.main import main

    for extra in [], ["--replace"]:
        sources = ["--speckle", "lab.npz:camera", "--target", "lab.npz:shown"]
        assert not main(["data", "import", "lab", *sources, *extra], standalone_mode=False)
    for line in "export lab --out lab.zip", "import copy --bundle lab.zip", "remove copy":
        assert not main(["data", *line.split()], standalone_mode=False)
"""
WORK = f"""
    import signal, threading, time
    from pathlib import Path
    import numpy as np
    import scatterbench as sb
    from scatterbench.cli.main import main

    def steps():
        return len(Path("steps").read_text().split())

    def press_ctrl_c():
        while steps() < 7:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    run = ["run", "--method", "net.py:Net[train_steps={STEPS}]", "--suite", "lab", "--reuse"]
    run += ["--preset", "smoke", "--device", "cpu"]
    for code in 130, 0:
        try:
            main(run)
        except SystemExit as exit:
            assert (exit.code, steps() < {STEPS}) == (code, bool(code))
    [result] = Path("results").rglob("net*.json")
    sb.reconstruct(result, "lab.npz:camera", out="out.npy", device="cpu")
    own = sb.evaluate(lambda x: x, "lab", name="own", preset="smoke", device="cpu", timing=False)
    np.save("own.npy", own.reconstructions())
    sb.leaderboard("results").save("board.md", "markdown")
    sb.clear_cache()
"""


def python(script):
    command = [sys.executable, write("script.py", script)]
    environment = {**os.environ, "REFUSALS": str(Path("refusals").absolute()), "PYTHONUTF8": "0"}
    if sys.platform == "linux":
        folders = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        # The same name as here, or the controls would be timed again.
        environment["PROCESSOR_IDENTIFIER"] = find_devices("cpu")[0].hardware.cpu
        environment["PYTHONPATH"] = os.pathsep.join(folders)
    done = subprocess.run(command, env=environment, capture_output=True, errors="replace")
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr


def test_a_lab_imports_runs_stops_resumes_reconstructs_and_ranks(empty_cache):
    frames = np.random.default_rng(0).random((40, 16, 16), np.float32)
    np.savez("lab.npz", camera=frames, shown=frames)
    write("net.py", METHOD)
    write("steps", "")
    write("refusals", "")
    python(IMPORT)
    run_toy("black", "lab")  # The controls, which are quicker from the fork server.
    python(WORK)

    assert Path("refusals").read_text() == ""
    spawned = Path("steps").read_text().split()
    # Resuming takes the first two steps again, and the one after the checkpoint.
    assert set(spawned) == {"True"} and STEPS <= len(spawned) <= STEPS + 3
    [path] = Path("results").rglob("net*.json")
    result = json.loads(path.read_bytes())
    assert result["training"]["peak_memory_mb"] > 50
    assert ('"net.py:Net[' in result["command"]) == (sys.platform != "darwin")
    tested = [np.flatnonzero((frames == one).all((1, 2)))[0] for one in np.load("own.npy")]
    errors = (np.load("out.npy")[tested] - frames[tested]) ** 2
    scored = sb.load_result(path).sets["test"].scores["psnr"]
    np.testing.assert_allclose(scored, -10 * np.log10(errors.mean((1, 2))), atol=0.01)
    assert "net.Net" in Path("board.md").read_text("utf-8")
