"""BBDM's training step and sampler."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import scatterbench as sb
from scatterbench_bbdm import OPTIONS, bridge
from scatterbench_bbdm.network import Denoiser
from scatterbench_bbdm.schedules import PlateauSchedule, WeightAverage


class BBDM(sb.RandomMethod):
    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(OPTIONS, options)
        widths = [int(width) for width in settings.widths.split("-")]
        self.network = Denoiser(widths, settings.layers, settings.patch)
        self.grid = sb.Grid(geometry, self.network.size_multiple)
        self.times = bridge.sampling_times(settings.steps)
        self.noise_shape = (settings.steps - 1, 1, *self.grid.shape)

    def fit(self, training: sb.Training) -> None:
        settings = self.settings
        plateau = PlateauSchedule(settings.train_steps).to(training.device)
        average = WeightAverage(self.parameters(), settings.train_steps).to(training.device)
        schedule = plateau.schedule if settings.schedule == "plateau" else sb.linear_decay
        optimiser = training.optimiser(self.parameters(), settings.learning_rate, schedule=schedule)

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            speckle, image = map(self.grid.place_signed, batch)
            time = torch.randint(bridge.LAST + 1, (len(image),), device=image.device)
            offset = bridge.offset(image, speckle, time.view(-1, 1, 1, 1), torch.randn_like(image))
            loss = functional.l1_loss(self.network(image + offset, time, speckle), offset)
            optimiser.minimise(loss)
            plateau.observe(loss)
            average.update()
            return {"l1": loss}

        training.loop(step, settings.train_steps, settings.batch_size, keep=[plateau, average])
        if not training.chooses_weights:
            average.adopt()

    def forward(self, speckle: Tensor, noise: Tensor) -> Tensor:
        state = speckle = self.grid.place_signed(speckle)
        for index, (time, following) in enumerate(pairwise(self.times)):
            image = self._estimate(state, time, speckle)
            state = bridge.step_back(
                state, image, speckle, time, following, self.settings.eta * noise[:, index]
            )
        return self.grid.output_signed(self._estimate(state, 0, speckle))

    def _estimate(self, state: Tensor, time: int, speckle: Tensor) -> Tensor:
        times = torch.full((1,), time, device=state.device)
        return bridge.estimate(state, self.network(state, times, speckle))
