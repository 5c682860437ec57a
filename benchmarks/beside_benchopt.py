"""The harness's own overhead beside that of benchopt, whose command must be on the PATH."""

from pathlib import Path

from commands import COMMAND, MAIN_JOB, scratch
from stopwatch import shell_seconds

REPEATS = 9
# The least that a benchmark of networks can do: import torch, and hand its input back.
PEER_FILES = {
    "objective.py": """
from benchopt import BaseObjective

class Objective(BaseObjective):
    name, sampling_strategy = "error", "run_once"
    def set_data(self, frames): self.frames = frames
    def get_objective(self): return {"frames": self.frames}
    def get_one_result(self): return {"images": self.frames}
    def evaluate_result(self, images): return {"value": float((images - self.frames).mean())}
""",
    "datasets/blank.py": """
import numpy as np
from benchopt import BaseDataset

class Dataset(BaseDataset):
    name = "blank"
    def get_data(self): return {"frames": np.zeros((8, 64, 64))}
""",
    "solvers/identity.py": """
import torch
from benchopt import BaseSolver

class Solver(BaseSolver):
    name = "identity"
    def set_objective(self, frames): self.frames = frames
    def run(self, _): self.images = torch.from_numpy(self.frames).numpy()
    def get_result(self): return {"images": self.images}
""",
}
RACES = {
    "--help": ([*COMMAND, "--help"], ["benchopt", "--help"]),
    "a fully cached run": (
        [*COMMAND, *MAIN_JOB, "--preset", "smoke"],
        ["benchopt", "run", "peer", "--no-plot"],
    ),
}

if __name__ == "__main__":
    with scratch():
        for name, text in PEER_FILES.items():
            (file := Path("peer", name)).parent.mkdir(exist_ok=True)
            file.write_text(text)
        for race, lines in RACES.items():
            for words in lines:
                shell_seconds(words)  # Fills its cache.
            ours, theirs = (shell_seconds(words, REPEATS) for words in lines)
            print(f"{race}: {ours:.2f} s, and {theirs:.2f} s for benchopt")
