"""Clothes and photographs computed through the measured PSF of a real lensless camera."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import signal

import scatterbench as sb
from scatterbench_datasets import LENSLESS_FULL_WELL, objects
from scatterbench_datasets.camera import Camera
from scatterbench_datasets.chunks import Columns, in_chunks
from scatterbench_datasets.packaged import packaged
from scatterbench_datasets.streams import FrameStreams, Real, stream
from scatterbench_datasets.targets import Display

BINNING, SHAPE = 4, (75, 100)
# The canvas holds the real hand, and objects stray all over it, so that networks learn all of it.
CANVAS, SIZE = (48, 80), 40
DISPLAY = Display(size=SIZE, canvas=SIZE)
CAMERA = Camera(full_well=LENSLESS_FULL_WELL, bits=12)
# The side of a corner of the sensor that the PSF leaves dark.
DARK_CORNER = 20


@cache
def point_spread() -> Real:
    """It sums to 1."""
    spread = np.maximum(capture("psf"), 0)
    return spread / spread.sum()


def capture(name: str) -> Real:
    """The real "psf" or "hand", in counts above the dark level, at the size of our frames."""
    files = packaged("lensless")
    dark = files["psf"][:DARK_CORNER, :DARK_CORNER].mean(dtype=float)
    blocks = files[name].reshape(SHAPE[0], BINNING, SHAPE[1], BINNING)
    return blocks.mean((1, 3), dtype=float) - dark


def convolve(scene: Real) -> Real:
    """The centre of the full linear convolution, for …×h×w scenes."""
    spread = np.broadcast_to(point_spread(), (*scene.shape[:-2], *SHAPE))
    return signal.fftconvolve(spread, scene, "same", axes=(-2, -1))


@cache
def exposure() -> float:
    """A white object nearly fills the well at its brightest pixel. Rounded, for every machine."""
    return float(f"{0.95 / convolve(np.ones((SIZE, SIZE))).max():.3g}")


def build(split: str, seed: int, photons: int = LENSLESS_FULL_WELL, **sizes: int) -> sb.Pairs:
    pool = split if split in sizes else "test"
    clothes = {"fashion": sizes[pool], "photos": 0}.get(split, (sizes[pool] + 1) // 2)
    groups = [objects.fashion(pool, seed, clothes)] if clothes else []
    groups = [replace(group, images=DISPLAY.show(group.images)) for group in groups]
    if patches := sizes[pool] - clothes:
        groups.append(objects.photos(pool, seed, patches, SIZE))
    shown = objects.join(groups)
    scenes = np.zeros((len(shown), 1, *CANVAS), np.uint8)
    for scene, image, number in zip(scenes[:, 0], shown.images, shown.ids, strict=True):
        top, left = stream(seed, f"place {pool}", number).integers(np.array(CANVAS) - SIZE + 1)
        scene[top : top + SIZE, left : left + SIZE] = image

    camera = replace(CAMERA, full_well=photons)

    def record_chunk(chunk: slice) -> Columns:
        streams = FrameStreams(seed, f"lensless {pool}", shown.ids[chunk])
        return camera.expose(exposure() * convolve(scenes[chunk] / 255), streams), scenes[chunk]

    speckle, target = in_chunks(record_chunk, len(shown))
    calibration = sb.Calibration(psfs=point_spread()[None], **camera.response(exposure()))
    return sb.Pairs(speckle, target, shown.labels(), calibration)
