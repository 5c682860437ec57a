"""Measures how far an image has moved, and moves it, by fractions of a pixel."""

import torch
from torch import Tensor, nn

TAPS = torch.arange(-2, 3)
# Added to the summed squares of the slopes, so that a blank image does not move.
DAMPING = 0.01


def _interpolation(side: int) -> Tensor:
    """Matrices M₀ … M₄. The sum of dᵏ·Mₖ reads a line d pixels on, by Lagrange's quartic."""
    weights = torch.linalg.inv(torch.linalg.vander(TAPS.double())).float()
    neighbours = (torch.arange(side) + TAPS[:, None]).clamp(0, side - 1)
    return torch.einsum("kt,tij->kij", weights, torch.eye(side)[neighbours]).contiguous()


class ShiftTracker(nn.Module):
    """Offsets are N×2, down and across. Up to one pixel, moving again and again is stable."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.rows = nn.Buffer(_interpolation(height), persistent=False)
        self.columns = nn.Buffer(_interpolation(width).mT.contiguous(), persistent=False)

    def offset(self, image: Tensor, later: Tensor) -> Tensor:
        """Lucas and Kanade's least squares: the offset that brings `image` nearest to `later`."""
        down, across = self.rows[1] @ image, image @ self.columns[1]
        terms = torch.cat([down, across, later - image], 1).flatten(2)
        sums = (terms[:, :2] @ terms.transpose(1, 2)).flatten(1)
        dd, da, d_change, _, aa, a_change = sums.split(1, 1)
        dd, aa = dd + DAMPING, aa + DAMPING
        solved = torch.cat([aa * d_change - da * a_change, dd * a_change - da * d_change], 1)
        return solved / (dd * aa - da * da)

    def move(self, image: Tensor, offset: Tensor) -> Tensor:
        square = offset * offset
        powers = torch.stack(
            [torch.ones_like(offset), offset, square, square * offset, square**2], 2
        )
        rows, columns = (
            (powers[:, axis] @ matrices.flatten(1)).view(-1, 1, *matrices.shape[1:])
            for axis, matrices in enumerate((self.rows, self.columns))
        )
        return rows @ image @ columns
