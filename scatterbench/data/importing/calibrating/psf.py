"""Finds a PSF's shift, dark level and gain, and the camera's pedestal."""

from functools import partial

import numpy as np
from scipy import ndimage, signal

from scatterbench.data.calibration import Calibration
from scatterbench.data.imported import Recipe
from scatterbench.data.importing.calibrating import evidence
from scatterbench.data.importing.calibrating.evidence import Fit, Real
from scatterbench.data.importing.wording import counted, spell_shape
from scatterbench.data.pairs import Pairs
from scatterbench.errors import InputError

DOUBTFUL = 0.85
FLIPS = {"turned half round": (1, 2), "flipped top to bottom": (1,), "mirrored": (2,)}


def fit_psfs(psfs: Real, train: Pairs, recipe: Recipe, notes: list[str]) -> Calibration:
    frames, targets = evidence.sample(train, fewest=8 * len(psfs))
    sizes = (
        f"It is {spell_shape(psfs.shape[1:])}, the frames are {spell_shape(frames.shape[1:])} and "
        f"the targets {spell_shape(targets.shape[1:])}, and all three must have one pixel pitch"
    )
    if not np.ptp(psfs, axis=(1, 2)).all():
        raise InputError("A PSF is blank.")
    psfs = _around_light(psfs, 2 * np.add(recipe.source_shape, targets.shape[1:]))
    versions = [psfs]
    if recipe.size:  # It may have the camera's pitch, or that of the resized frames.
        scale = np.divide(recipe.size, recipe.crop or recipe.source_shape)
        versions.append(np.stack([_rescaled(psf, scale) for psf in psfs]))
    fit, psfs = max(((_fit(v, frames, targets), v) for v in versions), key=lambda f: f[0].agreement)
    mistakes = {
        f"if the targets were {how}": partial(_fit, psfs, frames, np.flip(targets, axes))
        for how, axes in FLIPS.items()
    }
    if fit.agreement < DOUBTFUL:
        turned = {how: np.flip(psfs, axes) for how, axes in FLIPS.items()} | {"transposed": psfs.mT}
        mistakes |= {
            f"if it were {how}": partial(_fit, v, frames, targets) for how, v in turned.items()
        }
    hint = f"Is it of this medium? {sizes}"
    calibration = evidence.accepted(fit, "The PSF", mistakes, hint)
    if len(psfs) == 1 and fit.agreement < DOUBTFUL:
        # Any small PSF gets the outline of a frame right, so the pairs' own is the test.
        own = _fit(_estimated(frames, targets), frames, targets).agreement
        if 1 - own < (1 - fit.agreement) / 4:
            raise evidence.refusal("The PSF", fit, f"Another would give {own:.2f}. {hint}")
    notes.append(
        f"Fitted {counted(len(psfs), 'PSF')}: agreement {fit.agreement:.2f} with the training "
        f"frames, gain {calibration.gain:.3g}, pedestal {calibration.pedestal:.3g}."
    )
    return calibration


def _around_light(psfs: Real, largest: Real) -> Real:
    """A whole sensor's image may be far larger than any frame could use."""
    light = ndimage.uniform_filter(psfs.mean(0), np.maximum(largest // 4, 1), mode="nearest")
    centre = np.unravel_index(light.argmax(), light.shape)
    top, left = np.clip(centre - largest // 2, 0, np.maximum(light.shape - largest, 0))
    return psfs[:, top : top + largest[0], left : left + largest[1]]


def _estimated(frames: Real, targets: Real) -> Real:
    """The least-squares PSF, which is right if the frames catch nearly all the light."""
    grid = tuple(np.add(frames.shape[1:], targets.shape[1:]))
    seen, shown = (np.fft.rfft2(side - side.mean(0), grid) for side in (frames, targets))
    power = np.square(np.abs(shown)).sum(0)
    spectrum = (seen * shown.conj()).sum(0) / (power + 1e-6 * power.max() + 1e-300)
    return np.roll(np.fft.irfft2(spectrum, grid), targets.shape[1:], (0, 1))[None]


def _rescaled(psf: Real, scale: Real) -> Real:
    from skimage.transform import resize_local_mean

    return resize_local_mean(psf, np.maximum(np.rint(psf.shape * scale), 1).astype(int))


def _fit(psfs: Real, frames: Real, targets: Real) -> Fit:
    cleaned = psfs - np.quantile(psfs, 0.02, axis=(1, 2), keepdims=True)
    lit, voters = np.ones(psfs.shape[1:]), 6 * len(psfs) - 2
    for _ in range(2):  # The shift and the dark level each sharpen the other's estimate.
        offsets = [_offset(psf, frames[:voters], targets[:voters]) for psf in cleaned]
        lights = np.stack(
            [_light(p, o, frames, targets) for p, o in zip(cleaned, offsets, strict=True)]
        )
        made_by = _similarity(lights, frames).argmax(0) == np.arange(len(psfs))[:, None]
        darks = np.stack([_light(lit, offset, frames, targets) for offset in offsets])
        terms = [*lights * made_by[..., None, None], *darks * made_by[..., None, None]]
        *weights, pedestal = evidence.regress(frames, terms)
        gains, levels = np.reshape(weights, (2, -1, 1, 1))
        if (gains <= 0).any():
            return Fit(None, 0)
        cleaned = gains * cleaned + levels
    predicted = np.tensordot(weights, terms, 1)
    # Any PSF with the right outline predicts the coarse light, so the fine detail must match too.
    seen, expected = (ndimage.gaussian_laplace(x, 1, axes=(1, 2)) for x in (frames, predicted))
    detail = np.vdot(seen, expected) / np.vdot(expected, expected)
    agreement = min(evidence.correlation(frames, predicted), float(detail))
    if (gain := float(cleaned.sum((1, 2)).mean())) <= 0:
        return Fit(None, 0)
    aligned, offset = _aligned(cleaned / gain, np.array(offsets))
    return Fit(Calibration(aligned, offset, gain=gain, pedestal=float(pedestal)), agreement)


def _convolved(psf: Real, targets: Real, frame_shape: tuple[int, ...]) -> Real:
    """The full convolution, amid enough darkness for a frame to overlap it by any amount."""
    full = signal.fftconvolve(targets, psf[None], axes=(1, 2))
    return np.pad(full, [(0, 0), *((side - 1, side - 1) for side in frame_shape)])


def _light(psf: Real, offset: tuple[int, int], frames: Real, targets: Real) -> Real:
    (height, width), padded = frames.shape[1:], _convolved(psf, targets, frames.shape[1:])
    top, left = offset[0] + height - 1, offset[1] + width - 1
    return padded[:, top : top + height, left : left + width]


def _offset(psf: Real, frames: Real, targets: Real) -> tuple[int, int]:
    """Where the frames lie in the full convolution. Those made by another PSF count for little."""
    from skimage.feature import match_template

    lights = _convolved(psf, targets, frames.shape[1:])
    # Without some noise, a window in the dark would correlate by 0/0.
    lights += 1e-3 * lights.std() * np.random.default_rng(0).normal(size=lights.shape[1:])
    votes = sum(match_template(*pair).clip(0, 1) ** 8 for pair in zip(lights, frames, strict=True))
    row, column = np.subtract(np.unravel_index(np.argmax(votes), np.shape(votes)), frames.shape[1:])
    return int(row) + 1, int(column) + 1


def _similarity(lights: Real, frames: Real) -> Real:
    """K×N, in the order of each frame's correlations with its K predictions."""
    centred = lights - lights.mean((2, 3), keepdims=True)
    return (centred * frames).sum((2, 3)) / (np.linalg.norm(centred, axis=(2, 3)) + 1e-300)


def _aligned(psfs: Real, offsets: Real) -> tuple[Real, tuple[int, int]]:
    """Padded, so that one offset serves them all."""
    common = offsets.max(0)
    margins = zip(common - offsets, offsets - offsets.min(0), strict=True)
    padded = [np.pad(psf, np.transpose(m)) for psf, m in zip(psfs, margins, strict=True)]
    return np.stack(padded), (int(common[0]), int(common[1]))
