"""A multimode fibre: a random transmission matrix, which drifts after it is calibrated."""

from dataclasses import replace

import numpy as np

import scatterbench as sb
from scatterbench_datasets import FIBER_DRIFTS, FULL_WELL
from scatterbench_datasets.camera import Camera
from scatterbench_datasets.chunks import Columns, in_chunks
from scatterbench_datasets.objects import BRIGHTNESS, of_kind
from scatterbench_datasets.optics import intensity
from scatterbench_datasets.streams import Complex, FrameStreams, Real, stream
from scatterbench_datasets.targets import Display

SIDE = 16
DISPLAY = Display(size=16, canvas=16)
# A frame's mean level for each unit of the target's mean. It is low, as speckle has a long tail.
EXPOSURE = 0.75


def transmission_matrix(seed: int, correlation: float) -> Complex:
    """ρ·T + √(1 − ρ²)·T′, from target pixels to camera pixels. Each row has unit expected norm."""
    inputs = DISPLAY.canvas**2
    real, imaginary = stream(seed, "fiber").standard_normal((2, 2, SIDE**2, inputs))
    calibrated, other = (real + 1j * imaginary) / np.sqrt(2 * inputs)
    return correlation * calibrated + np.sqrt(1 - correlation**2) * other


def transmit(scene: Real, matrix: Complex) -> Real:
    """The light that reaches the camera."""
    field = np.sqrt(scene).reshape(-1, matrix.shape[1]) @ matrix.T
    return EXPOSURE * intensity(field).reshape(*scene.shape[:-2], SIDE, SIDE)


def build(
    split: str, seed: int, objects: str = "digits", photons: int = FULL_WELL, **sizes: int
) -> sb.Pairs:
    pool = "test" if split in FIBER_DRIFTS else split
    shown = of_kind(objects, pool, seed, sizes[pool])
    camera, display = Camera(photons), replace(DISPLAY, percent=BRIGHTNESS[objects])
    correlation = FIBER_DRIFTS.get(split, 1.0)
    matrix = transmission_matrix(seed, correlation)

    def record_chunk(chunk: slice) -> Columns:
        target = display.show(shown.images[chunk, None])
        light = transmit(target / 255, matrix)
        return camera.expose(light, FrameStreams(seed, f"fiber {split}", shown.ids[chunk])), target

    speckle, target = in_chunks(record_chunk, len(shown))
    labels = {**shown.labels(), "correlation": np.full(len(shown), correlation)}
    calibrated = transmission_matrix(seed, 1.0)[None]
    calibration = sb.Calibration(matrices=calibrated, **camera.response(EXPOSURE))
    return sb.Pairs(speckle, target, labels, calibration)
