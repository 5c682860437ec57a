"""The three datasets recorded through the mist."""

import numpy as np
from numpy.typing import NDArray

import scatterbench as sb
from scatterbench_datasets import FULL_WELL, MEAN_DEPTH, mist
from scatterbench_datasets.camera import Camera
from scatterbench_datasets.chunks import Columns, in_chunks
from scatterbench_datasets.objects import Objects, join, of_kind
from scatterbench_datasets.objects import shapes as outlines
from scatterbench_datasets.streams import FrameStreams, Real, autoregress
from scatterbench_datasets.targets import Display

DISPLAY = Display(size=48, canvas=mist.SIDE, percent=46)

# In pixels on each axis. Together they give a mean step of half a pixel.
WANDER_SPREAD, WANDER_MEMORY = 2.0, 0.98


def digits(
    split: str,
    seed: int,
    objects: str = "digits",
    photons: int = FULL_WELL,
    depth: float = MEAN_DEPTH,
    **sizes: int,
) -> sb.Pairs:
    return _record(of_kind(objects, split, seed, sizes[split]), seed, "mist stills", depth, photons)


def shapes(
    split: str, seed: int, each: int, photons: int = FULL_WELL, depth: float = MEAN_DEPTH
) -> sb.Pairs:
    return _record(outlines(seed, each), seed, "mist stills", depth, photons)


def sequences(
    split: str,
    seed: int,
    frames: int,
    clip_frames: int,
    objects: str = "digits",
    photons: int = FULL_WELL,
    depth: float = MEAN_DEPTH,
    **sizes: int,
) -> sb.Pairs:
    if split == "still":
        shown = join([of_kind(objects, "test", seed, sizes[split]), outlines(seed, 1)])
        moving = np.zeros(len(shown), dtype=bool)
    elif split == "moving":
        shown = of_kind(objects, "test", seed, sizes[split])
        moving = np.ones(len(shown), dtype=bool)
    else:
        shown, frames = of_kind(objects, split, seed, sizes[split]), clip_frames
        moving = np.arange(len(shown)) % 2 == 1
    shifts = wander(FrameStreams(seed, "wander", shown.ids, frames)) * moving[:, None, None]
    pairs = _record(shown, seed, f"mist {split} sequences", depth, photons, shifts)
    sequence, frame = np.divmod(np.arange(len(pairs)), frames)
    labels = {**pairs.labels, "sequence": sequence, "frame": frame}
    return sb.Pairs(pairs.speckle, pairs.target, labels)


def wander(streams: FrameStreams) -> Real:
    """N×T×2 offsets from the centre. They are stationary, so clips stray as far as sequences."""
    return WANDER_SPREAD * autoregress(streams.normal(2), WANDER_MEMORY)


def _record(
    shown: Objects,
    seed: int,
    purpose: str,
    mean_depth: float,
    photons: int,
    shifts: Real | None = None,
) -> sb.Pairs:
    frames = 1 if shifts is None else shifts.shape[1]
    images = _as_the_camera_sees(shown.images)[:, None]

    def record_chunk(chunk: slice) -> Columns:
        target = DISPLAY.show(images[chunk], None if shifts is None else shifts[chunk])
        streams = FrameStreams(seed, purpose, shown.ids[chunk], frames)
        weather = mist.draw_weather(streams, mean_depth)
        light = mist.transmit(target / 255, weather, streams)
        return Camera(photons).expose(light, streams), target, weather.depth[..., 0, 0]

    speckle, target, depth = in_chunks(record_chunk, len(shown), frames)
    return sb.Pairs(speckle, target, {**shown.labels(frames), "optical_depth": depth})


def _as_the_camera_sees(images: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A quarter turn counter-clockwise and then a vertical flip, which is a transposition."""
    return images.mT
