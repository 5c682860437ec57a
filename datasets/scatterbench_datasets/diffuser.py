"""Thin diffusers within the memory effect: each convolves the object with its own speckle."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

import scatterbench as sb
from scatterbench_datasets import FULL_WELL
from scatterbench_datasets.camera import Camera
from scatterbench_datasets.chunks import Columns, in_chunks
from scatterbench_datasets.objects import BRIGHTNESS, of_kind
from scatterbench_datasets.optics import Pupil
from scatterbench_datasets.streams import FrameStreams, Real, stream
from scatterbench_datasets.targets import Display

SIDE = 64
DISPLAY = Display(size=16, canvas=16)
# Wider than the camera by one object, so that the convolution does not wrap round.
GRID = SIDE + DISPLAY.canvas
PUPIL = Pupil(GRID, cutoff=0.25)
# A frame's mean level for each unit of the target's mean.
EXPOSURE = 2.0

SEEN = (0, 1, 2, 3)
# The diffusers that a split's frames take in turn.
DIFFUSERS = {
    "train": SEEN,
    "val": (*SEEN, 4, 5, 6, 7),
    "test": SEEN,
    "unseen": tuple(range(8, 24)),
}


def point_spread(seed: int, diffuser: int) -> Real:
    """The unit-mean speckle of a pupil with random phases."""
    phase = stream(seed, "diffuser", diffuser).uniform(0, 2 * np.pi, PUPIL.modes)
    return PUPIL.speckle(np.exp(1j * phase))


def transmit(scene: Real, spread: Real) -> Real:
    """The light that reaches the camera."""
    image = fft.irfft2(fft.rfft2(scene, (GRID, GRID)) * fft.rfft2(spread))
    return EXPOSURE * image[..., -SIDE:, -SIDE:] / DISPLAY.canvas**2


def build(
    split: str, seed: int, objects: str = "digits", photons: int = FULL_WELL, **sizes: int
) -> sb.Pairs:
    pool = "test" if split == "unseen" else split
    shown = of_kind(objects, pool, seed, sizes[pool])
    camera, display = Camera(photons), replace(DISPLAY, percent=BRIGHTNESS[objects])
    spreads = np.stack([point_spread(seed, number) for number in DIFFUSERS[split]])
    turn: NDArray[np.int64] = np.arange(len(shown)) % len(spreads)

    def record_chunk(chunk: slice) -> Columns:
        target = display.show(shown.images[chunk, None])
        light = transmit(target / 255, spreads[turn[chunk], None])
        streams = FrameStreams(seed, f"diffuser {split}", shown.ids[chunk])
        return camera.expose(light, streams), target

    speckle, target = in_chunks(record_chunk, len(shown))
    diffuser = np.array(DIFFUSERS[split])[turn]
    condition = np.where(np.isin(diffuser, SEEN), "seen", "unseen")
    labels = {**shown.labels(), "diffuser": diffuser, "condition": condition}
    calibration = sb.Calibration(
        psfs=np.stack([point_spread(seed, number) for number in SEEN]),
        offset=(DISPLAY.canvas, DISPLAY.canvas),
        **camera.response(EXPOSURE / DISPLAY.canvas**2),
    )
    return sb.Pairs(speckle, target, labels, calibration)
