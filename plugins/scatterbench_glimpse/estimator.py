"""From one frame to an image: a short race between two paths, then the winner's training."""

from typing import cast

import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_glimpse.alternatives import Alternatives
from scatterbench_glimpse.dense_path import DensePath
from scatterbench_glimpse.local_path import LocalPath
from scatterbench_glimpse.loss import log_errors
from scatterbench_glimpse.muon import Muon
from scatterbench_glimpse.path import CHUNK, LossFunction, ReconstructionPath, calibration_sample

# Steps for each path, but no more than this share of them all.
RACE_STEPS, RACE_SHARE = 100, 0.25
BETAS = (0.9, 0.99)
MUON_RATE_FACTOR, MUON_WARM_UP = 6, 0.02


class TrainingClock(nn.Module):
    """The share of training that is done, in a tensor, where a graph and a checkpoint see it."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps, self.ticks = steps, nn.Buffer(torch.zeros(()))

    def forward(self) -> Tensor:
        return (self.ticks.add_(1) - 0.5) / self.steps


class FrameEstimator(nn.Module):
    """Estimates the image from one frame, with the path that training kept."""

    def __init__(self, geometry: sb.Geometry, settings: sb.OptionValues) -> None:
        super().__init__()
        self.geometry, self.settings = geometry, settings
        local, dense = LocalPath(geometry, settings.width), DensePath(geometry, settings.hidden)
        self.candidates = Alternatives({"local": local, "dense": dense})
        if settings.path != "auto":
            self.candidates.keep(settings.path)

    @property
    def paths(self) -> dict[str, ReconstructionPath]:
        return cast(dict[str, ReconstructionPath], dict(self.candidates))

    def networks(self) -> list[nn.Module]:
        return [path.network for path in self.paths.values()]

    def forward(self, speckle: Tensor) -> tuple[Tensor, Tensor]:
        """The image and its features."""
        image, features = next(iter(self.candidates.values()))(speckle)
        return image.clamp(0, 1), features

    def fit(self, training: sb.Training) -> None:
        sample = calibration_sample(training.train, self.geometry)
        objectives = {
            name: path.calibrate(sample, training.train) for name, path in self.paths.items()
        }
        del sample
        steps = self.settings.train_steps
        if len(objectives) > 1:
            racing, errors = max(min(RACE_STEPS, int(RACE_SHARE * steps)), 1), {}
            for name, objective in objectives.items():
                self._train(training, name, objective, racing, f"{name} trial")
                errors[name] = _validation_error(self.paths[name], training.val)
            self.candidates.keep(min(errors, key=errors.__getitem__))
            steps = max(steps - len(errors) * racing, 1)
        (winner,) = self.paths
        self._train(training, winner, objectives[winner], steps, winner)
        self.paths[winner].tune_on_validation(training.val)

    def _train(
        self, training: sb.Training, name: str, objective: LossFunction, steps: int, curve: str
    ) -> None:
        path, clock = self.paths[name], TrainingClock(steps).to(training.device)
        rate = path.rate_factor * self.settings.learning_rate
        muon = Muon(path.for_muon())
        rest = [p for p in path.parameters() if all(p is not weight for weight in muon.weights)]
        adam = training.optimiser(rest, rate, BETAS, path.weight_decay, sb.linear_decay)

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            done = clock()
            loss = objective(batch, done)
            adam.minimise(loss, also=muon.weights)
            muon(MUON_RATE_FACTOR * rate * torch.minimum(done / MUON_WARM_UP, 1 - done))
            return {curve: loss}

        batch_size, decided = path.batch_factor * self.settings.batch_size, len(self.paths) == 1
        training.loop(step, steps, batch_size, keep=[clock, muon], validate=decided)


@torch.no_grad()
def _validation_error(path: ReconstructionPath, val: sb.Samples) -> float:
    batches = val.batches(CHUNK)
    return sum(float(log_errors(path(speckle)[0], target).sum()) for speckle, target in batches)
