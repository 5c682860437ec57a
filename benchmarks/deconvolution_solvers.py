"""One solver of deconvolution.py, in whichever Python has its package. It answers lines of JSON.

A solver is given a batch and its settings, and returns the call to time.
"""

import json
import sys
import timeit
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

Solve = Callable[[], Tensor]
REPEATS = 2
# Iterations within each of deepinv's, for the prior and for the data.
TV_STEPS, CG_STEPS = 2, 5


def ours(problem: dict, batch: list[Tensor], iterations: int, settings: list[float]) -> Solve:
    import scatterbench as sb
    from scatterbench_deconvolution.admm import Admm

    speckle, _, guess, _ = batch
    geometry = sb.Geometry.of(speckle.shape, guess.shape, sb.Calibration(**problem["calibration"]))
    method = Admm(geometry, iterations=iterations, tuning_frames=1)
    method.penalties.copy_(torch.tensor(settings))
    return partial(method, speckle)


def from_lensless(
    kind: str, problem: dict, batch: list[Tensor], iterations: int, settings: list[float]
) -> Solve:
    import lensless

    _, light, guess, target = (part[..., None] for part in batch)
    psf = problem["psf"][None, :, :, None]
    if kind == "ADMM":
        solver = lensless.ADMM(
            psf, **dict(zip(("tau", "mu1", "mu2", "mu3"), settings, strict=True))
        )
    else:
        solver = lensless.FISTA(psf, lip_fact=settings[0], norm="backward")
    # Its image is as large as the sensor, and our target is a window of that.
    convolver = solver._convolver
    corner = convolver._padded_shape[1:3], convolver._start_idx, problem["offset"]
    top, left = (
        int(side // 2 - start - offset) for side, start, offset in zip(*corner, strict=True)
    )
    window = (
        ...,
        slice(top, top + guess.shape[2]),
        slice(left, left + guess.shape[3]),
        slice(None),
    )
    start, support, truth = (torch.zeros_like(light) for _ in range(3))
    start[window], support[window], truth[window] = guess, 1, target
    if kind == "ADMM":
        start = convolver._pad(start)
    else:
        assert (convolver.convolve(truth) - light).norm() < 0.05 * light.norm(), "misplaced"
        solver._proj = lambda image: image.clamp(min=0) * support

    def solve() -> Tensor:
        # This is `apply`, which refuses batches.
        solver._initial_est = start.clone()
        solver.set_data(light)
        solver.reset()
        for step in range(iterations):
            solver._update(step)
        return solver._form_image()[window][..., 0]

    return solve


def from_deepinv(
    kind: str, problem: dict, batch: list[Tensor], iterations: int, settings: list[float]
) -> Solve:
    import deepinv

    _, light, guess, _ = batch
    transfer, grid = problem["transfer"], problem["grid"]
    weight, stride, tv_stride = settings

    def filtered(spectrum: Tensor, shape: torch.Size, images: Tensor, **_: object) -> Tensor:
        padding = (0, grid[1] - images.shape[-1], 0, grid[0] - images.shape[-2])
        whole = torch.fft.irfft2(torch.fft.rfft2(functional.pad(images, padding)) * spectrum, grid)
        return whole[..., : shape[-2], : shape[-1]]

    physics = deepinv.physics.LinearPhysics(
        A=partial(filtered, transfer, light.shape),
        A_adjoint=partial(filtered, transfer.conj().resolve_conj(), guess.shape),
        max_iter=CG_STEPS,
        solver="CG",
        implicit_backward_solver=False,
    )
    stride /= float(transfer.abs().max()) ** 2 if kind == "FISTA" else 1
    denoiser = deepinv.models.TVDenoiser(tau=tv_stride, n_it_max=TV_STEPS)
    solver = getattr(deepinv.optim, kind)(
        data_fidelity=deepinv.optim.L2(),
        prior=deepinv.optim.PnP(lambda image, level: denoiser(image, level).clamp(min=0)),
        stepsize=stride,
        g_param=weight * stride,
        max_iter=iterations,
    )
    second = guess if kind == "FISTA" else torch.zeros_like(guess)

    def solve() -> Tensor:
        denoiser.restart = True
        return solver(light, physics, init=(guess, second))

    return solve


@torch.no_grad()
def serve(name: str, path: str) -> None:
    package, _, kind = name.partition(" ")
    others = {"lensless": from_lensless, "deepinv": from_deepinv}
    prepare = partial(partial(others[package], kind) if kind else ours, problem := torch.load(path))
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        iterations, settings, split, timed = json.loads(line)
        batch = problem[split]
        solve = prepare(batch, iterations, settings)
        errors = (solve().nan_to_num().clamp(0, 1) - batch[-1]).square().mean((1, 2, 3))
        figures = [float(-10 * errors.log10().mean())]
        if timed:
            single = prepare([part[:1] for part in batch], iterations, settings)
            figures.append(1e3 * min(timeit.repeat(single, number=1, repeat=3 * REPEATS)))
            figures.append(1e3 * min(timeit.repeat(solve, number=1, repeat=REPEATS)) / len(errors))
        print(json.dumps(figures), file=answers, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
