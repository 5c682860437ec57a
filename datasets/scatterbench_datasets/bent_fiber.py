"""Digits computed through a real fibre, whose matrix was measured as it was pressed."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

import scatterbench as sb
from scatterbench_datasets import FIBER_PRESSES, FULL_WELL
from scatterbench_datasets.camera import CAMERA, Camera
from scatterbench_datasets.chunks import Columns, in_chunks
from scatterbench_datasets.objects import BRIGHTNESS, Objects, join, of_kind
from scatterbench_datasets.optics import intensity
from scatterbench_datasets.packaged import packaged
from scatterbench_datasets.streams import Complex, FrameStreams, Real, stream
from scatterbench_datasets.targets import Display

SIDE, MODES = 41, 55
DISPLAY = Display(size=29, canvas=35)
# The brightest lobes come near to filling the camera's well.
EXPOSURE = 5e4
STEP_UM = 2
# Validation stops halfway, so that nothing is tuned on the rest of the press.
DEEPEST_UM = {"val": 34, "pressing": 70}


def transmit(scene: Real, deformation_um: NDArray[np.int64]) -> Real:
    """The light of N scenes, each through the fibre at its own deformation."""
    amplitudes = np.sqrt(scene).reshape(len(scene), -1) @ _input_modes().T
    leaving = np.einsum("npij,nj->npi", _mode_matrices()[deformation_um // STEP_UM], amplitudes)
    return EXPOSURE * intensity(leaving @ _to_camera().T).sum(1).reshape(-1, SIDE, SIDE)


def calibration() -> sb.Calibration:
    """At rest: a matrix for each polarisation."""
    matrices = _to_camera() @ _mode_matrices()[0]
    return sb.Calibration(matrices=matrices, modes=_input_modes(), **CAMERA.response(EXPOSURE))


def stills(
    split: str, seed: int, objects: str = "digits", photons: int = FULL_WELL, **sizes: int
) -> sb.Pairs:
    pool = "test" if split in FIBER_PRESSES else split
    shown = of_kind(objects, pool, seed, sizes[pool])
    deformation = np.full(len(shown), FIBER_PRESSES.get(split, 0))
    return _record(shown, deformation, seed, f"bent fiber {split}", BRIGHTNESS[objects], photons)


def sequences(
    split: str,
    seed: int,
    each_step: int,
    clip_frames: int,
    objects: str = "digits",
    photons: int = FULL_WELL,
    **sizes: int,
) -> sb.Pairs:
    """Every frame shows a new object. Training clips are at rest, and the others are pressed."""
    if split == "train":
        course = np.zeros(clip_frames, dtype=np.int64)
        shown = of_kind(objects, split, seed, sizes[split] * clip_frames)
    else:
        course = np.arange(0, DEEPEST_UM[split] + 1, STEP_UM).repeat(each_step)
        pool = of_kind(objects, "test" if split == "pressing" else split, seed, len(course))
        orders = (stream(seed, "press", n).permutation(len(pool)) for n in range(sizes[split]))
        shown = join([pool.take(order) for order in orders])
    sequence, frame = np.divmod(np.arange(len(shown)), len(course))
    labels = {"sequence": sequence, "frame": frame}
    if split == "pressing":
        labels["part"] = np.where(course[frame] == course[-1], "last", "")
    return _record(
        shown,
        course[frame],
        seed,
        f"bent fiber {split} sequences",
        BRIGHTNESS[objects],
        photons,
        **labels,
    )


def _record(
    shown: Objects,
    deformation_um: NDArray[np.int64],
    seed: int,
    purpose: str,
    percent: int,
    photons: int,
    **labels: NDArray[np.generic],
) -> sb.Pairs:
    def record_chunk(chunk: slice) -> Columns:
        target = replace(DISPLAY, percent=percent).show(shown.images[chunk, None])
        light = transmit(target[:, 0] / 255, deformation_um[chunk])[:, None]
        streams = FrameStreams(seed, purpose, range(len(shown))[chunk])
        return Camera(photons).expose(light, streams), target

    speckle, target = in_chunks(record_chunk, len(shown))
    labels |= {**shown.labels(), "deformation_um": deformation_um}
    return sb.Pairs(speckle, target, labels, calibration())


@cache
def _input_modes() -> Complex:
    return packaged("bent-fiber")["input_modes"].reshape(MODES, -1).astype(complex)


@cache
def _mode_matrices() -> Complex:
    """By deformation and polarisation."""
    return packaged("bent-fiber")["matrices"].reshape(-1, 2, MODES, MODES).astype(complex)


@cache
def _to_camera() -> Complex:
    return packaged("bent-fiber")["output_modes"].reshape(MODES, -1).astype(complex).conj().T
