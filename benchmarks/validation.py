"""The share of a training that goes on validating, in `quick` with a quarter of its steps.

python benchmarks/validation.py unet glimpse dynaflownet bbdm
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

import scatterbench as sb
from scatterbench.plugin.options import preset_values
from scatterbench.prediction.validation import TwinValidator
from scatterbench.progress import Monitor
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.loading import factory, load_target
from scatterbench.training.replay.checkpoints import Checkpoints

SIZE, CPU = (64, 64), torch.device("cpu")
target = np.random.default_rng(0).random((600, *SIZE), np.float32)
pairs, specs = sb.Pairs(target / 2, target), {s.name: s for s in sb.list_specs("methods")}
samples = dict.fromkeys(("train", "val"), sb.Samples(pairs, CPU))

for name in sys.argv[1:]:
    options = preset_values(specs[name].options, "quick")
    options["train_steps"] //= 4
    build = partial(factory(load_target(specs[name].target), options), sb.Geometry(SIZE, SIZE))
    method, acceleration = build(), Acceleration(CPU)
    validator = TwinValidator(build, pairs, None, acceleration, 0)
    with tempfile.TemporaryDirectory() as folder:
        saved = Checkpoints(Path(folder))
        training = sb.Training(method, samples, 0, acceleration, saved, Monitor(), None, validator)
        method.fit(training)
    took = training.history()
    print(
        f"{name}: {took.validation_seconds / took.seconds:.1%} of {took.seconds:.0f} s, "
        f"{len(took.validation_steps)} points of {took.validation_frames[-1]} frames",
        flush=True,
    )
