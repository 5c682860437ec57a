import runpy
from pathlib import Path

import pytest

from support import ROOT


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ('File "/srv/lab/net.py", line 3', 'File "net.py", line 3'),
        (r"C:\Users\someone\net.py:3: failed", "net.py:3: failed"),
        ("../../opt/env/torch/cuda.py:9", "cuda.py:9"),
        ("No room in /home/Some One", "No room in …"),
        ("/home/Some One/lab/net.py", "net.py"),
        ("| Frames/s | EPYC (26/2) | tests/training/a.py |",) * 2,
    ],
)
def test_the_report_of_gpu_check_holds_no_paths(text, sent, monkeypatch):
    without_paths = runpy.run_path(str(ROOT / "benchmarks/gpu_check.py"))["without_paths"]
    monkeypatch.setattr(Path, "home", lambda: Path("/home/Some One"))
    assert without_paths(text.replace("/home/Some One", str(Path.home()))) == sent
