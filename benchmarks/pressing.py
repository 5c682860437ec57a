"""Draws docs/tracker.png: PCC against the press, with the matrix followed and with it held."""

import numpy as np
from matplotlib.figure import Figure

import scatterbench as sb

METHODS = {
    "tracker": "tracker",
    "tracker[bend=0]": "tracker, with its matrix held",
    "phase-retrieval": "phase-retrieval",
    "mean-image": "the mean image",
}
SHOWN_UM, VALIDATED_UM = [0, 20, 40, 60, 70], 34

figure = Figure((6, 3.2), layout="constrained")
axes = figure.subplots()
print("µm:", SHOWN_UM)
for method, name in METHODS.items():
    run = sb.run(method, "bent-fiber-live", preset="quick", device="cpu")[0]
    assert run.result
    pressing = run.result.sets["pressing"]
    steps, step = np.unique(pressing.labels["deformation_um"], return_inverse=True)
    curve = np.bincount(step, pressing.scores["pcc"]) / np.bincount(step)
    axes.plot(steps, curve, ".-", label=name)
    print(name, curve[np.isin(steps, SHOWN_UM)].round(3), f"mean {curve.mean():.3f}", flush=True)
axes.axvspan(0, VALIDATED_UM, color="0.94", label="grey: seen in validation")
axes.set(xlabel="Press (µm)", ylabel="Mean PCC", xlim=(0, 70), ylim=(0.3, 1))
axes.set_title("Measured medium, computed frames", fontsize="medium")
axes.legend(frameon=False, loc="lower left", fontsize="small")
figure.savefig("docs/tracker.png", dpi=110)
