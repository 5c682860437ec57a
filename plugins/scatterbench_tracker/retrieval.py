"""One frame's code, given the matrix: phase retrieval under the objects' prior."""

from typing import NamedTuple

import torch
from torch import Tensor

from scatterbench_tracker.algebra import cholesky, solve
from scatterbench_tracker.fibre import Fibre, amplitudes
from scatterbench_tracker.objects import Objects

RIDGE = 0.1


class Estimate(NamedTuple):
    """N codes, and the whitened model linearised about them.

    Attributes:
        code: N×D.
        residual: What it leaves unexplained at each point, N×m.
        phasors: The fields over their amplitudes, N×2P×m.
        slopes: ∂amplitudes / ∂code, N×D×m.
        certainty: The Cholesky factor of the code's posterior precision, N×D×D.
    """

    code: Tensor
    residual: Tensor
    phasors: Tensor
    slopes: Tensor
    certainty: Tensor


def retrieve(fibre: Fibre, objects: Objects, outputs: Tensor, measured: Tensor) -> Estimate:
    """Three Gauss-Newton steps from a first guess.

    Args:
        fibre: The readout.
        objects: The prior.
        outputs: The output modes for a unit of each of the code's numbers, N×PM×D.
        measured: The frames' amplitudes, N×m.
    """
    responses = fibre.fields(outputs)
    code = _first_guess(objects.examples, responses, measured)
    for prior in (objects.broad_prior, objects.local_prior, objects.local_prior):
        precision, pull = prior(code)
        fields = _fields_of(code[:, None], responses)[:, 0]
        expected = amplitudes(fields)
        phasors = fields / expected[:, None]
        slopes = (responses * phasors[:, None]).sum(2) @ fibre.whitening.T
        residual = (measured - expected) @ fibre.whitening.T
        certainty = cholesky(slopes @ slopes.mT + precision)
        step = solve(certainty, slopes @ residual[..., None] + pull[..., None])
        code = code + step[..., 0]
    return Estimate(code, residual - (step.mT @ slopes)[:, 0], phasors, slopes, certainty)


def _first_guess(examples: Tensor, responses: Tensor, measured: Tensor) -> Tensor:
    """Ridge regression on the frames that the examples would give now.

    A guess that was learned once would go stale as the fibre bends.
    """
    frames = amplitudes(_fields_of(examples.expand(len(measured), -1, -1), responses))
    mean_frame, mean_code = frames.mean(1, keepdim=True), examples.mean(0)
    frames = frames - mean_frame
    gram = frames @ frames.mT + RIDGE * torch.eye(len(examples), device=frames.device)
    weights = solve(cholesky(gram), frames @ (measured[:, None] - mean_frame).mT)
    return mean_code + weights[..., 0] @ (examples - mean_code)


def _fields_of(codes: Tensor, responses: Tensor) -> Tensor:
    return (codes @ responses.flatten(2)).unflatten(2, responses.shape[2:])
