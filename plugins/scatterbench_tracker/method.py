"""The `tracker` method."""

from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import scatterbench as sb
from scatterbench_tracker import OPTIONS, bending
from scatterbench_tracker.algebra import complex_rows
from scatterbench_tracker.fibre import Fibre
from scatterbench_tracker.objects import Objects
from scatterbench_tracker.retrieval import retrieve

# What a frame keeps of the rate of change, of the mean curvature, and of the unanswered slope.
KEPT_RATE, KEPT_CURVATURE, KEPT_SLOPE = 0.998, 0.98, 0.8
# A frame counts not at all, or in full, at these mean square distances from all recent codes.
RECENT_CODES, SAME_OBJECT, NEW_OBJECT = 64, 0.04, 0.12
# The most noise on a training code, whose mean variance is 1.
CODE_NOISE = 0.35
DARK_LOGIT = -2


class Tracker(sb.StreamMethod):
    """Retrieves each frame through the matrix in hand, and then corrects that matrix.

    The state holds the matrix's change since calibration, its rate of change, the slope that is
    still unanswered, the recent frames' summed curvature with its weight, and their codes.
    """

    replayable = True

    def __init__(self, geometry: sb.Geometry, **options: Any) -> None:
        super().__init__(geometry)
        self.settings = settings = sb.OptionValues(OPTIONS, options)
        self.fibre = Fibre(geometry.medium)
        polarisations, modes, _ = self.fibre.size
        self.objects = Objects(modes)
        self.painter = nn.Sequential(
            nn.Linear(self.objects.length, settings.width),
            nn.SiLU(),
            nn.Linear(settings.width, settings.width),
            nn.SiLU(),
            nn.Linear(settings.width, prod(geometry.target)),
        )
        side = polarisations * modes
        self.parts = [(side, modes, 2), (side, side, 2), (side, side, 2), (2 * side, 2 * side)]
        self.parts += [(RECENT_CODES, self.objects.length), (1, 1)]
        # Even, so that each sequence's complex numbers are aligned.
        self.state_shape = (sum(map(prod, self.parts)) + 1,)

    def fit(self, training: sb.Training) -> None:
        settings, fibre, objects = self.settings, self.fibre, self.objects
        fibre.fit(training.train)
        objects.fit(torch.cat([fibre.launch(b.target).cpu() for b in training.train.batches()]))
        optimiser = training.optimiser(
            self.painter.parameters(), settings.learning_rate, schedule=sb.linear_decay
        )

        def step(batch: sb.Batch) -> dict[str, Tensor]:
            code = objects.encode(fibre.launch(batch.target))
            noise = CODE_NOISE * torch.rand_like(code[:, :1]) * torch.randn_like(code)
            logits = self._logits(code + noise)
            loss = functional.binary_cross_entropy_with_logits(logits, batch.target)
            optimiser.minimise(loss)
            return {"loss": loss}

        training.loop(step, settings.train_steps, settings.batch_size)

    def forward(self, speckle: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        settings, fibre, objects = self.settings, self.fibre, self.objects
        change, rate, unanswered, curvature, recent, weight = self._unpack(state)
        at_rest = complex_rows(fibre.matrix)
        matrix = at_rest + change
        outputs = matrix @ objects.complex_axes
        estimate = retrieve(fibre, objects, outputs, fibre.measure(speckle))

        # An object that stays is no new draw from the prior. Counted again and again, it would
        # bend the matrix until it looked like the commonest object.
        code = estimate.code[:, None]
        nearest = (recent - code).square().mean(2, keepdim=True).amin(1, keepdim=True)
        novelty = ((nearest - SAME_OBJECT) / (NEW_OBJECT - SAME_OBJECT)).clamp(0, 1)
        recent = torch.cat([code, recent[:, :-1]], 1)

        slope, newest = bending.evidence(fibre, estimate)
        curvature = newest.add_(curvature, alpha=KEPT_CURVATURE)
        weight = 1 + KEPT_CURVATURE * weight
        leaving = outputs @ code.mT.to(outputs.dtype)
        # The weaker half of the code adds little information, and much work.
        strong = (objects.length + 1) // 2
        correction, unanswered = bending.likeliest_mixing(
            torch.baddbmm(unanswered, novelty * slope, leaving.mH, beta=KEPT_SLOPE),
            curvature,
            outputs[..., :strong] * (objects.power[:strong] / weight).sqrt(),
            settings.bend * bending.prior_variances(fibre),
        )
        rate = KEPT_RATE * rate + settings.speed_gain * correction
        change = bending.mix(matrix, novelty * rate + settings.gain * correction) - at_rest

        parts = [*map(torch.view_as_real, (change, rate, unanswered)), curvature, recent]
        parts += [weight, weight]
        return self._logits(estimate.code).sigmoid(), torch.cat([p.flatten(1) for p in parts], 1)

    def _logits(self, code: Tensor) -> Tensor:
        logits: Tensor = self.painter(code - self.objects.mean).float() + DARK_LOGIT
        return logits.view(-1, 1, *self.geometry.target)

    def _unpack(self, state: Tensor) -> list[Tensor]:
        flat = state[:, :-1].split([prod(shape) for shape in self.parts], 1)
        parts = [part.unflatten(1, shape) for part, shape in zip(flat, self.parts, strict=True)]
        return [torch.view_as_complex(part) if part.ndim == 4 else part for part in parts]
