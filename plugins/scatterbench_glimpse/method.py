"""Glimpse and Glimpse-stream as methods."""

from typing import Any

import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_glimpse import OPTIONS, STREAM_OPTIONS
from scatterbench_glimpse.alternatives import Alternatives
from scatterbench_glimpse.estimator import BETAS, FrameEstimator
from scatterbench_glimpse.loss import log_errors
from scatterbench_glimpse.memory import KalmanMemory, state_shape

CLIPS_A_STEP, CLIP_FRAMES = 8, 8
MEMORY_RATE = 1e-2
# The share of training clips that cut to another scene, which teaches the memory to let go.
CUT_SHARE = 0.05


class Glimpse(sb.Method):
    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.reader = FrameEstimator(geometry, sb.OptionValues(OPTIONS, options))

    def networks(self) -> list[nn.Module]:
        return self.reader.networks()

    def fit(self, training: sb.Training) -> None:
        self.reader.fit(training)

    def forward(self, speckle: Tensor) -> Tensor:
        return self.reader(speckle)[0]


class GlimpseStream(sb.StreamMethod):
    """Glimpse, left as it is, and then a memory. With no clips to learn from, it has none."""

    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(STREAM_OPTIONS, options)
        self.state_shape = state_shape(geometry.target)
        self.reader = FrameEstimator(geometry, settings)
        self.memories = Alternatives(
            {
                name: KalmanMemory(geometry.target, path.feature_channels, settings.memory_width)
                for name, path in self.reader.paths.items()
            }
        )

    def networks(self) -> list[nn.Module]:
        return [*self.reader.networks(), *self.memories.values()]

    def forward(self, speckle: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        image, features = self.reader(speckle)
        if not self.memories:
            return image, state
        image, state = self.memories[next(iter(self.reader.paths))](image, features, state)
        return image.clamp(0, 1), state

    def fit(self, training: sb.Training) -> None:
        self.reader.fit(training)
        clips = training.train_clips
        if clips is None or next(clips.batches(1)).speckle.shape[1] < 2:
            self.memories.keep()
            return
        self.memories.keep(*self.reader.paths)
        optimiser = training.optimiser(
            self.memories.parameters(), MEMORY_RATE, BETAS, schedule=sb.linear_decay
        )

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            loss = self._clip_loss(_with_cuts(batch))
            optimiser.minimise(loss)
            return {"clips": loss}

        training.loop(step, self.settings.clip_steps, CLIPS_A_STEP, samples=clips)

    def _clip_loss(self, clips: sb.Batch) -> Tensor:
        (memory,) = self.memories.values()
        count, length = clips.speckle.shape[:2]
        with torch.no_grad():
            read = self.reader.eval()(clips.speckle.transpose(0, 1).flatten(0, 1))
        images, features = (part.split(count) for part in read)
        state, errors = clips.speckle.new_zeros(count, *self.state_shape), []
        # There and back, to learn from twice as long a past as a clip has.
        for moment in [*range(length), *reversed(range(length - 1))]:
            image, state = memory(images[moment], features[moment], state)
            errors.append(log_errors(image, clips.target[:, moment]))
        return torch.stack(errors).mean()


def _with_cuts(clips: sb.Batch) -> sb.Batch:
    """A stretch of each clip, which now and then ends with its neighbour's frames."""
    count, length = clips.speckle.shape[:2]
    device, kept = clips.speckle.device, min(length, CLIP_FRAMES)
    moments = torch.arange(kept, device=device)
    cuts = torch.rand(count, 1, device=device) * kept / CUT_SHARE
    sources = (torch.arange(count, device=device)[:, None] + (moments >= cuts)) % count
    starts = torch.randint(length - kept + 1, (count, 1), device=device)
    return sb.Batch(*(frames[sources, starts + moments] for frames in clips))
