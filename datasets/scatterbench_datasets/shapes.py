"""Six outline shapes, drawn with the size, stroke and soft edge of an MNIST digit."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from scatterbench_datasets.streams import Complex

SIDE = 28
OVERSAMPLING = 6
CANVAS = SIDE * OVERSAMPLING

# Lengths are shares of the canvas. The extent is the longer side of the stroke's centre line.
STROKE = (0.085, 0.095)
EXTENT = (0.5, 0.7)
OFFSET = 0.05
TILT = np.radians(15)
ASPECT = (0.85, 1.15)

# Polylines of points x + iy, with y upwards.
Strokes = list[Complex]


def _cloud(rng: np.random.Generator) -> Strokes:
    angle = np.linspace(0, 2 * np.pi, 97)
    lobes = rng.integers(5, 8)
    bulge = rng.uniform(0.25, 0.35) * np.abs(np.sin(lobes * angle / 2 + rng.uniform(0, np.pi)))
    return [(1 + bulge) * (np.cos(angle) + 0.65j * np.sin(angle))]


def _cross(rng: np.random.Generator) -> Strokes:
    ends = np.array([1 + 1j, -1 - 1j, 1 - 1j, -1 + 1j]) * rng.uniform(0.85, 1, 4)
    return [ends[:2], ends[2:]]


def _check_mark(rng: np.random.Generator) -> Strokes:
    return [np.array([rng.uniform(0.45, 0.7) * (-1 + 1j), 0, rng.uniform(1, 1.3) + 1.5j])]


def _u_curve(rng: np.random.Generator) -> Strokes:
    bowl = np.exp(1j * np.linspace(np.pi, 2 * np.pi, 25))
    left, right = rng.uniform(1, 1.5) + rng.uniform(-0.1, 0.1, 2)
    return [np.concatenate([[-1 + 1j * left], bowl, [1 + 1j * right]])]


def _star(rng: np.random.Generator) -> Strokes:
    corner = np.arange(9)
    radius = np.where(corner % 2, rng.uniform(0.35, 0.45), 1)
    return [radius * np.exp(1j * np.pi * corner / 4)]


def _triangle(rng: np.random.Generator) -> Strokes:
    return [np.array([-1, 1, rng.uniform(-0.3, 0.3) + 1.75j, -1])]


OUTLINES: dict[str, Callable[[np.random.Generator], Strokes]] = {
    "cloud": _cloud,
    "cross": _cross,
    "check-mark": _check_mark,
    "u-curve": _u_curve,
    "star": _star,
    "triangle": _triangle,
}


def draw_shape(name: str, rng: np.random.Generator) -> NDArray[np.uint8]:
    """A 28×28 instance: a binary outline on a finer grid, averaged over each pixel's area."""
    points = CANVAS * _pose(np.concatenate([_trace(line) for line in OUTLINES[name](rng)]), rng)
    off_line = np.ones((CANVAS, CANVAS), dtype=bool)
    off_line[(CANVAS - points.imag).astype(int), points.real.astype(int)] = False
    ink = distance_transform_edt(off_line) <= CANVAS * rng.uniform(*STROKE) / 2
    covered = ink.reshape(SIDE, OVERSAMPLING, SIDE, OVERSAMPLING).sum(axis=(1, 3))
    return np.rint(255 * covered / OVERSAMPLING**2).astype(np.uint8)


def _trace(line: Complex) -> Complex:
    """Points along a polyline, closer than the canvas's pixels."""
    along = np.linspace(0, len(line) - 1, 8 * CANVAS)
    return np.interp(along, np.arange(len(line)), line)


def _pose(points: Complex, rng: np.random.Generator) -> Complex:
    """Stretch, tilt, scale and place the points within the unit square."""
    points = points.real * rng.uniform(*ASPECT) + 1j * points.imag
    points = points * np.exp(1j * rng.uniform(-TILT, TILT))
    low = complex(points.real.min(), points.imag.min())
    box = complex(np.ptp(points.real), np.ptp(points.imag))
    scale = rng.uniform(*EXTENT) / max(box.real, box.imag)
    return (points - low - box / 2) * scale + complex(*(0.5 + rng.uniform(-OFFSET, OFFSET, 2)))
