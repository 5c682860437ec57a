"""Checks that a trained method's scores mean something. Each returns what is wrong, or None."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from scatterbench.data.pairs import RGB, Frames, Pairs
from scatterbench.prediction.predictor import Predictor
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.adapting.channels import unwrapped
from scatterbench.training.method import BaseMethod, StreamMethod
from scatterbench.training.replay.sketches import Sketch, difference, sketch
from scatterbench.training.samples import spread, to_tensor
from scatterbench.training.supervised import Supervised

FRAMES, FRAMES_FOR_SCALE, PIXELS_FOR_SCALE = 4, 64, 2**22
# Relative differences that rounding explains: for the very same call, and for another batch size
# or memory layout, which may take other kernels. A GPU multiplies in fewer bits.
SAME_CALL = {"cpu": 1e-5, "gpu": 1e-3}
OTHER_KERNELS = {"cpu": 1e-3, "gpu": 1e-2}
# An iterative method may magnify rounding. It is allowed this many times what a nudge does to it.
NUDGE, NUDGE_FACTOR = 1e-6, 30
# The values of black and white, and the remedy.
USUAL_SCALES = {
    "−1 to 1": (-1, 1, "(output + 1) / 2"),
    **{f"0 to {2**bits - 1}": (0, 2**bits - 1, f"output / {2**bits - 1}") for bits in (8, 12, 16)},
}


class Probe:
    """A method in plain float32, and a few frames to try it on."""

    def __init__(self, method: BaseMethod, frames: Frames, device: torch.device, seed: int) -> None:
        self.frames = to_tensor(frames[np.resize(spread(len(frames), FRAMES), FRAMES)])
        plain = Acceleration(device, enabled=False)
        self.predictor = Predictor(method, self.frames[:1], plain, seed, compiled=False)
        self.frames = self.frames[: self.predictor.batch_size]
        self._kind = "cpu" if device.type == "cpu" else "gpu"

    def images(self, speckle: Tensor) -> Tensor:
        """For a method with a memory, further channels hold the images of a second call."""
        images, state = self.predictor(speckle.clone(), range(len(speckle)))
        if state is not None:
            later = self.predictor(speckle.clone(), range(len(speckle)), state)[0]
            images = torch.cat([images, later], 1)
        return images.clone()

    @cached_property
    def output(self) -> Sketch:
        return _by_image(self.images(self.frames))

    def sample(self, pairs: Pairs, stills: int = 8, longest_sequence: int = 50) -> Sketch:
        """Its output for a few of a set's frames, fed as they are for scoring."""
        groups: list[Sequence[range]] = [
            [range(index, index + 1)] for index in spread(len(pairs), stills)
        ]
        if isinstance(self.predictor.method, StreamMethod) and pairs.sequences():
            groups = [[pairs.sequences()[0][:longest_sequence]]]
        steps = (s for group in groups for s in self.predictor.reconstruct(pairs.speckle, group, 1))
        return _by_image(torch.from_numpy(np.concatenate([images for _, images in steps])))

    def problem(self, trained: Sketch | None, val: Pairs | None) -> str | None:
        """The first fault. `trained` is the `output` of the instance that `fit` was called on."""
        self.images(self.frames[:1])  # A wrong shape or type is best told for one frame.
        return (
            self.does_not_repeat()
            or self.depends_on_batch()
            or (trained and self.differs_from(trained))
            or (val and self.on_another_scale(val))
            or None
        )

    def does_not_repeat(self) -> str | None:
        if difference(self.output, _by_image(self.images(self.frames))) <= SAME_CALL[self._kind]:
            return None
        return (
            "It gives other images when the same frames come again. Turn dropout off outside "
            "training (training=self.training), take noise from sb.RandomMethod, and keep what it "
            "remembers of earlier frames in the state of an sb.StreamMethod."
        )

    def depends_on_batch(self) -> str | None:
        first = {"0": self.output["0"]}
        # A much brighter and a black neighbour move every statistic of the batch.
        gains = torch.tensor([1, 4, 0, 0.5])[: len(self.frames)]
        others_changed = self.frames * gains.view(-1, 1, 1, 1)
        alone = _by_image(self.images(self.frames[:1]))
        among_others = _by_image(self.images(others_changed)[:1])
        if self._within_rounding(first, among_others, SAME_CALL) and self.agree(first, alone):
            return None
        return (
            "An image depends on the other frames in its batch. Take statistics of each frame "
            "alone, as in x.mean((1, 2, 3), keepdim=True), and give batch normalisation its "
            "running statistics."
        )

    def differs_from(self, trained: Sketch) -> str | None:
        if self.agree(self.output, trained):
            return None
        return (
            "A fresh instance with the saved weights gives other images than the trained one. "
            "Keep all that `fit` learns in parameters or buffers (register_buffer), and change no "
            "file that it reads during a run."
        )

    def on_another_scale(self, val: Pairs) -> str | None:
        """Only if undoing a scale clearly gives the targets: a poor method just scores badly."""
        first = self.images(self.frames)
        if first.min() > -0.02 and first.max() < 2:
            return None
        fitting = PIXELS_FOR_SCALE // max(val.speckle[0].size, val.target[0].size)
        pairs = val.take(spread(len(val), min(FRAMES_FOR_SCALE, max(FRAMES, fitting))))
        batches = to_tensor(pairs.speckle).split(len(self.frames))
        images = torch.cat([self.images(batch)[:, : batch.shape[1]] for batch in batches]).double()
        targets = to_tensor(pairs.target).double()
        # To beat: a flat image at the best level, and by far, the output as it stands.
        bar = min(0.9 * targets.var(), (images - targets).square().mean() / 4)
        correlation = torch.corrcoef(torch.stack([images.flatten(), targets.flatten()]))[0, 1]
        explained = correlation**2 * targets.var()
        # An undertrained network may be near −1 to 1 by chance, but not near counts. One that the
        # harness trained on the targets is seldom anything but undertrained.
        method = unwrapped(self.predictor.method)
        supervised = type(method) is Supervised and method.networks()
        for name, (black, white, remedy) in USUAL_SCALES.items():
            error = ((images - black) / (white - black) - targets).square().mean()
            slack = 0.5 if black == 0 else 0.01 if supervised else 0.1
            # No other gain and offset would do much better.
            if error < bar and error - (targets.var() - explained) < slack * explained:
                return f"Its output runs from {name}, but targets run from 0 to 1. Return {remedy}."
        return None

    def agree(self, first: Sketch, second: Sketch) -> bool:
        """Whether two outputs differ by no more than other kernels would make them."""
        return self._within_rounding(first, second, OTHER_KERNELS)

    def _within_rounding(self, first: Sketch, second: Sketch, limits: dict[str, float]) -> bool:
        found = difference(first, second)
        return found <= limits[self._kind] or found <= NUDGE_FACTOR * self._sensitivity

    @cached_property
    def _sensitivity(self) -> float:
        nudges = torch.randn(self.frames.shape, generator=torch.Generator().manual_seed(0))
        return difference(self.output, _by_image(self.images(self.frames * (1 + NUDGE * nudges))))


def made_up_probe(method: BaseMethod, device: torch.device, seed: int) -> Probe:
    """On frames that are the same on every machine."""
    shape = (FRAMES, *method.geometry.speckle, *[RGB] * (method.geometry.channels == RGB))
    frames = np.sin(np.arange(np.prod(shape), dtype=np.float64) ** 2 % 1009).reshape(shape) ** 2 / 2
    return Probe(method, frames.astype(np.float32), device, seed)


def _by_image(images: Tensor) -> Sketch:
    return sketch({str(index): image for index, image in enumerate(images)})
