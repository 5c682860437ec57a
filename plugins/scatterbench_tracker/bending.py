"""What a frame says about the matrix, and the small mixing of modes that answers it."""

from collections.abc import Callable

import torch
from torch import Tensor

from scatterbench_tracker.algebra import complex_rows, real_rows, whitened
from scatterbench_tracker.fibre import Fibre
from scatterbench_tracker.retrieval import Estimate

# The prior's weights, beside 1 for the dipole couplings: a mode's own phase, two couplings in
# a row, three, and any mode with any other.
OWN, SECOND, THIRD, ANY = 0.3, 0.5, 0.3, 0.5
ITERATIONS = 4


def evidence(fibre: Fibre, estimate: Estimate) -> tuple[Tensor, Tensor]:
    """The slope and the curvature of a frame's log likelihood in the output modes.

    The code is integrated out (Laplace's approximation). Otherwise, the matrix would take up
    errors that could as well be the code's. The determinant's slope is left out, since a mixing
    that keeps the light hardly changes it. A frame that fits badly counts for less.

    Returns:
        N×PM×1, complex; and N×2PM×2PM, for `real_rows`.
    """
    slopes = fibre.slopes(estimate.phasors)
    explained = whitened(estimate.certainty, estimate.slopes @ slopes)
    residual = estimate.residual / (1 + estimate.residual.square().mean(1, keepdim=True))
    curvature = torch.baddbmm(slopes.mT @ slopes, explained.mT, explained, alpha=-1)
    return complex_rows(slopes.mT @ residual[..., None]), curvature


def prior_variances(fibre: Fibre) -> Tensor:
    """For each element of a mixing, PM×PM. A bend is a tilt of the index, so dipoles lead."""
    polarisations, modes, _ = fibre.size
    first, eye = fibre.dipoles, torch.eye(modes, device=fibre.dipoles.device)
    variances = OWN * eye + first @ (eye + first @ (SECOND * eye + THIRD * first)) + ANY / modes
    return variances.repeat(polarisations, polarisations)


def likeliest_mixing(
    slope: Tensor, curvature: Tensor, outputs: Tensor, variances: Tensor
) -> tuple[Tensor, Tensor]:
    """Solves (F + Q⁻¹)·K = slope for a mixing K, by conjugate gradients that never invert Q.

    F is the information in an average frame. Q is the prior, under which K is anti-Hermitian.

    Args:
        slope: Of the log likelihood in K, N×PM×PM.
        curvature: The mean of `evidence`'s over recent frames.
        outputs: Output modes, N×PM×C, whose outer products sum to the objects' mean one.
        variances: The prior's, for each element of K.

    Returns:
        K, and the part of `slope` that the few iterations have left unanswered.
    """
    adjoint = outputs.mH.resolve_conj()

    def information(mixing: Tensor) -> Tensor:
        return complex_rows(curvature @ real_rows(mixing @ outputs)) @ adjoint

    def prior(slope: Tensor) -> Tensor:
        return variances * (slope - slope.mH)

    return _conjugate_gradients(slope, information, prior)


def mix(matrix: Tensor, mixing: Tensor) -> Tensor:
    """exp(mixing) · matrix, to second order, which is unitary to third."""
    change = mixing @ matrix
    return torch.baddbmm(matrix + change, mixing, change, alpha=0.5)


def _conjugate_gradients(
    residual: Tensor, information: Callable[[Tensor], Tensor], prior: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    # `direction` is always prior(`source`), so Q⁻¹ · direction is at hand.
    direction, source = prior(residual), residual
    solution, size = torch.zeros_like(residual), _dot(residual, direction)
    for left in reversed(range(ITERATIONS)):
        response = information(direction) + source
        length = size / _dot(direction, response)
        solution = solution + length * direction
        residual = residual - length * response
        if left:
            smoothed = prior(residual)
            size, before = _dot(residual, smoothed), size
            direction = smoothed + size / before * direction
            source = residual + size / before * source
    return solution, residual


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """N×1×1, and never zero, so that a frame with nothing to say gives no NaN."""
    products = torch.view_as_real(first) * torch.view_as_real(second)
    return products.sum((1, 2, 3)).clamp_min(1e-20)[:, None, None]
