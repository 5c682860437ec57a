"""BBDM's training step and sampler."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

import scatterbench as sb
from scatterbench_bbdm import bridge
from scatterbench_bbdm.network import Denoiser
from scatterbench_bbdm.schedules import Average, Plateau


class BBDM(sb.RandomMethod):
    def __init__(
        self,
        geometry: sb.Geometry,
        train_steps: int,
        batch_size: int,
        learning_rate: float,
        schedule: str,
        widths: str,
        layers: int,
        patch: int,
        steps: int,
        eta: float,
    ) -> None:
        super().__init__(geometry)
        self.train_steps, self.batch_size = train_steps, batch_size
        self.learning_rate, self.schedule = learning_rate, schedule
        self.network = Denoiser([int(width) for width in widths.split("-")], layers, patch)
        self.grid = sb.Grid(geometry, self.network.size_multiple)
        self.times, self.eta = bridge.sampling_times(steps), eta
        self.noise_shape = (steps - 1, 1, *self.grid.shape)

    def fit(self, training: sb.Training) -> None:
        plateau = Plateau(self.train_steps).to(training.device)
        average = Average(self.parameters(), self.train_steps).to(training.device)
        schedule = plateau.schedule if self.schedule == "plateau" else sb.linear_decay
        optimiser = training.optimiser(self.parameters(), self.learning_rate, schedule=schedule)

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            speckle, image = map(self.grid.place_signed, batch)
            time = torch.randint(bridge.LAST + 1, (len(image),), device=image.device)
            offset = bridge.offset(image, speckle, time.view(-1, 1, 1, 1), torch.randn_like(image))
            loss = functional.l1_loss(self.network(image + offset, time, speckle), offset)
            optimiser.minimise(loss)
            plateau.observe(loss)
            average.update()
            return {"l1": loss}

        training.loop(step, self.train_steps, self.batch_size, keep=[plateau, average])
        average.adopt()

    def forward(self, speckle: Tensor, noise: Tensor) -> Tensor:
        state = speckle = self.grid.place_signed(speckle)
        for index, (time, following) in enumerate(pairwise(self.times)):
            image = self._estimate(state, time, speckle)
            state = bridge.step_back(
                state, image, speckle, time, following, self.eta * noise[:, index]
            )
        return self.grid.output_signed(self._estimate(state, 0, speckle))

    def _estimate(self, state: Tensor, time: int, speckle: Tensor) -> Tensor:
        times = torch.full((1,), time, device=state.device)
        return bridge.estimate(state, self.network(state, times, speckle))
