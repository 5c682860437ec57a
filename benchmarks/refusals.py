"""Times the refusal of files past their limits, with 2 GB of address space."""

import resource
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
from commands import scratch

import scatterbench as sb
from scatterbench.protocol.result_file import GALLERY_SUFFIX

MEMORY, SIDE = 2 * 10**9, 1 << 15


def refuse(*arguments: str) -> None:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "scatterbench", *arguments],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
    )
    print(f"{time.perf_counter() - start:.2f} s, exit {done.returncode}: {done.stderr.strip()}")


if __name__ == "__main__":
    with scratch():
        result = sb.run("black", "fidelity", preset="smoke", progress=False)[0].path
        gallery = result.with_suffix(GALLERY_SUFFIX)
        packed = zipfile.ZipFile(gallery, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with packed, packed.open("digits.npy", "w", force_zip64=True) as member:
            np.save(member, np.broadcast_to(np.uint8(0), (2, SIDE, SIDE)))
        with Path("huge").open("wb") as file:
            file.truncate(16 << 30)
        refuse("leaderboard", "huge")
        refuse("compare", "results", "huge")
        refuse("leaderboard", "--format", "html")
        refuse("verify", str(result), "--reconstructions", str(gallery))
        refuse("verify", str(result), "--weights", "huge")
