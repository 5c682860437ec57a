"""Muon (Jordan et al., 2024): momentum, with every singular value of a step brought near 1.

torch's own takes no convolution kernels, and works in bfloat16, which is slow on most CPUs.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

MOMENTUM, DECAY = 0.9, 0.03
# Newton and Schulz's iteration, with the quintic that Jordan et al. fitted.
ITERATIONS, LINEAR, CUBIC, QUINTIC = 5, 3.4445, -4.7750, 2.0315


def orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        matrix = torch.addmm(matrix, factor, matrix, beta=LINEAR)
    return matrix


class Muon(nn.Module):
    """A module, so that checkpoints hold its momentum."""

    def __init__(self, weights: Sequence[nn.Parameter]) -> None:
        super().__init__()
        self.weights = list(weights)
        for index, weight in enumerate(weights):
            self.register_buffer(f"momentum{index}", torch.zeros_like(weight))

    @torch.no_grad()
    def forward(self, rate: Tensor) -> None:
        """Step along the weights' gradients, and clear them."""
        for weight, momentum in zip(self.weights, self.buffers(), strict=True):
            assert weight.grad is not None
            ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
            step = orthogonalised(ahead.flatten(1)).reshape(weight.shape)
            weight.sub_(rate * step.add_(weight, alpha=DECAY))
            weight.grad = None
