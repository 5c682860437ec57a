"""Complex numbers as pairs of real ones, and solvers that never wait for the device."""

import torch
from torch import Tensor


def real_rows(matrix: Tensor) -> Tensor:
    """…×R×C complex as …×2R×C real: each row's real part, then its imaginary part."""
    return torch.view_as_real(matrix).mT.flatten(-3, -2)


def complex_rows(matrix: Tensor) -> Tensor:
    """Undoes `real_rows`."""
    return torch.complex(matrix[..., 0::2, :], matrix[..., 1::2, :])


def cholesky(matrix: Tensor) -> Tensor:
    """The lower factor. Unlike `torch.linalg.cholesky`, it reads no error code on the host."""
    lower: Tensor = torch.linalg.cholesky_ex(matrix).L
    return lower


def whitened(lower: Tensor, columns: Tensor) -> Tensor:
    """L⁻¹ · columns."""
    solution: Tensor = torch.linalg.solve_triangular(lower, columns, upper=False)
    return solution


def solve(lower: Tensor, columns: Tensor) -> Tensor:
    """(L Lᵀ)⁻¹ · columns."""
    solution: Tensor = torch.linalg.solve_triangular(lower.mT, whitened(lower, columns), upper=True)
    return solution
