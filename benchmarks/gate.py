"""Tries the gate on real runs: unchanged code 20 times, a 0.3 dB loss, and a 30% slowdown."""

from pathlib import Path

from commands import scratch

import scatterbench as sb

COMPARISONS = 20
METHOD = """
from torch import nn

import scatterbench as sb

class Planted(sb.Method):
    def __init__(self, geometry):
        super().__init__(geometry)
        self.work = nn.Sequential(nn.Conv2d(1, 8, 3), nn.Conv2d(8, 8, 3), nn.Conv2d(8, 1, 3))

    def forward(self, speckle):
        nothing = 0 * sum(self.work(speckle).mean() for _ in range({calls}))
        return (speckle - speckle.mean((2, 3), keepdim=True)) / 2 + {glare} + nothing
"""


def run(folder: str, calls: int = 10, glare: float = 0.0) -> float:
    """The method's PSNR on digits, timed afresh."""
    Path("method.py").write_text(METHOD.format(calls=calls, glare=glare))
    options = {"preset": "smoke", "device": "cpu", "progress": False, "retime": True}
    result = sb.run("method.py:Planted", "fidelity", results=folder, **options)[0].result
    return result.sets["digits"].summary["psnr"].mean


def verdict(folder: str) -> str:
    return sb.compare("baseline", folder, in_turns=True).verdict


if __name__ == "__main__":
    with scratch():
        baseline = run("baseline", glare=0.03)
        print(f"a loss of {baseline - run('worse', glare=0.0495):.2f} dB: {verdict('worse')}")
        run("slower", calls=13, glare=0.03)
        print(f"30% more work: {verdict('slower')}")
        alarms = 0
        for _ in range(COMPARISONS):
            run("same", glare=0.03)
            alarms += verdict("same") != "ok"
        print(f"unchanged code: {alarms} alarms in {COMPARISONS} comparisons")
