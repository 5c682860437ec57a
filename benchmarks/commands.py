"""What the benchmark scripts share: the command line, in a scratch folder with an empty cache."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

COMMAND = [str(Path(sys.executable).with_name("scatterbench"))]
MAIN_JOB = ("run", "--method", "dynaflownet", "--suite", "generalization", "--device", "cpu")


@contextmanager
def scratch(kept: str | None = None) -> Iterator[None]:
    """`kept` names a new folder to work in, which is not removed afterwards."""
    if kept:
        Path(kept).mkdir()
    with tempfile.TemporaryDirectory() as temporary, chdir(kept or temporary):
        os.environ["SCATTERBENCH_CACHE"] = str(Path.cwd() / "cache")
        yield


def start(*arguments: str) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        [*COMMAND, *arguments], stdout=quiet, stderr=quiet, start_new_session=True
    )


def run(*arguments: str) -> list[dict[str, Any]]:
    ran = subprocess.run([*COMMAND, "run", *arguments, "--json"], check=True, capture_output=True)
    return json.loads(ran.stdout)
