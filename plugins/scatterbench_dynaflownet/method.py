"""DynaFlowNet as a method: Algorithm 1 to train, Algorithm 2 to reconstruct."""

from typing import Any

import torch
from torch import Tensor

import scatterbench as sb
from scatterbench_dynaflownet import OPTIONS, flow
from scatterbench_dynaflownet.network import STAGES, Mechanisms, VelocityField

WEIGHT_DECAY = 0.01


def stepped(done: float) -> float:
    """×0.9 every 25 of the 50 epochs."""
    return 1.0 if done < 0.5 else 0.9


class DynaFlowNet(sb.RandomMethod):
    replayable = True
    mechanisms: Mechanisms

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(OPTIONS, options)
        self.grid = sb.Grid(geometry, multiple=2**STAGES * settings.patch)
        self.network = VelocityField(settings.base, settings.patch, self.mechanisms)
        self.noise_shape = (1, *self.grid.shape) if settings.source == "noise" else ()

    def fit(self, training: sb.Training) -> None:
        settings = self.settings
        optimiser = training.optimiser(
            self.parameters(),
            settings.learning_rate,
            weight_decay=WEIGHT_DECAY,
            schedule=stepped if settings.schedule == "stepped" else sb.linear_decay,
        )

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            loss = self.loss(batch)
            optimiser.minimise(loss)
            return {"flow": loss}

        training.loop(step, settings.train_steps, settings.batch_size)

    def loss(self, batch: sb.Batch) -> Tensor:
        speckle, image = map(self.grid.place_signed, batch)
        source = torch.randn_like(speckle) if self.noise_shape else speckle
        time = torch.rand(len(speckle), 1, device=speckle.device)
        # Both ways give the same loss in expectation, up to a constant; this one is less noisy.
        if self.settings.times == "weighted":
            time = flow.quantile(time, self.settings.weighting)
        errors = flow.matching_errors(self._velocity(speckle), source, image, time)
        if self.settings.times == "uniform":
            errors = errors * flow.weight(time, self.settings.weighting)
        return errors.mean()

    def forward(self, speckle: Tensor, noise: Tensor | None = None) -> Tensor:
        speckle = self.grid.place_signed(speckle)
        source = speckle if noise is None else noise
        image = flow.integrate(self._velocity(speckle), source, self.settings.steps)
        return self.grid.output_signed(image)

    def _velocity(self, speckle: Tensor) -> flow.Velocity:
        return lambda state, time: self.network(state, time, speckle)


class AblationA(DynaFlowNet):
    mechanisms = Mechanisms()


class AblationB(DynaFlowNet):
    mechanisms = Mechanisms(cbam=True)


class AblationC(DynaFlowNet):
    mechanisms = Mechanisms(cbam=True, spectral_time=True)


class AblationD(DynaFlowNet):
    mechanisms = Mechanisms(cbam=True, spectral_time=True, speckle_fusion=True)


class Full(DynaFlowNet):
    mechanisms = Mechanisms(cbam=True, spectral_time=True, speckle_fusion=True, excitation=True)
