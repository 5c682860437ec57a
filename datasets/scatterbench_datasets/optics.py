"""Fourier optics on a square periodic grid."""

import numpy as np
from scipy import fft

from scatterbench_datasets.streams import Complex, Real


def radial_frequency(side: int) -> Real:
    """|f| in cycles a pixel, in the FFT's order."""
    frequency = np.fft.fftfreq(side)
    return np.hypot(frequency[:, None], frequency)


def intensity(field: Complex) -> Real:
    return field.real**2 + field.imag**2


class Pupil:
    """A circular aperture that passes |f| ≤ `cutoff`. `modes` counts the plane waves inside it."""

    def __init__(self, side: int, cutoff: float) -> None:
        index = np.rint(np.fft.fftfreq(side) * side)
        inside = index[:, None] ** 2 + index**2 <= (cutoff * side) ** 2
        self._side = side
        self._rows = np.flatnonzero(inside.any(axis=1))
        self._inside = inside[self._rows]
        self.modes = int(inside.sum())

    def speckle(self, amplitudes: Complex, window: slice = slice(None)) -> Real:
        """The intensity in a square `window`. Its mean is that of the …×modes |amplitudes|²."""
        batch = amplitudes.shape[:-1]
        # Empty rows of the spectrum and unwanted columns of the image are never transformed.
        rows = np.zeros((*batch, *self._inside.shape), dtype=complex)
        rows[..., self._inside] = amplitudes
        rows = fft.ifft(rows, norm="forward", overwrite_x=True)[..., window]
        field = np.zeros((*batch, self._side, rows.shape[-1]), dtype=complex)
        field[..., self._rows, :] = rows
        field = fft.ifft(field, axis=-2, norm="forward", overwrite_x=True)[..., window, :]
        return intensity(field) / self.modes
