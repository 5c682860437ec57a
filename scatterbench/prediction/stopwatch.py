"""Times a predictor by the protocol."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from itertools import islice

import numpy as np
from torch import Tensor

from scatterbench.data.pairs import Frames
from scatterbench.prediction.predictor import Predictor, moments
from scatterbench.protocol import timing
from scatterbench.protocol.result import Timing
from scatterbench.training.graphs import WARM_UP_CALLS
from scatterbench.training.samples import to_tensor

ROTATED_BATCHES = 4
ROTATED_FRAMES = 64


def warmed_up(
    predictor: Predictor, frames: Frames, size: int, seconds: float
) -> Callable[[int], None]:
    """A function that reconstructs the next batch of `size` frames, past all one-off costs."""
    count = max(ROTATED_BATCHES, ROTATED_FRAMES // size)
    numbers = (np.arange(count * size) % len(frames)).reshape(count, size).tolist()
    batches = [_in_memory(predictor, frames, batch) for batch in numbers]
    state = None

    def call(turn: int) -> None:
        nonlocal state
        _, state = predictor(batches[turn % count], numbers[turn % count], state)

    for turn in range(WARM_UP_CALLS + 1 if predictor.acceleration.graphs else 1):
        call(turn)
    timing.sample_calls(call, seconds / 10, fewest=0)
    return call


def measure(
    predictor: Predictor, frames: Frames, seconds: float, group: Sequence[range] = ()
) -> Timing:
    """With a `group` of a stream's sequences, its longest and then all are run from the start."""
    assert predictor.cost
    alone = [max(group, key=len)] if group else []
    size = len(group) or predictor.batch_size
    # Either size may step down, and both must be timed as they end up.
    for count in (size, 1):
        predictor.runner(count)
    latencies, busy = _sample(predictor, frames, alone, 1, seconds)
    batches, busy_later = (
        (latencies, busy) if len(group) == 1 else _sample(predictor, frames, group, size, seconds)
    )
    return Timing(
        id=uuid.uuid4().hex,
        measured=datetime.now(UTC),
        busy=busy or busy_later,
        latency_ms=timing.summarise_latency(latencies),
        latency_samples_ms=latencies,
        throughput_fps=timing.throughput(size, timing.summarise_latency(batches)),
        throughput_batch=size,
        batch_samples_ms=batches,
        peak_memory_mb=predictor.acceleration.peak_memory_mb,
        compile_seconds=predictor.acceleration.compile_seconds,
        precision=predictor.precision,
        **asdict(predictor.cost),
    )


def _sample(
    predictor: Predictor, frames: Frames, group: Sequence[range], size: int, seconds: float
) -> tuple[list[float], bool]:
    """The times of calls with `size` frames, and whether the machine was busy meanwhile."""
    rotating = warmed_up(predictor, frames, size, seconds)
    seconds, fewest = (seconds, timing.FEWEST_SAMPLES) if size == 1 else (seconds / 2, 3)
    with timing.watching_load(predictor.acceleration.device.type == "cuda") as load:
        if group:
            samples = timing.sample_sequences(partial(in_order, predictor, frames, group), seconds)
        else:
            samples = timing.sample_calls(rotating, seconds, fewest)
    return samples, load.busy


def in_order(
    predictor: Predictor, frames: Frames, group: Sequence[range]
) -> Iterator[Callable[[int], None]]:
    """A call for each time step, from a zero state. Reading its frames is no part of the call."""
    state = None

    def call(batch: Tensor, numbers: Sequence[int], turn: int) -> None:
        nonlocal state
        _, state = predictor(batch, numbers, state)

    for numbers in islice(moments(group), timing.LONGEST_SEQUENCE):
        yield partial(call, _in_memory(predictor, frames, numbers), numbers)


def _in_memory(predictor: Predictor, frames: Frames, numbers: list[int]) -> Tensor:
    batch = to_tensor(frames[numbers])
    return batch.pin_memory() if predictor.acceleration.device.type == "cuda" else batch
