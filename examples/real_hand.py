"""Saves a real capture of a hand as a frame of the suite `lensless` (docs/lensless.md).

python examples/real_hand.py hand.npy
"""

import sys

import numpy as np

import scatterbench as sb
from scatterbench_datasets.lensless import capture

# The exposure is unknown. With its brightest pixel at this level, the hand is about 0 to 1.
PEAK = 0.2

counts = capture("hand")
pedestal = sb.load_dataset("lensless", "train", preset="smoke").calibration.pedestal
np.save(sys.argv[1], (PEAK * counts / counts.max() + pedestal).astype(np.float32))
