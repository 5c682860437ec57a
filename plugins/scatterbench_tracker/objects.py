"""What the training objects look like to the fibre: a short code, and a prior over it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scatterbench_tracker.algebra import cholesky, complex_rows

EXAMPLES, CLUSTERS = 128, 32
# A cluster's covariance is drawn to the pooled one, as if that had this many of its members.
POOLED_MEMBERS = 20
# Variances, where a code's mean variance is 1: the least of any, and the error of a first estimate.
LEAST_VARIANCE, ESTIMATE_VARIANCE = 1e-3, 0.12


class Objects(nn.Module):
    """input modes = axes · code. The code is real, and its prior is a mixture of Gaussians.

    Attributes:
        axes: M×D, as `real_rows`, the strongest first.
        power: The mean square of each of the code's D numbers.
        mean, precision: One Gaussian over all codes.
        examples: Typical codes, from which a first estimate is interpolated.
        centres, precisions: The mixture's Gaussians.
        sharpness, log_weights: They say which of those an estimate belongs to.
    """

    def __init__(self, modes: int) -> None:
        super().__init__()
        # A real object gives M real numbers, and aberrations of the input a few more.
        self.length = length = modes + modes // 6
        self.axes = nn.Buffer(torch.zeros(2 * modes, length))
        self.power = nn.Buffer(torch.ones(length))
        self.mean = nn.Buffer(torch.zeros(length))
        self.precision = nn.Buffer(torch.eye(length))
        self.examples = nn.Buffer(torch.zeros(EXAMPLES, length))
        self.centres = nn.Buffer(torch.zeros(CLUSTERS, length))
        self.precisions = nn.Buffer(torch.eye(length).repeat(CLUSTERS, 1, 1))
        self.sharpness = nn.Buffer(torch.eye(length).repeat(CLUSTERS, 1, 1))
        self.log_weights = nn.Buffer(torch.zeros(CLUSTERS))

    def fit(self, inputs: Tensor) -> None:
        """Learn from the training objects' input modes, N×M, on the host."""
        parts = torch.view_as_real(inputs).flatten(1)
        axes = torch.linalg.eigh(parts.T @ parts).eigenvectors.flip(1)[:, : self.length]
        codes = parts @ axes
        unit = codes.var(0, correction=0).mean().sqrt().clamp_min(1e-3 * parts.abs().max() + 1e-12)
        codes, eye = codes / unit, torch.eye(self.length)
        self.axes.copy_(axes * unit)
        self.power.copy_(codes.square().mean(0))
        self.mean.copy_(codes.mean(0))
        self.precision.copy_((codes.T.cov(correction=0) + LEAST_VARIANCE * eye).inverse())
        self.examples.copy_(_k_means(codes, EXAMPLES))

        centres = _k_means(codes, CLUSTERS)
        nearest = torch.cdist(codes, centres).argmin(1)
        for _ in range(3):
            centres, counts = _centres(codes, nearest, centres)
            offsets = [codes[nearest == k] - centre for k, centre in enumerate(centres)]
            scatter = torch.stack([offset.T @ offset for offset in offsets])
            scatter += POOLED_MEMBERS * scatter.sum(0) / len(codes)
            covariances = scatter / (counts + POOLED_MEMBERS)[:, None, None]
            sharpness = cholesky(covariances + ESTIMATE_VARIANCE * eye).inverse()
            log_weights = sharpness.diagonal(0, 1, 2).log().sum(1) + (counts + 1e-3).log()
            nearest = _log_shares(codes, centres, sharpness, log_weights).argmax(1)
        self.centres.copy_(centres)
        self.precisions.copy_((covariances + LEAST_VARIANCE * eye).inverse())
        self.sharpness.copy_(sharpness)
        self.log_weights.copy_(log_weights)

    @property
    def complex_axes(self) -> Tensor:
        return complex_rows(self.axes)

    def encode(self, inputs: Tensor) -> Tensor:
        """The codes, N×D, of input modes."""
        return torch.view_as_real(inputs).flatten(1) @ self.axes / self.axes.square().sum(0)

    def broad_prior(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """The single Gaussian's precision, and the slope of its logarithm at N codes."""
        return self.precision, (self.mean - code) @ self.precision

    def local_prior(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """The same for the mixture, whose Gaussians count as far as each code belongs to them."""
        shares = _log_shares(code, self.centres, self.sharpness, self.log_weights).softmax(1)
        pulls = (self.centres[:, None] - code) @ self.precisions
        return torch.tensordot(shares, self.precisions, 1), (shares.T[..., None] * pulls).sum(0)


def _log_shares(codes: Tensor, centres: Tensor, sharpness: Tensor, log_weights: Tensor) -> Tensor:
    return log_weights - ((codes - centres[:, None]) @ sharpness.mT).square().sum(2).T / 2


def _k_means(codes: Tensor, count: int) -> Tensor:
    centres = codes[torch.arange(count) * len(codes) // count]
    for _ in range(12):
        centres, _ = _centres(codes, torch.cdist(codes, centres).argmin(1), centres)
    return centres


def _centres(codes: Tensor, nearest: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
    """Each cluster's mean and size. One without members stays where it was."""
    members = functional.one_hot(nearest, len(before)).float()
    counts = members.sum(0)
    return torch.where(counts[:, None] > 0, members.T @ codes / counts[:, None], before), counts
