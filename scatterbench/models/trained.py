"""A result's trained method, brought back from its weights and the code that made them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.machine import find_devices
from scatterbench.plugin.options import Preset
from scatterbench.plugin.source import importing_afresh, is_file_target
from scatterbench.prediction.predictor import Predictor, worth_compiling
from scatterbench.prediction.soundness import made_up_probe
from scatterbench.protocol.result import Result
from scatterbench.runs.job import WEIGHTS_FILE, cached_weights
from scatterbench.runs.stages.snapshot import CODE_FOLDER
from scatterbench.training.acceleration import Acceleration, use_device
from scatterbench.training.loading import Factory, factory, load_target, new_method
from scatterbench.training.method import BaseMethod
from scatterbench.training.samples import to_tensor
from scatterbench.training.seeding import preserving_generators
from scatterbench.training.weights import load_weights

# Fewer frames than this do not win back the time that compiling takes.
COMPILE_FROM_FRAMES = 1000


@dataclass
class TrainedMethod:
    method: BaseMethod
    acceleration: Acceleration
    seed: int
    preset: Preset
    _predictor: Predictor | None = None

    def predictor(self, frames: Frames, brief: bool = False) -> Predictor:
        """As in the run itself, unless the work is too `brief` to compile for.

        It is made once, since it changes the method's networks in place.
        """
        if self._predictor is None:
            example = to_tensor(frames[:1])
            compiled = not brief and worth_compiling(self.preset, self.acceleration)
            self._predictor = Predictor(
                self.method, example, self.acceleration, self.seed, compiled
            )
        return self._predictor

    def reconstruct(self, frames: Frames, sequence: bool = False) -> Iterator[NDArray[np.float32]]:
        """Reconstructions in order, some at a time. With `sequence`, the frames are one in time."""
        predictor = self.predictor(frames, brief=len(frames) < COMPILE_FROM_FRAMES)
        groups = predictor.groups(len(frames), [range(len(frames))] if sequence else [])
        for group in groups:
            for _, images in predictor.reconstruct(frames, group, len(groups[0])):
                yield images


def load_trained(result: Result, device: str = "auto", accelerate: bool = True) -> TrainedMethod:
    """From the cache, with the method's code as it was then, whatever has been edited since."""
    entry = cached_weights(result)
    code, target = entry.path / CODE_FOLDER, entry.metadata["target"]
    # The result has absolute paths in disguise, and the cache has them in full.
    options = {name: entry.metadata["paths"].get(v, v) for name, v in result.method.options.items()}
    with _importing_from(code):
        loaded = load_target(f"{code}/{target}" if is_file_target(target) else target)
        trained = restore(
            result, factory(loaded, options), entry.path / WEIGHTS_FILE, device, accelerate
        )
        _require_same_behaviour(result, trained)
    return trained


def _require_same_behaviour(result: Result, trained: TrainedMethod) -> None:
    if not (result.weights and result.weights.output):
        return
    probe = made_up_probe(trained.method, trained.acceleration.device, result.seed)
    if not probe.agree(probe.output, result.weights.output):
        raise InputError(
            f"{result.method.label} no longer gives the images that it gave when it was scored. "
            f"Restore the files or variables that it reads, or run it again: {result.command}"
        )


def restore(
    result: Result, build: Factory, weights: Path, device: str, accelerate: bool
) -> TrainedMethod:
    """The method that `build` makes, given the weights in a file."""
    tensors, geometry = load_weights(weights)
    place = use_device(find_devices(device)[0])
    with preserving_generators():
        method = new_method(build, geometry, place, result.seed)
    method.load_state_dict(tensors)
    return TrainedMethod(
        method.eval(), Acceleration(place, accelerate), result.seed, result.protocol.preset
    )


@contextmanager
def _importing_from(code: Path) -> Iterator[None]:
    """Import the folder's modules in place of any of the same names."""
    path = list(sys.path)
    sys.path.insert(0, str(code))
    try:
        with importing_afresh(file.name for file in code.iterdir()):
            yield
    finally:
        # Last on the path, for the imports that the method makes only when it is called.
        sys.path[:] = [*path, str(code)]
