"""Fits a screen to each medium of the training pairs, or finds that none explains them."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

import scatterbench as sb
from scatterbench_frames.reduction import Size, over_mean, pooled
from scatterbench_glimpse.dense_inputs import VIEW_SIDE, SmoothedLogSpectrum, shape_and_level
from scatterbench_glimpse.path import CHUNK
from scatterbench_glimpse.screen import Screen

# Pairs of each medium. Where there are many, there is little need to compute more.
FEWEST_PAIRS, MOST_PAIRS, MOST_MEDIA = 50, 2000, 8
# The share of the camera's frequencies that the object's side may cover, and how it may be turned.
SPANS, TURNS = np.geomspace(0.25, 1.25, 24).tolist(), 36
# Measured ground glass gives over 0.4 for both. Incoherent light gives 0.13 and 0.04.
LEAST_MATCH, LEAST_EXPLAINED = 0.2, 0.25
HELD_OUT_EVERY = 10
STEPS, BATCH, STEPS_BEFORE_SHIFTS = 600, 16, 50
RATES = {"transmission": 0.1, "haze": 0.01, "placement": 0.003}
# Keeps the slope of the square root finite in the dark.
DARK = 0.02


class FittedMedium(NamedTuple):
    screen: Screen
    pairs: sb.Batch


def fit_media(train: sb.Samples, target_size: Size) -> list[FittedMedium]:
    """One for each condition, or none unless all of them are explained."""
    conditions = train.labels.get("condition", np.zeros(len(train)))
    names, counts = np.unique(conditions, return_counts=True)
    if len(names) > MOST_MEDIA or counts.min() < FEWEST_PAIRS or counts.max() > MOST_PAIRS:
        return []
    if max(train.take(np.arange(1)).speckle.shape[-2:]) > VIEW_SIDE:
        return []
    media = []
    for name in names:
        pairs = _reduced(train, np.flatnonzero(conditions == name), target_size)
        # On the host the fit repeats itself exactly, which resuming needs.
        screen = fit_screen(pairs.speckle.cpu(), pairs.target.cpu())
        if screen is None:
            return []
        media.append(FittedMedium(screen.to(train.device), pairs))
    return media


def _reduced(train: sb.Samples, index: NDArray[np.intp], target_size: Size) -> sb.Batch:
    """A few at a time, since the targets may be large."""
    pieces = [
        (over_mean(speckle.relu()), pooled(target, target_size))
        for speckle, target in map(train.take, np.split(index, range(CHUNK, len(index), CHUNK)))
    ]
    return sb.Batch(*map(torch.cat, zip(*pieces, strict=True)))


def fit_screen(frames: Tensor, targets: Tensor) -> Screen | None:
    """The screen that gives `frames`, of mean 1. None if it fails on the pairs that it held out."""
    placement, match = find_placement(frames, targets)
    if not match > LEAST_MATCH:
        return None
    held_out = torch.arange(len(frames)) % HELD_OUT_EVERY == 0
    screen = _descend(placement, frames[~held_out], targets[~held_out])
    explained = _correlation(screen(targets[held_out]), frames[held_out])
    return screen if explained > LEAST_EXPLAINED else None


def find_placement(frames: Tensor, targets: Tensor) -> tuple[Tensor, float]:
    """A first `Screen.placement`, and the mean correlation of a bin of the spectrum with its lag.

    Behind a screen, a frame's spectrum is a picture of the object's autocorrelation. This tries
    every size, turn and mirror image of that picture.
    """
    height, width = targets.shape[-2:]
    spectrum = SmoothedLogSpectrum((frames.shape[-2], frames.shape[-1]))
    transform = torch.fft.rfft2(over_mean(targets.square()), (2 * height, 2 * width))
    lags = torch.fft.irfft2(transform.abs().square()).flatten(1) / (height * width) ** 2
    # The floor hides rounding errors at the lags that no object has.
    lags = lags.clamp(min=1e-3).sqrt()
    bins = shape_and_level(spectrum(frames))[:, :-1]
    bins, lags = (
        functional.normalize(rows - rows.mean(0), dim=0, eps=1e-3) for rows in (bins, lags)
    )
    correlations = bins.T @ lags

    half_sides = torch.tensor([[width], [height]]) / 2
    placements = _turns_and_sizes() * half_sides.max() / half_sides
    in_pixels = half_sides * (placements @ spectrum.frequencies())
    across, down = in_pixels.round().long().unbind(1)
    index = (down % (2 * height)) * (2 * width) + across % (2 * width)
    inside = (down.abs() < height) & (across.abs() < width)
    matches = (correlations.gather(1, index.T).T * inside).mean(1)
    return placements[matches.argmax()], float(matches.max())


def _turns_and_sizes() -> Tensor:
    # Half a turn changes no frame: it only conjugates the screen.
    angles = torch.arange(TURNS) * math.pi / TURNS
    turns = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(-1, 2, 2)
    return torch.cat([side / span for side in (turns, turns.flip(1)) for span in SPANS])


def _descend(placement: Tensor, frames: Tensor, targets: Tensor) -> Screen:
    """Least squares on the amplitudes. A bench creeps, so each frame also gets its own shift."""
    generator = torch.Generator().manual_seed(0)
    screen = Screen((frames.shape[-2], frames.shape[-1]), placement, generator)
    groups = [{"params": [p], "lr": RATES[name]} for name, p in screen.named_parameters()]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.99))
    decay = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, STEPS)
    amplitudes, shifts = (frames + DARK).sqrt(), torch.zeros(len(frames), 2)
    curvature = torch.stack([2 * amplitudes.diff(dim=axis).square().mean() for axis in (2, 3)])
    for step in range(STEPS):
        chosen = torch.randperm(len(frames), generator=generator)[:BATCH]
        shift = shifts[chosen].requires_grad_()
        misses = (screen(targets[chosen], shift) + DARK).sqrt() - amplitudes[chosen]
        adam.zero_grad()
        torch.autograd.backward(misses.square().mean((1, 2, 3)).sum())
        adam.step()
        decay.step()
        if step >= STEPS_BEFORE_SHIFTS:
            assert shift.grad is not None
            shifts[chosen] -= (shift.grad / curvature).clamp(-0.5, 0.5)
    screen.wander.copy_(shifts.square().mean(0).sqrt())
    return screen.requires_grad_(False)


def _correlation(computed: Tensor, recorded: Tensor) -> float:
    """Of what differs from frame to frame, since the mean frame is easy to match."""
    first, second = ((frames - frames.mean(0)).flatten() for frames in (computed, recorded))
    return float(functional.cosine_similarity(first, second, dim=0))
