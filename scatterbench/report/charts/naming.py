"""Finds room for each dot's name. A box is (left, bottom, right, top)."""

import numpy as np
from numpy.typing import NDArray

from scatterbench.ranking.significance import Floats

# From a dot's centre to its name, in heights of a line. Past the first two, a line joins them.
REACHES = np.array([0.45, 0.7, 1.2, 1.8, 2.6, 3.6])
ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)
# Every other dot is at least this many times as far from a name as its own is.
CLEARLY = 1.1
# With this many boxes to choose from, a name is in no danger.
ENOUGH = 4


def place_names(dots: Floats, sizes: Floats, area: Floats, lines: Floats) -> dict[int, Floats]:
    """A box for each name that has room in `area` where its own dot is the nearest.

    Names keep off each other, and off the points in `lines` where they can. A dot in the middle of
    a crowd may have no such room.
    """
    options = {i: _candidates(i, dots, size, area, lines) for i, size in enumerate(sizes)}
    placed = {}
    while options := {index: boxes for index, boxes in options.items() if len(boxes)}:
        index = min(options, key=lambda index: len(options[index]))
        boxes = options.pop(index)
        clear = {
            other: _clear(boxes, dots[index], of, dots[other]) for other, of in options.items()
        }
        # The best box among those that leave the other names the most room.
        best = np.argmax(sum(np.minimum(room.sum(axis=1), ENOUGH) for room in clear.values()))
        placed[index] = boxes[best]
        options = {other: of[clear[other][best]] for other, of in options.items()}
    return dict(sorted(placed.items()))


def _clear(ours: Floats, our_dot: Floats, theirs: Floats, their_dot: Floats) -> NDArray[np.bool_]:
    """For each two boxes of two names, whether each keeps off the other and its line."""

    def apart(a: Floats, b: Floats) -> NDArray[np.bool_]:
        (left, bottom, right, top), (x0, y0, x1, y1) = a.T[:, :, None], b.T
        return (left > x1) | (right < x0) | (bottom > y1) | (top < y0)

    def leaders(boxes: Floats, dot: Floats) -> Floats:
        ends = nearest_point(boxes, dot)
        return np.hstack([np.minimum(ends, dot), np.maximum(ends, dot)])

    uncrossed = apart(ours, leaders(theirs, their_dot)) & apart(leaders(ours, our_dot), theirs)
    return apart(ours, theirs) & uncrossed


def nearest_point(boxes: Floats, points: Floats) -> Floats:
    return np.clip(points, boxes[..., :2], boxes[..., 2:])


def _gaps(boxes: Floats, points: Floats) -> Floats:
    """From each box to each point."""
    return np.linalg.norm(nearest_point(boxes[:, None], points) - points, axis=2)


def _candidates(index: int, dots: Floats, size: Floats, area: Floats, lines: Floats) -> Floats:
    """The boxes that would do for one name, best first."""
    sides = np.clip(2 * DIRECTIONS, -1, 1) * size / 2
    centres = (dots[index] + size[1] * REACHES[:, None, None] * DIRECTIONS + sides).reshape(-1, 2)
    inside = np.clip(centres, area[:2] + size / 2, area[2:] - size / 2)
    boxes = np.hstack([inside - size / 2, inside + size / 2])
    gaps = _gaps(boxes, dots) / size[1]
    own, others = gaps[:, index], np.delete(gaps, index, axis=1).min(axis=1, initial=np.inf)
    fits = (size <= area[2:] - area[:2]).all() & (own > 0.35) & (others > CLEARLY * own + 0.05)
    astray = np.linalg.norm(inside[:, None] - dots, axis=2).argmin(axis=1) != index
    askew = np.abs(inside - dots[index]).min(axis=1) / size[1]
    crossed = (_gaps(boxes, lines) == 0).any(axis=1)
    cost = own + 2 * crossed + astray + 4 * (own / np.maximum(others, 1e-9)) ** 2 + 0.2 * askew
    return boxes[fits][np.argsort(cost[fits].round(6), kind="stable")]
