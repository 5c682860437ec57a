"""Feeds frames to a trained method, from host memory to host memory, and checks what returns."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scatterbench.data.pairs import Frames
from scatterbench.errors import MethodError
from scatterbench.files import derive_seed
from scatterbench.plugin.options import Preset
from scatterbench.prediction.agreement import PlainImages
from scatterbench.prediction.inspection import cost_of, is_traceable
from scatterbench.prediction.onnx_runtime import Runtime
from scatterbench.protocol.timing import THROUGHPUT_BATCH
from scatterbench.training.acceleration import GRAPHS, Acceleration
from scatterbench.training.graphs import WARM_UP_CALLS, Graphed, TensorFunction, graphed
from scatterbench.training.method import BaseMethod, RandomMethod, StreamMethod
from scatterbench.training.samples import to_frames, to_tensor
from scatterbench.training.seeding import seed_everything

# Frames larger than 128×128 go in smaller batches.
BATCH_PIXELS = THROUGHPUT_BATCH * 128 * 128


class NotFinite(MethodError):
    pass


def worth_compiling(preset: Preset, acceleration: Acceleration) -> bool:
    """Tracing a network takes a second or two on a CPU, but compiling takes minutes on CUDA."""
    return preset == "paper" or (preset == "quick" and acceleration.device.type == "cpu")


def moments(group: Sequence[range]) -> Iterator[list[int]]:
    """The frames of each time step. A sequence that has ended repeats its last."""
    for moment in range(max(map(len, group))):
        yield [sequence[min(moment, len(sequence) - 1)] for sequence in group]


class Predictor:
    """`examples` are real frames, N×C×H×W. A short run turns `compiled` off.

    On a GPU, accelerated images of the examples must agree with plain ones, and so must their
    scores if there are `targets`.
    With `costed`, the work of one call is counted, before acceleration hides it.
    """

    def __init__(
        self,
        method: BaseMethod,
        examples: Tensor,
        acceleration: Acceleration,
        seed: int,
        compiled: bool = True,
        costed: bool = False,
        targets: Tensor | None = None,
    ) -> None:
        self.method, self.acceleration, self._seed = method.eval(), acceleration, seed
        pixels = max(math.prod(method.geometry.speckle), math.prod(method.geometry.target))
        pixels *= method.geometry.channels
        self._pixels = pixels
        self.batch_size = max(1, min(THROUGHPUT_BATCH, BATCH_PIXELS // pixels))
        example, self._examples = examples[:1], examples.clone()
        # Unlike each other, so that a value frozen into a trace shows.
        self._probes = [example, 0.1 + 0.6 * example.flip(2, 3).roll(1, 3)]
        self.cost = cost_of(method, self._on_device(example, None)) if costed else None
        self._traceable = is_traceable(method, self._on_device(example, None))
        self._runners: dict[int, TensorFunction] = {}
        self._runtime: Runtime | None = None
        self._compiles = compiled and acceleration.on_cuda and bool(method.networks())
        self._plain = self._plain_images(targets) if acceleration.on_gpu else None
        if acceleration.enabled and method.networks():
            acceleration.keep_detail_of(examples)
            acceleration.timed_as_compilation(lambda: self._accelerate(compiled))
        self._given_up = acceleration.given_up

    @property
    def precision(self) -> str:
        return self.acceleration.precision if self.method.networks() else "float32"

    @torch.no_grad()
    def runner(self, size: int) -> TensorFunction:
        """For batches of this size. Each size has kernels of its own, so each is proved apart."""
        acceleration = self.acceleration
        if size not in self._runners and self._plain:
            parts = acceleration.parts_in_use(self._compiles, self._traceable)
            parts = [part for part in parts if self.method.networks() or part == GRAPHS]
            prove = partial(acceleration.step_down, parts, partial(self._find_fault, size))
            acceleration.timed_as_compilation(prove)
        if self._runtime:
            return partial(self._runtime.run, self._forward)
        if size not in self._runners:
            self._runners[size] = graphed(self._forward, acceleration, self._traceable)
        return self._runners[size]

    def extra_inputs(self, numbers: Sequence[int], state: Tensor | None) -> list[Tensor]:
        """The noise of the images with these numbers, or the state, as the method needs."""
        if isinstance(self.method, RandomMethod) and self.method.noise_shape:
            noise = torch.empty(len(numbers), *self.method.noise_shape)
            for row, number in zip(noise, numbers, strict=True):
                seed = derive_seed(self._seed, "noise", int(number))
                row.normal_(generator=torch.Generator().manual_seed(seed))
            return [noise]
        if isinstance(self.method, StreamMethod):
            return [torch.zeros(len(numbers), *self.method.state_shape) if state is None else state]
        return []

    @torch.no_grad()
    def __call__(
        self, speckle: Tensor, numbers: Sequence[int], state: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """One batch's reconstructions on the host, and the state for the frames that follow."""
        images, *states = self.runner(len(speckle))(speckle, *self.extra_inputs(numbers, state))
        return images.cpu(), states[0] if states else None

    def groups(self, count: int, sequences: Sequence[range]) -> list[Sequence[range]]:
        """The work in independent batches of sequences. Stills are sequences of one."""
        if not (sequences and isinstance(self.method, StreamMethod)):
            sequences = [range(index, index + 1) for index in range(count)]
        return [
            sequences[i : i + self.batch_size] for i in range(0, len(sequences), self.batch_size)
        ]

    def reconstruct(
        self, frames: Frames, group: Sequence[range], batch_size: int | None = None
    ) -> Iterator[tuple[NDArray[Any], NDArray[np.float32]]]:
        """Frame numbers and their reconstructions, one time step of the group after another."""
        seed_everything(self.acceleration.device, self._seed, "prediction", group[0].start)
        # Stills are filled to one size, so that one trace serves them all. Sequences would pay for
        # the filling at every step.
        size = batch_size or (self.batch_size if max(map(len, group)) == 1 else len(group))
        state = None
        for moment, numbers in enumerate(moments([*group, *[group[-1]] * (size - len(group))])):
            images, state = self(to_tensor(frames[numbers]), numbers, state)
            if not images.isfinite().all():
                raise NotFinite("It returned NaN or infinity.")
            live = [row for row, sequence in enumerate(group) if moment < len(sequence)]
            yield np.array(numbers)[live], to_frames(images[live])

    def _forward(self, speckle: Tensor, *extra: Tensor) -> list[Tensor]:
        output = self.method(speckle, *extra)
        states: list[Tensor] = []
        if isinstance(self.method, StreamMethod):
            if not isinstance(output, tuple) or len(output) != 2:
                raise MethodError("A StreamMethod must return the reconstruction and the state.")
            output, *states = output
        wanted = (len(speckle), self.method.geometry.channels, *self.method.geometry.target)
        if not isinstance(output, Tensor) or not output.is_floating_point():
            kind = output.dtype if isinstance(output, Tensor) else type(output).__name__
            raise MethodError(f"It returned {kind}, not a floating-point tensor.")
        if output.shape[1:] != wanted[1:]:
            raise MethodError(f"It returned shape {tuple(output.shape)}, not {wanted}.")
        if len(output) != len(speckle):
            raise MethodError(f"It returned {len(output)} images for {len(speckle)} frames.")
        # A state that is the input itself would be overwritten in a CUDA graph's buffer.
        return [output.float(), *(state.clone() for state in states)]

    def _prepare_networks(self) -> None:
        self.acceleration.release(self.method.networks())
        self.acceleration.prepare(self.method.networks(), self._compiles)

    @torch.no_grad()
    def _plain_images(self, targets: Tensor | None) -> PlainImages:
        run = graphed(self._forward, self.acceleration, traceable=False)
        batches = torch.arange(len(self._examples)).split(self.batch_size)
        with self.acceleration.outside_peak_memory():
            images = [self._example_images(run, rows.tolist()) for rows in batches]
        return PlainImages(torch.cat(images), targets)

    def _find_fault(self, size: int) -> str | None:
        """Make the runner for this size, and try it until each example has been through replays."""
        assert self._plain
        if self._given_up != self.acceleration.given_up:
            self._given_up = self.acceleration.given_up
            self._runners.clear()
            self._prepare_networks()
        run = graphed(self._forward, self.acceleration, self._traceable)
        count, unproved = len(self._examples), WARM_UP_CALLS + 1 if isinstance(run, Graphed) else 0
        turns = range(unproved + max(2, math.ceil(count / size)))
        # A row holds another frame at each turn, so that a frozen input shows.
        stride = size if size < count else 1
        batches = [[(turn * stride + row) % count for row in range(size)] for turn in turns]
        try:
            images = [self._example_images(run, rows) for rows in batches]
        except torch.OutOfMemoryError:
            return "The GPU's memory ran out"
        self._runners[size] = run
        rows = [row for batch in batches[unproved:] for row in batch]
        return self._plain.disagreement(torch.cat(images[unproved:]), rows)

    def _example_images(self, run: TensorFunction, rows: list[int]) -> Tensor:
        """Rows × calls × C×h×w. A stream is called twice, so that its state counts."""
        images, state = [], None
        for _ in range(2 if isinstance(self.method, StreamMethod) else 1):
            image, *states = run(self._examples[rows], *self.extra_inputs(rows, state))
            images.append(image.to("cpu", copy=True))
            state = states[0] if states else None
        return torch.stack(images, 1)

    def _accelerate(self, compiled: bool) -> None:
        acceleration, networks = self.acceleration, self.method.networks()
        expected = self._probe_outputs()

        def prepare() -> None:
            self._prepare_networks()
            self._probe_outputs()

        acceleration.trying_formats(prepare)
        if not compiled or acceleration.device.type != "cpu":
            return
        try:
            if not self._traceable:
                raise ValueError("its work depends on its input's values")
            stream = isinstance(self.method, StreamMethod)
            self._runtime = Runtime(
                networks, acceleration, self._probe_outputs, expected, self._pixels, stream
            )
        except Exception as error:
            acceleration.release(networks)
            acceleration.fell_back("It runs in PyTorch, not ONNX Runtime", error)

    @torch.no_grad()
    def _probe_outputs(self) -> list[Tensor]:
        seed_everything(self.acceleration.device, "probe")
        outputs, state = [], None
        for frame in self._probes:
            image, *states = self._forward(*self._on_device(frame, state))
            outputs.append(image.clone())
            state = states[0] if states else None
        return outputs

    def _on_device(self, frame: Tensor, state: Tensor | None) -> list[Tensor]:
        inputs = [frame, *self.extra_inputs([0], state)]
        return [value.to(self.acceleration.device, copy=True) for value in inputs]
