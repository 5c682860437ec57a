"""The calibrated fibre in its own modes, seen at the few pixels that determine a frame."""

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

import scatterbench as sb
from scatterbench_tracker.algebra import cholesky, complex_rows, real_rows

MOST_MODES = 128
# The intensities of a graded-index fibre with M modes span nearly 3.5·M dimensions.
POINTS_PER_MODE = 3.5
# Of an amplitude whose usual size is 1: what the matrix in hand cannot be expected to explain.
MODEL_ERROR = 0.03


class Fibre(nn.Module):
    """amplitude = √(1 + Σ over polarisations |basis · matrix · input|²), at each point.

    Light is in units of its mean. Adding 1 before the root evens out the camera's noise.

    Attributes:
        size: Polarisations, modes and points.
        matrix: At rest, from input modes to each polarisation's output modes, as `real_rows`.
        basis: The output modes at the points, as `real_rows`.
        resampling: From a frame's light to the light at the points, without most of its noise.
        whitening: Makes the errors of the amplitudes independent, and of unit variance.
        dipoles: |⟨j|x|k⟩|² + |⟨j|y|k⟩|²: how strongly a bend couples the modes j and k.
    """

    def __init__(self, medium: sb.Medium | None) -> None:
        super().__init__()
        if not isinstance(medium, sb.TransmissionMatrix) or medium.modes is None:
            raise sb.NotApplicable("It needs a fibre's transmission matrix, given in its modes.")
        polarisations, pixels, modes = medium.matrices.shape
        points = int(POINTS_PER_MODE * modes)
        if modes > MOST_MODES or points > pixels:
            raise sb.NotApplicable(
                f"It needs at most {MOST_MODES} modes, and {POINTS_PER_MODE} camera pixels for "
                f"each. This fibre has {modes:,} modes and {pixels:,} pixels."
            )
        self.medium, self.size = medium, (polarisations, modes, points)
        self.matrix = nn.Buffer(torch.zeros(2 * polarisations * modes, modes))
        self.basis = nn.Buffer(torch.zeros(2 * points, modes))
        self.resampling = nn.Buffer(torch.zeros(pixels, points))
        self.whitening = nn.Buffer(torch.eye(points))
        self.dipoles = nn.Buffer(torch.zeros(modes, modes))

    def fit(self, samples: sb.Samples) -> None:
        """Find the modes and the points from the calibration, and the noise from the pairs."""
        matrices = torch.tensor(self.medium.calibration.matrices)
        basis = _output_modes(matrices)
        patterns, points = _deciding_pixels(basis, self.size[2])
        self.matrix.copy_(real_rows((basis.mH @ matrices).flatten(0, 1)))
        self.dipoles.copy_(_dipoles(basis, self.medium.speckle_shape))

        resampling = patterns.T @ patterns[:, points]
        total = sum(self.medium.light_in(batch.speckle).sum(0) for batch in samples.batches())
        level = float((torch.as_tensor(total).cpu().flatten() @ resampling).mean().abs())
        level = max(level / len(samples), torch.finfo().tiny ** 0.5)
        self.resampling.copy_(resampling / level)
        self.basis.copy_(real_rows(basis[points]) / level**0.5)

        errors = [
            self.measure(speckle) - self.measure(self.medium(target))
            for speckle, target in samples.batches()
        ]
        # Independent noise in the pixels leaves these correlations between the points.
        noise = resampling[points] / resampling[points].diagonal().mean()
        noise *= float(torch.cat(errors).square().mean())
        self.whitening.copy_(cholesky(noise + MODEL_ERROR**2 * torch.eye(len(noise))).inverse())

    def launch(self, target: Tensor) -> Tensor:
        """The amplitudes of the input modes, N×M, for N targets."""
        modes = self.medium.modes
        assert modes is not None
        return target.flatten(1).clamp_min(0).sqrt().to(modes.dtype) @ modes.T

    def measure(self, speckle: Tensor) -> Tensor:
        """The amplitudes at the points, N×m, of N frames."""
        return (1 + self.medium.light_in(speckle).flatten(1) @ self.resampling).clamp_min(0).sqrt()

    def fields(self, outputs: Tensor) -> Tensor:
        """From D vectors of output modes, N×PM×D, to real fields at the points, N×D×2P×m."""
        fields = outputs.mT.unflatten(2, self.size[:2]) @ complex_rows(self.basis).T
        return torch.view_as_real(fields).mT.flatten(2, 3)

    def slopes(self, phasors: Tensor) -> Tensor:
        """∂(whitened amplitudes) / ∂(output modes, as `real_rows`), N×m×2PM.

        Args:
            phasors: The real fields over their amplitudes, N×2P×m.
        """
        slopes = complex_rows(phasors).mT[..., None] * complex_rows(self.basis).conj()[:, None]
        return self.whitening @ torch.view_as_real(slopes).flatten(2)


def amplitudes(fields: Tensor) -> Tensor:
    """From real fields, …×2P×m, to what `Fibre.measure` would give for them."""
    return (1 + fields.square().sum(-2)).sqrt()


def _output_modes(matrices: Tensor) -> Tensor:
    """An orthonormal basis of the camera's fields, whose mode j is nearest to where input j goes.

    A short fibre mixes its modes little, so these are close to the fibre's own.
    """
    span = torch.linalg.svd(torch.cat(list(matrices), 1), full_matrices=False).U
    span = span[:, : matrices.shape[2]]
    brightest = matrices[matrices.flatten(1).norm(dim=1).argmax()]
    left, _, right = torch.linalg.svd(span.mH @ brightest)
    basis: Tensor = span @ left @ right
    return basis


def _deciding_pixels(basis: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Orthonormal patterns that span the modes' intensities, and the pixels that best fix them."""
    generator = torch.Generator().manual_seed(0)
    mixtures = torch.randn(3 * count, basis.shape[1], dtype=basis.dtype, generator=generator)
    patterns = torch.linalg.svd((mixtures @ basis.T).abs().square(), full_matrices=False).Vh[:count]
    order = scipy.linalg.qr(patterns.numpy(), mode="r", pivoting=True)[1]
    return patterns, torch.from_numpy(order[:count].astype(np.int64))


def _dipoles(basis: Tensor, shape: tuple[int, int]) -> Tensor:
    """Scaled so that a mode's couplings sum to 1 on average."""
    places = torch.meshgrid(*(torch.arange(side) for side in shape), indexing="ij")
    moments = torch.stack([(basis.mH * place.flatten()) @ basis for place in places])
    dipoles = moments.abs().square().sum(0).fill_diagonal_(0)
    return dipoles / dipoles.sum(1).mean().clamp_min(torch.finfo().tiny)
