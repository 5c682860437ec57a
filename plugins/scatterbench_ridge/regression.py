"""Ridge regression for every penalty at once, in memory that does not grow with the data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

# Each call starts a pass over batches of inputs (n×d) and outputs (n×k).
Rows = Callable[[], Iterable[tuple[Tensor, Tensor]]]


@dataclass(frozen=True)
class RidgePath:
    """For a penalty λ, the weights are `left` · diag(1 / (`eigenvalues` + λ)) · `right`."""

    input_mean: Tensor
    output_mean: Tensor
    left: Tensor
    eigenvalues: Tensor
    right: Tensor

    def weights(self, penalty: float) -> Tensor:
        return (self.left / (self.eigenvalues + penalty)) @ self.right

    def errors(self, rows: Rows, penalties: list[float]) -> list[float]:
        """Each penalty's summed squared error, with predictions clipped as they are for scoring."""
        totals = [0.0] * len(penalties)
        right = self.right.float()
        for inputs, outputs in rows():
            projected = (inputs - self.input_mean) @ self.left
            for i, penalty in enumerate(penalties):
                predicted = (projected / (self.eigenvalues + penalty)).float() @ right
                totals[i] += float(
                    ((predicted + self.output_mean).clamp(0, 1) - outputs).square().sum()
                )
        return totals


def solve(rows: Rows) -> RidgePath:
    """Decompose whichever is smaller: the Gram matrix of the rows, or of the columns."""
    input_sum = output_sum = torch.tensor(0.0)
    count = 0
    for inputs, outputs in rows():
        count += len(inputs)
        input_sum, output_sum = input_sum + inputs.sum(0), output_sum + outputs.sum(0)
    input_mean, output_mean = input_sum / count, output_sum / count
    centred = ((inputs - input_mean, outputs - output_mean) for inputs, outputs in rows())

    if count < len(input_mean):
        inputs, outputs = map(torch.cat, zip(*centred, strict=True))
        eigenvalues, basis = torch.linalg.eigh(inputs @ inputs.T)
        left, right = inputs.T @ basis, basis.T @ outputs
    else:
        gram = input_mean.new_zeros(len(input_mean), len(input_mean))
        cross = input_mean.new_zeros(len(input_mean), len(output_mean))
        for inputs, outputs in centred:
            gram.addmm_(inputs.T, inputs)
            cross.addmm_(inputs.T, outputs)
        eigenvalues, left = torch.linalg.eigh(gram)
        right = left.T @ cross
    return RidgePath(input_mean, output_mean, left, eigenvalues.clamp(min=0), right)
