"""A trained method in PyTorch, brought back from its weights and its code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scatterbench.data.catalog import load_registry
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError, describe
from scatterbench.machine import find_devices
from scatterbench.models.card import Source
from scatterbench.plugin.options import ADAPTATION_OPTIONS, Preset, spell
from scatterbench.plugin.selector import Selector
from scatterbench.plugin.source import importing_afresh, is_file_target
from scatterbench.prediction.predictor import Predictor, worth_compiling
from scatterbench.prediction.soundness import Probe, made_up_probe
from scatterbench.protocol.result import MethodInfo, Result
from scatterbench.runs.job import WEIGHTS_FILE, cached_weights
from scatterbench.runs.plan.methods import NamedMethod, file_spec
from scatterbench.runs.stages.snapshot import CODE_FOLDER
from scatterbench.training.acceleration import Acceleration, use_device
from scatterbench.training.loading import Factory, factory, load_target, new_method
from scatterbench.training.method import BaseMethod, StreamMethod
from scatterbench.training.replay.sketches import Sketch
from scatterbench.training.samples import examples_of, to_frames, to_tensor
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

    @property
    def is_stream(self) -> bool:
        return isinstance(self.method, StreamMethod)

    def predictor(self, frames: Frames, brief: bool = False) -> Predictor:
        """As in the run itself, unless the work is too `brief` to compile for.

        It is made once, since it changes the method's networks in place.
        """
        if self._predictor is None:
            examples = examples_of(frames)
            compiled = not brief and worth_compiling(self.preset, self.acceleration)
            self._predictor = Predictor(
                self.method, examples, self.acceleration, self.seed, compiled
            )
        return self._predictor

    def reconstruct(self, frames: Frames, sequence: bool = False) -> Iterator[NDArray[np.float32]]:
        """Reconstructions in order, some at a time. With `sequence`, the frames are one in time."""
        predictor = self.predictor(frames, brief=len(frames) < COMPILE_FROM_FRAMES)
        groups = predictor.groups(len(frames), [range(len(frames))] if sequence else [])
        for group in groups:
            for _, images in predictor.reconstruct(frames, group, len(groups[0])):
                yield images

    def step(self, frame: Frames, number: int, state: Any) -> tuple[NDArray[np.float32], Any]:
        images, state = self.predictor(frame[None])(to_tensor(frame[None]), [number], state)
        return to_frames(images)[0], state

    def probe(self) -> Probe:
        return made_up_probe(self.method, self.acceleration.device, self.seed)

    def gives(self, output: Sketch) -> bool:
        """Whether made-up frames give the `output` that they gave before, if that is known."""
        if not output:
            return True
        probe = self.probe()
        return probe.agree(probe.output, output)


def load_trained(result: Result, device: str = "auto", accelerate: bool = True) -> TrainedMethod:
    """From the cache, with the method's code as it was then, whatever has been edited since."""
    entry = cached_weights(result)
    code, target = entry.path / CODE_FOLDER, entry.metadata["target"]
    # The result has absolute paths in disguise, and the cache has them in full.
    options = {name: entry.metadata["paths"].get(v, v) for name, v in result.method.options.items()}
    with _importing_from(code):
        loaded = load_target(f"{code}/{target}" if is_file_target(target) else target)
        build, source = factory(loaded, options), Source.of(result)
        trained = _restore(source, build, entry.path / WEIGHTS_FILE, device, accelerate)
        if not trained.gives(source.output):
            raise InputError(
                f"{result.method.label} no longer gives the images that it gave when it was "
                f"scored. Restore the files or variables that it reads, or run it again: "
                f"{result.command}"
            )
    return trained


def load_shared(
    weights: Path, source: Source, method: NamedMethod | None, device: str, accelerate: bool
) -> TrainedMethod:
    """From a weights file, which may be a stranger's: only the user can name code to run."""
    named = method or source.method.name
    shown = named if isinstance(named, str) else named.__name__
    try:
        loaded = _code_of(method, source.method, weights)
        trained = _restore(
            source, factory(loaded, source.method.options), weights, device, accelerate
        )
        same = trained.gives(source.output)
    except InputError:
        raise
    except Exception as error:  # The method's own code, given somebody's options.
        raise InputError(f"{weights} does not fit {shown}: {describe(error)[:300]}") from error
    if not same:
        raise InputError(
            f"With {weights}, {shown} does not give the images that it gave in its run. It needs "
            f"the code of that run: {source.method.name}, version {source.method.version}."
        )
    return trained


def _code_of(method: NamedMethod | None, trained: MethodInfo, weights: Path) -> Any:
    if callable(method):
        return method
    if method and is_file_target(name := Selector.parse(method).name):
        return load_target(file_spec(name)[0].target)
    methods = load_registry().methods
    if not method and trained.name not in methods:
        raise InputError(
            f"{weights} holds the weights of {trained.name}, which is not installed. Install it, "
            "or name its code with --method file.py:Class."
        )
    spec = methods[Selector.parse(method).name if method else trained.name]
    for name, value in trained.options.items():
        if name not in (declared := {**ADAPTATION_OPTIONS, **spec.options}):
            raise InputError(f"{weights} does not fit {spec.name}, which has no option {name}.")
        declared[name].parse(name, spell(value))
    return load_target(spec.target)


def _restore(
    source: Source, build: Factory, weights: Path, device: str, accelerate: bool
) -> TrainedMethod:
    tensors, geometry = load_weights(weights)
    place = use_device(find_devices(device)[0])
    with preserving_generators():
        method = new_method(build, geometry, place, source.seed)
    method.load_state_dict(tensors)
    return TrainedMethod(method.eval(), Acceleration(place, accelerate), source.seed, source.preset)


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
