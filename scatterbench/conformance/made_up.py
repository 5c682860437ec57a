"""The few pairs on which `plugin check` trains a method."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from scatterbench.data.calibration import Calibration
from scatterbench.data.pairs import RGB, Pairs
from scatterbench.medium import medium_of
from scatterbench.training.method import Geometry

FRAMES, CLIP_LENGTH, MODES = 24, 4, 12
CLIPS = {"sequence": np.arange(FRAMES) // CLIP_LENGTH}


def made_up_pairs(geometry: Geometry, calibrated: bool) -> Iterator[Pairs]:
    """Through a veil. If `calibrated`, first through a convolution and through a matrix."""
    rng, sizes = np.random.default_rng(0), (geometry.speckle, geometry.target)
    blobs = torch.from_numpy(rng.random((FRAMES, 1, 5, 5), np.float32) ** 3)
    veiled, target = (torch.nn.functional.interpolate(blobs, s, mode="bilinear") for s in sizes)
    for medium in _calibrations(geometry, rng) if calibrated else ():
        light = medium_of(medium, *sizes)(target)[:, 0].numpy()
        scaled = replace(medium, gain=float(1 / light.max()))
        yield Pairs(light / light.max(), target[:, 0].numpy(), CLIPS, scaled)
    speckle = np.clip((0.1 + veiled.numpy() / 2) * rng.gamma(4, 0.25, veiled.shape), 0, 1)
    yield Pairs(speckle[:, 0].astype(np.float32), target[:, 0].numpy(), CLIPS)


def in_colour(pairs: Pairs) -> Pairs:
    """Each channel shows another clip of the grey pairs."""
    speckle, target = (
        np.stack([np.roll(frames, c * CLIP_LENGTH, 0) for c in range(RGB)], -1)
        for frames in (pairs.speckle, pairs.target)
    )
    return replace(pairs, speckle=speckle, target=target)


def first_pairs(pairs: Pairs) -> Pairs:
    first = pairs.take(np.arange(FRAMES) % len(pairs))
    return replace(first, labels={**first.labels, **CLIPS})


def _calibrations(geometry: Geometry, rng: np.random.Generator) -> Iterator[Calibration]:
    yield Calibration(psfs=rng.random((1, *geometry.speckle)) ** 50)
    camera, target = (
        np.exp(2j * np.pi * rng.random((MODES, height * width)))
        for height, width in (geometry.speckle, geometry.target)
    )
    yield Calibration(matrices=camera.T[None], modes=target)
