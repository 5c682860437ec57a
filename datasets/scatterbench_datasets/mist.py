"""Moving water mist. Scenes are N×T×64×64, simulated on a larger grid so that little wraps round.

The depth distribution, the veil and the number of speckle modes are fitted to published
statistics of real mist. The other values are assumptions.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import log_ndtr

from scatterbench_datasets import MEAN_DEPTH
from scatterbench_datasets.optics import Pupil, intensity, radial_frequency
from scatterbench_datasets.streams import FrameStreams, Real, autoregress

SIDE = 64
GRID = 96
MARGIN = (GRID - SIDE) // 2
WINDOW = slice(MARGIN, MARGIN + SIDE)

# A Weibull distribution, whose mean is `MEAN_DEPTH`.
DEPTH_SCALE, DEPTH_SHAPE = 2.46, 1.95
TURBULENCE = 0.35
OUTER_SCALE, INNER_SCALE = 48, 6
FRESNEL_AREA = 6
PHASE_STRENGTH = 0.6
FORWARD_SHARE, HALO_WIDTH = 0.5, 12
VEIL_LEVEL, VEIL_GROWTH = 0.28, 0.36
SPECKLE_MODES = 4
PUPIL = Pupil(GRID, cutoff=0.3)
CORRELATION_FRAMES = 5
WIND_PIXELS_A_FRAME = 1.0

FREQUENCY = radial_frequency(GRID)
FRESNEL_KERNEL = np.exp(-1j * np.pi * FRESNEL_AREA * FREQUENCY**2)
PHASE_FUNCTION = FORWARD_SHARE / np.hypot(1, 2 * np.pi * HALO_WIDTH * FREQUENCY[:, : GRID // 2 + 1])


def _patch_spectrum() -> Real:
    """A von Kármán amplitude spectrum, scaled to give fields of unit variance."""
    amplitude = (FREQUENCY**2 + OUTER_SCALE**-2) ** (-11 / 12)
    amplitude *= np.exp(-((INNER_SCALE * FREQUENCY) ** 2))
    amplitude[0, 0] = 0
    return amplitude / np.sqrt(np.sum(amplitude**2))


PATCH_SPECTRUM = _patch_spectrum()


class Weather(NamedTuple):
    """Each frame's mean optical depth (N×T×1×1) and its two unit Gaussian fields on the grid."""

    depth: Real
    density: Real
    phase: Real


def draw_weather(streams: FrameStreams, mean_depth: float = MEAN_DEPTH) -> Weather:
    memory = np.exp(-1 / CORRELATION_FRAMES)
    normal = autoregress(streams.normal(1, 1), memory)
    depth = DEPTH_SCALE * (mean_depth / MEAN_DEPTH) * (-log_ndtr(-normal)) ** (1 / DEPTH_SHAPE)

    # A sequence keeps the wind of its first frame.
    heading = streams.complex_normal(1, 1)[:, 0]
    wind = WIND_PIXELS_A_FRAME * heading / np.abs(heading)
    ramp = -2j * np.pi * np.fft.fftfreq(GRID)
    drift = np.exp(ramp[:, None] * wind.imag) * np.exp(ramp * wind.real)
    modes = autoregress(streams.complex_normal(GRID, GRID), memory, drift)
    # The real and imaginary parts of one transform are independent fields.
    fields = fft.ifft2(modes * PATCH_SPECTRUM, norm="forward", overwrite_x=True)
    return Weather(depth, fields.real, fields.imag)


def transmit(scene: Real, weather: Weather, streams: FrameStreams) -> Real:
    """The light that reaches the camera."""
    padded = np.pad(scene, [(0, 0), (0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)])
    depth = weather.depth * np.exp(TURBULENCE * _crop(weather.density) - TURBULENCE**2 / 2)
    ballistic = _crop(refract(padded, weather)) * np.exp(-depth)
    veil = VEIL_LEVEL * (1 - np.exp(-VEIL_GROWTH * depth))
    return ballistic + (_crop(halo(padded, weather.depth)) + veil) * speckle(streams)


def refract(scene: Real, weather: Weather) -> Real:
    """The scene imaged through a phase screen out of focus, which moves light and absorbs none."""
    field = fft.ifft2(fft.fft2(np.sqrt(scene)) * FRESNEL_KERNEL, overwrite_x=True)
    field *= np.exp(1j * (PHASE_STRENGTH * np.sqrt(weather.depth) * weather.phase))
    spectrum = fft.fft2(field, overwrite_x=True) * FRESNEL_KERNEL.conj()
    return intensity(fft.ifft2(spectrum, overwrite_x=True))


def halo(scene: Real, depth: Real) -> Real:
    """Light scattered at small angles, once or more."""
    transfer = np.exp(-depth * (1 - PHASE_FUNCTION)) - np.exp(-depth)
    return np.maximum(fft.irfft2(fft.rfft2(scene) * transfer, overwrite_x=True), 0)


def speckle(streams: FrameStreams) -> Real:
    """The unit-mean speckle of one exposure, which is new in every frame."""
    amplitudes = streams.complex_normal(SPECKLE_MODES, PUPIL.modes)
    return PUPIL.speckle(amplitudes, WINDOW).mean(axis=2) / 2


def _crop(images: Real) -> Real:
    return images[..., WINDOW, WINDOW]
