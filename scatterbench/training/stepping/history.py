"""What training has cost, and how its losses and its validation score moved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from scatterbench.errors import MethodError


@dataclass
class History:
    """It runs on across interruptions. A loss is None where no step since the last point had it."""

    steps: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    loss_steps: list[int] = field(default_factory=list)
    losses: dict[str, list[float | None]] = field(default_factory=dict)
    validation_steps: list[int] = field(default_factory=list)
    validation_psnr: list[float | None] = field(default_factory=list)
    validation_frames: list[int] = field(default_factory=list)
    validation_seconds: float = 0.0
    best_step: int | None = None

    def add_validation(self, psnr: float | None, frames: int, seconds: float) -> None:
        self.validation_steps.append(self.steps)
        self.validation_psnr.append(None if psnr is None else round(psnr, 3))
        self.validation_frames.append(frames)
        self.validation_seconds += seconds

    def latest(self) -> str:
        """The last point of each curve, in words."""
        last = {name: curve[-1] for name, curve in self.losses.items()}
        words = [f"{name} {value:.3g}" for name, value in last.items() if value is not None]
        scores = (psnr for psnr in self.validation_psnr[-1:] if psnr is not None)
        return ", ".join([*words, *(f"validation {psnr:.2f} dB" for psnr in scores)])


def stacked(losses: Mapping[str, Tensor], like: Tensor) -> Tensor:
    """What a step returned, as one number for each loss, on the device of `like`."""
    if not isinstance(losses, Mapping):
        raise MethodError('A training step must return its losses, as in {"loss": loss}.')
    values = [torch.as_tensor(v, device=like.device).detach().float() for v in losses.values()]
    return torch.stack([value.mean() for value in values]) if values else like.new_zeros(0)


@dataclass
class LossWindow:
    """The losses since the last point of the curve. They stay on the device until then."""

    rows: list[tuple[Sequence[str], Any]] = field(default_factory=list)

    def listed(self) -> list[tuple[Sequence[str], list[float]]]:
        return [(n, row.tolist() if isinstance(row, Tensor) else row) for n, row in self.rows]

    def add_point_to(self, history: History) -> None:
        logged: dict[str, list[float]] = {}
        for names, row in self.listed():
            for name, value in zip(names, row, strict=True):
                if not math.isfinite(value):
                    raise MethodError(
                        f"Training diverged: {name} was {value} by step {history.steps}."
                    )
                logged.setdefault(name, []).append(value)
                history.losses.setdefault(name, [None] * len(history.loss_steps))
        for name, curve in history.losses.items():
            curve.append(float(f"{fmean(logged[name]):.5g}") if name in logged else None)
        history.loss_steps.append(history.steps)
        self.rows = []
