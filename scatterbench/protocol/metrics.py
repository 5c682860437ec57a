"""Image metrics. Inputs are float64 in [0, 1], and the data range is always 1."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Image = NDArray[np.float64]

PSNR_CAP_DB = 100.0
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2


def psnr(reconstruction: Image, target: Image) -> float:
    """−10·log₁₀ of the mean squared error, capped at 100 dB."""
    error = float(np.mean((reconstruction - target) ** 2))
    return float(-10 * np.log10(max(error, 10 ** (-PSNR_CAP_DB / 10))))


def ssim(reconstruction: Image, target: Image) -> float:
    """scikit-image's default: a uniform 7×7 window and the sample covariance."""
    return _structural_similarity(reconstruction, target, np.ones(7), 49 / 48)


def ssim_gaussian(reconstruction: Image, target: Image) -> float:
    """Wang et al. (2004): an 11×11 Gaussian window, σ 1.5, and the population covariance."""
    bell = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
    return _structural_similarity(reconstruction, target, bell, 1)


def pcc(reconstruction: Image, target: Image) -> float:
    """Pearson's correlation over pixels; 0 if either image is constant."""
    a, b = _standardised(reconstruction), _standardised(target)
    return float(np.clip(np.sum(a * b), -1, 1))


def pcc_aligned(reconstruction: Image, target: Image) -> float:
    """The best PCC over all circular shifts, with and without a half turn. Channels move as one."""
    a, b = (np.moveaxis(np.atleast_3d(_standardised(x)), 2, 0) for x in (reconstruction, target))
    spectra = np.fft.rfft2(np.stack([a, a[:, ::-1, ::-1]])) * np.conj(np.fft.rfft2(b))
    return float(np.clip(np.fft.irfft2(spectra.sum(1), s=b.shape[1:]).max(), -1, 1))


def flicker(reconstruction: Image, target: Image) -> float:
    """The root mean square change of the error from frame to frame, so motion costs nothing."""
    return float(np.sqrt(np.mean(np.diff(reconstruction - target, axis=0) ** 2)))


def _structural_similarity(x: Image, y: Image, window: Image, correction: float) -> float:
    """The mean over the windows that lie inside the image.

    It is under half the work of scikit-image's, which filters five maps and their borders too.
    """
    if min(x.shape) < len(window):
        raise ValueError(f"SSIM needs images of at least {len(window)}×{len(window)} pixels.")
    maps = np.stack([x, y, x * x + y * y, x * y])
    for _ in range(2):  # Down the columns, where a product of matrices is quickest, and turn.
        columns = sliding_window_view(np.ascontiguousarray(maps), len(window), axis=1)
        maps = (columns @ (window / window.sum())).mT
    mean_x, mean_y, squares, products = maps
    shared, own, c2 = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y, SSIM_C2 / correction
    above = (shared + SSIM_C1 / 2) * (products - shared + c2 / 2)
    return float(4 * np.mean(above / ((own + SSIM_C1) * (squares - own + c2))))


def _standardised(image: Image) -> Image:
    # The range, unlike the variance, is exactly zero for every constant image.
    if not (span := np.ptp(image)):
        return np.zeros_like(image)
    centred: Image = (image - image.mean()) / span
    return centred / float(np.sqrt(np.sum(centred**2)))
