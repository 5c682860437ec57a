"""Scores the weights of a method that is still being trained, on some validation frames."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from statistics import fmean

import numpy as np
from torch import Tensor, jit, nn

from scatterbench.data.pairs import Pairs, as_float
from scatterbench.errors import MethodError
from scatterbench.prediction.predictor import NotFinite, Predictor
from scatterbench.protocol.metrics import psnr
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.adapting.channels import unwrapped
from scatterbench.training.method import BaseMethod, StreamMethod
from scatterbench.training.samples import to_tensor

LONGEST_SEQUENCE = 16


class TwinValidator:
    """Loads the weights into a twin from `build`, just as they will be loaded for scoring."""

    def __init__(
        self,
        build: Callable[[], BaseMethod],
        val: Pairs,
        val_clips: Pairs | None,
        acceleration: Acceleration,
        seed: int,
    ) -> None:
        self._build, self._val, self._clips = build, val, val_clips
        self._acceleration, self._seed = acceleration, seed
        self._predictor: Predictor | None = None

    def cost(self, weights: Mapping[str, Tensor]) -> int:
        twin, calls = self._twin, Counter[nn.Module]()
        own = {parameter.data_ptr() for parameter in twin.parameters() if parameter.numel()}
        if any(tensor.data_ptr() in own for tensor in weights.values()):
            raise MethodError("Its instances share weights. Make its modules in its constructor.")
        unwrapped(twin).load_state_dict(weights)
        self._acceleration.release(twin.networks())
        self._acceleration.prepare(twin.networks(), compiled=False)
        plain = Acceleration(self._acceleration.device, enabled=False)
        frame = to_tensor(self._val.speckle[:1])
        self._predictor = Predictor(twin, frame.clone(), plain, self._seed, compiled=False)
        layers = (layer for layer in twin.modules() if list(layer.parameters(recurse=False)))
        with ExitStack() as hooks:
            for layer in (layer for layer in layers if not isinstance(layer, jit.ScriptModule)):
                hooks.enter_context(layer.register_forward_hook(lambda m, *_: calls.update([m])))
            self._predictor(frame, [0])
        channels_apart = twin.geometry.channels // unwrapped(twin).geometry.channels
        return max(calls.values(), default=1) * channels_apart

    def score(
        self, weights: Mapping[str, Tensor], frames: int, batch_size: int, clips: bool
    ) -> tuple[float | None, int]:
        assert self._predictor
        unwrapped(self._twin.eval()).load_state_dict(weights)
        pairs = self._clips if clips and self._clips else self._val
        chosen, scores = self._choose(pairs, frames), list[float]()
        count, size = sum(map(len, chosen)), min(batch_size, self._predictor.batch_size)
        try:
            for group in (chosen[start : start + size] for start in range(0, len(chosen), size)):
                for numbers, images in self._predictor.reconstruct(
                    pairs.speckle, group, len(group)
                ):
                    targets = as_float(pairs.target[numbers]).astype(np.float64)
                    scores += map(psnr, images.clip(0, 1).astype(np.float64), targets)
        except NotFinite:
            return None, count
        return fmean(scores), count

    def _choose(self, pairs: Pairs, frames: int) -> Sequence[range]:
        """The same every time, and from all over the split. Stills are sequences of one."""
        sequences = pairs.sequences() if isinstance(self._twin, StreamMethod) else []
        starts = [sequence[: min(frames, LONGEST_SEQUENCE)] for sequence in sequences]
        starts = starts or [range(index, index + 1) for index in range(len(pairs))]
        order = np.random.default_rng(0).permutation(len(starts))
        return [starts[index] for index in sorted(order[: frames // max(map(len, starts))])]

    @cached_property
    def _twin(self) -> BaseMethod:
        return self._build()
