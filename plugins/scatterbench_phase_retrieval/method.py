"""The `phase-retrieval` method."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_phase_retrieval import OPTIONS

# Candidates: the pull towards the mean object, in units of ‖matrix‖², and the light added under
# each root, in units of the mean light.
PULLS, FLOORS = (0.0, 0.001, 0.01), (0.03, 1.0)
TUNING_FRAMES, POWER_ITERATIONS = 64, 20
TINY = 1e-30


class PhaseRetrieval(sb.Method):
    """Minimises ‖√(|A·a|² + ε) − √(light + ε)‖² + λ‖a − ā‖² over 0 ≤ a ≤ 1, and returns a².

    The search is projected gradient descent with Nesterov's momentum. It starts from ā, the mean
    amplitude of the training targets.
    """

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        if not isinstance(geometry.medium, sb.TransmissionMatrix):
            raise sb.NotApplicable("It needs a transmission matrix.")
        self.medium, self.settings = geometry.medium, sb.OptionValues(OPTIONS, options)
        self.mean = nn.Buffer(torch.full((1, 1, *geometry.target), 0.5))
        self.squared_norm = nn.Buffer(torch.tensor(1.0))
        self.pull = nn.Buffer(torch.tensor(0.0))
        self.floor = nn.Buffer(torch.tensor(1.0))

    def forward(self, speckle: Tensor) -> Tensor:
        wanted = (self.medium.light_in(speckle) + self.floor).clamp_min(0).sqrt()
        ahead = amplitude = self.mean.expand(len(speckle), -1, -1, -1)
        for done in range(self.settings.iterations):
            field = self.medium.field(ahead)
            light = (field.real.square() + field.imag.square()).sum(1, keepdim=True)
            misfit = self.medium.adjoint(field * (1 - wanted * (light + self.floor).rsqrt())).real
            slope = misfit / self.squared_norm + self.pull * (ahead - self.mean)
            amplitude, before = (ahead - slope / (1 + self.pull)).clamp(0, 1), amplitude
            ahead = amplitude + done / (done + 3) * (amplitude - before)
        return amplitude.square()

    def fit(self, training: sb.Training) -> None:
        total = sum(batch.target.clamp_min(0).sqrt().sum(0) for batch in training.train.batches())
        self.mean.copy_(torch.as_tensor(total) / len(training.train))
        self.squared_norm.copy_(self._squared_norm())
        count = min(len(training.val), TUNING_FRAMES)
        speckle, target = training.val.take(np.arange(count) * len(training.val) // count)
        level = self.medium.light_in(speckle).abs().mean().clamp_min(TINY)

        def error(candidate: tuple[float, float]) -> float:
            self.pull.fill_(candidate[0])
            self.floor.copy_(candidate[1] * level)
            return float((self(speckle) - target).square().mean())

        error(min(product(PULLS, FLOORS), key=error))

    def _squared_norm(self) -> Tensor:
        """The largest eigenvalue of Re(AᴴA), by the power method, which bounds the step."""
        generator = torch.Generator().manual_seed(0)
        vector = torch.randn(self.mean.shape, generator=generator).to(self.mean.device)
        for _ in range(POWER_ITERATIONS):
            image = self.medium.adjoint(self.medium.field(vector)).real
            # Through the largest element, since a square in a lab's own units could overflow.
            growth = image.abs().max().clamp_min(TINY)
            vector, before = image / growth, vector
        return growth * (vector.square().sum() / before.square().sum()).sqrt()
