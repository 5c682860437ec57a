"""A learned Kalman filter over images: follow the object, then weigh the old against the new.

The remembered image is only ever moved, or blended with a new estimate. That is why a filter
trained on short clips stays sound over long sequences.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench_glimpse.tracking import ShiftTracker
from scatterbench_glimpse.unet import zeroed

CELL = 4
PIXELS = CELL**2
EVIDENCE, NOTES = 16, 8
# For each cell: its pixels, the log of their precision, free notes, and 1 once there is a past.
STATE_PARTS = (PIXELS, 1, NOTES, 1)
# Brings the network's outputs to the range of a log precision, and differences of images to its.
PRECISION_GAIN, CHANGE_GAIN = 4.0, 10.0


def state_shape(size: tuple[int, int]) -> tuple[int, int, int]:
    return sum(STATE_PARTS), -(-size[0] // CELL), -(-size[1] // CELL)


class KalmanMemory(nn.Module):
    def __init__(self, size: tuple[int, int], feature_channels: int, width: int) -> None:
        super().__init__()
        self.size, self.cells = size, state_shape(size)[1:]
        self.tracker = ShiftTracker(CELL * self.cells[0], CELL * self.cells[1])
        self.sense = nn.Sequential(nn.Conv2d(feature_channels, EVIDENCE, 1), nn.ReLU())
        self.judge = zeroed(nn.Conv2d(EVIDENCE, 1 + PIXELS, 1))
        self.overview = nn.Sequential(
            nn.Linear(EVIDENCE + NOTES + 3, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.follow = zeroed(nn.Linear(width, 1))
        self.gather = nn.Conv2d(3 * PIXELS + EVIDENCE + NOTES + 1, width, 1)
        self.context = nn.Linear(2 * width, width)
        self.spread = nn.Sequential(nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.ReLU())
        self.decide = zeroed(nn.Conv2d(width, 2 * PIXELS + 1 + 2 * NOTES, 1))

    def forward(self, image: Tensor, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One frame's own estimate and features give the filtered image and the next state."""
        past, precision, notes, started = state.split(STATE_PARTS, 1)
        seen = self._in_cells(image)
        evidence = self.sense(features)
        if evidence.shape[-2:] != self.cells:
            evidence = functional.interpolate(evidence, self.cells)
        sureness, hint = self.judge(evidence).split([1, PIXELS], 1)
        sureness = PRECISION_GAIN * sureness

        known = torch.cat([evidence, notes, precision / PRECISION_GAIN], 1)
        # In 16 bits, moving the past would add rounding to it at every frame.
        with torch.autocast(image.device.type, enabled=False):
            past, overview = self._follow(past, seen + hint / CHANGE_GAIN, known.mean((2, 3)))

        change = CHANGE_GAIN * (seen - past)
        local = self.gather(torch.cat([CHANGE_GAIN / 2 * past, change, change.abs(), known], 1))
        context = self.context(torch.cat([overview, local.relu().mean((2, 3))], 1))
        decisions = self.decide(self.spread(local + context[..., None, None]))
        lean, repair, forget, note, rewrite = decisions.split([PIXELS, PIXELS, 1, NOTES, NOTES], 1)

        precision = precision - functional.softplus(PRECISION_GAIN * forget - 1)
        gain = (sureness - precision + lean).sigmoid()
        blended = past + gain * (seen + repair / CHANGE_GAIN - past)
        summed = precision + functional.softplus(sureness - precision)
        notes = notes + rewrite.sigmoid() * (note.tanh() - notes)
        ones = torch.ones_like(started)
        first = torch.cat([seen, sureness, torch.zeros_like(notes), ones], 1)
        state = torch.where(started > 0, torch.cat([blended, summed, notes, ones], 1), first)
        whole = functional.pixel_shuffle(state[:, :PIXELS], CELL)
        return whole[..., : self.size[0], : self.size[1]], state

    def _follow(self, past: Tensor, seen: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """The past, moved by as much of the measured offset as it believes."""
        before = functional.pixel_shuffle(past, CELL)
        offset = self.tracker.offset(before.detach(), functional.pixel_shuffle(seen, CELL))
        overview = self.overview(torch.cat([known, offset.abs().tanh()], 1))
        believed = (2 * (PRECISION_GAIN * self.follow(overview) - 1).sigmoid() * offset).tanh()
        return functional.pixel_unshuffle(self.tracker.move(before, believed), CELL), overview

    def _in_cells(self, image: Tensor) -> Tensor:
        below, right = (-side % CELL for side in self.size)
        if below or right:
            image = functional.pad(image, (0, right, 0, below), mode="replicate")
        return functional.pixel_unshuffle(image, CELL)
