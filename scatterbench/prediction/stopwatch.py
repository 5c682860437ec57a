"""Times a predictor by the protocol."""

import uuid
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np

from scatterbench.data.pairs import Frames
from scatterbench.prediction.predictor import Predictor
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
    batches = [to_tensor(frames[batch]) for batch in numbers]
    if predictor.acceleration.device.type == "cuda":
        batches = [batch.pin_memory() for batch in batches]
    state = None

    def call(turn: int) -> None:
        nonlocal state
        _, state = predictor(batches[turn % count], numbers[turn % count], state)

    for turn in range(WARM_UP_CALLS + 1 if predictor.acceleration.graphs else 1):
        call(turn)
    timing.sample_calls(call, seconds / 10, fewest=0)
    return call


def measure(predictor: Predictor, frames: Frames, seconds: float) -> Timing:
    assert predictor.cost
    single = warmed_up(predictor, frames, 1, seconds)
    with timing.watching_load() as latency_load:
        latencies = timing.sample_calls(single, seconds)
    batched = warmed_up(predictor, frames, predictor.batch_size, seconds)
    with timing.watching_load() as batch_load:
        batches = timing.sample_calls(batched, seconds / 2, fewest=3)
    return Timing(
        id=uuid.uuid4().hex,
        measured=datetime.now(UTC),
        busy=latency_load.busy or batch_load.busy,
        latency_ms=timing.summarise_latency(latencies),
        latency_samples_ms=latencies,
        throughput_fps=timing.throughput(predictor.batch_size, batches),
        throughput_batch=predictor.batch_size,
        batch_samples_ms=batches,
        peak_memory_mb=predictor.acceleration.peak_memory_mb,
        compile_seconds=predictor.acceleration.compile_seconds,
        precision=predictor.acceleration.precision,
        **asdict(predictor.cost),
    )
