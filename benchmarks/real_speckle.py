"""Scores on the measured diffusers of docs/real-speckle.md, which are not included here.

Give the folder that holds `raw data` and `targets`, and then options of `scatterbench run`.
"""

import subprocess
import sys
from pathlib import Path

from commands import COMMAND, scratch

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    speckle = folder / "raw data/220grit{condition}/{split}/{id}.tif"
    target = folder / "targets/{split}/{id}.png"
    with scratch():
        for arguments in (
            ("data", "import", "grit", "--speckle", speckle, "--target", target, "--unseen", "3"),
            ("run", "--suite", "grit", "--preset", "quick", "--device", "cpu", *sys.argv[2:]),
        ):
            subprocess.run([*COMMAND, *arguments], check=True)
