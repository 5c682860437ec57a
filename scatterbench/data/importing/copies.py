"""Finds frames that show one thing though their pixels differ, in time linear in their number.

Distance alone cannot: two handwritten 1s may be closer than two noisy exposures of one. So a close
pair is judged by how it differs, by how much closer it is than its neighbours, and by its order.
Distances are shares of the set's typical one, which a background common to all does not change.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage, sparse

from scatterbench.data.pairs import Frames

Rows = NDArray[np.intp]
Values = NDArray[Any]

THUMBNAIL_SIDE, PROJECTION_SIDE, SEARCH_DIMENSIONS = 32, 16, 64
# The search keeps this many neighbours of each frame, and the nearer half may be its copies.
NEIGHBOURS, SEARCH_ROUNDS, BLOCK = 8, 8, 256
# Distances, in typical ones, below which frames are the same to the eye, close, or worth a look.
FAINT, CLOSE, RELATED = 0.025, 0.3, 0.6
# A video's frames are compared with those this far off, and its steps within such a window.
LAGS, WINDOW = [sign * lag for sign in (-1, 1) for lag in (5, 11, 23, 47, 97, 191, 383)], 9


class Sketches:
    """A little of each frame, free of its gain and offset.

    A random projection keeps the distances between whole frames, and a thumbnail their structure.
    """

    def __init__(self, thumbnails: bool = True) -> None:
        self._projections: list[Values] = []
        self._thumbnails: list[Values] | None = [] if thumbnails else None

    def add(self, frame: Frames) -> None:
        frame = frame.astype(np.float32)
        frame -= frame.mean()
        height, width = frame.shape
        left, right = _directions(height, PROJECTION_SIDE), _directions(width, PROJECTION_SIDE)
        self._projections.append(_unit(left.T @ frame @ right))
        if self._thumbnails is not None:
            size = min(width, THUMBNAIL_SIDE), min(height, THUMBNAIL_SIDE)
            small = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BOX))
            self._thumbnails.append(_unit(small))

    def originals(self, rows: Sequence[int], kinds: Sequence[str]) -> list[int]:
        """For each row, the first of its kind that is close to it pixel by pixel, or itself."""
        if len(rows) < 3:
            return list(rows)
        points, kind = _Points([self._projections[row] for row in rows]), np.array(kinds)
        first, second = points.neighbours()
        close = (points.distance(first, second) < CLOSE) & (kind[first] == kind[second])
        graph = sparse.coo_array((close[close], (first[close], second[close])), (len(rows),) * 2)
        groups = sparse.csgraph.connected_components(graph, directed=False)[1]
        earliest = np.unique(groups, return_index=True)[1][groups]
        # The ends of a chain of close frames, such as a slow video, are not copies.
        near = points.distance(np.arange(len(rows)), earliest) < CLOSE
        return list(np.where(near, np.take(rows, earliest), rows).tolist())

    def one_object(self, rows: Sequence[int]) -> list[list[int]]:
        """Pairs of the rows, given in the order of recording, whose frames show one object."""
        assert self._thumbnails is not None
        if len(rows) < 3 or min(self._thumbnails[0].shape) < 4:
            return []
        images = _Points([self._thumbnails[row] for row in rows])
        first, second = images.neighbours()
        distance = images.distance(first, second)
        # Near 0 for a pair that stands apart, and near 1 in a crowd of look-alikes.
        isolation = distance / distance.max(axis=1, keepdims=True).clip(1e-9)
        nearest = np.argsort(distance, axis=1)[:, : NEIGHBOURS // 2]
        first, second, distance, isolation = (
            np.take_along_axis(v, nearest, axis=1) for v in (first, second, distance, isolation)
        )
        whole = _Points([self._projections[row] for row in rows]).distance(first, second)
        related = distance < RELATED
        structure, spread = np.full((2, *distance.shape), np.inf)
        structure[related], spread[related] = np.concatenate(
            [np.zeros((2, 0))]
            + [_difference(a, b) for a, b in images.blocks(first[related], second[related])],
            axis=1,
        )

        noisy = (structure < 0.3) & (spread > 0.4)
        # Compression leaves some structure, but little change, or ripples on the background too.
        allowed = np.select([spread > 0.1, distance < 0.12], [0.68, 0.48], 0.4)
        copied = (isolation < 0.5) & (structure < allowed)
        # What compression changes in a large frame is mostly too fine for its thumbnail.
        copied |= (isolation < 0.4) & (distance < np.clip(whole / 1.5, FAINT, 0.08))
        # Look-alikes pass these weaker tests now and then, so they count only where many do.
        if (structure[:, 0] < 0.3).sum() > max(related[:, 0].sum() / 8, 3):
            copied |= structure < 0.4  # Shot noise, which leaves a black background black.
        if (isolation[:, 1] < 0.4).mean() > 0.6:
            copied |= isolation < 0.6  # A video's frames, shuffled.
        filmed, reach = _video_steps(images)
        # A frame that was taken out of a video is nearer to that than to those beside it now.
        copied |= (distance < reach[second]) & ((reach[first] == 0) | (distance < reach[first] / 2))
        # Thumbnails hide details that may be all there is, such as where a point source lies.
        same = noisy | (copied & (distance < CLOSE) & (whole < RELATED))
        links = np.r_[np.c_[first[same], second[same]], np.c_[filmed, filmed + 1]]
        return list(np.take(rows, links).tolist())


class _Points:
    """Sketches of one shape, as points in space."""

    def __init__(self, sketches: Sequence[Values]) -> None:
        self.sketches, self._typical = sketches, 1.0
        sample = np.random.default_rng(0).integers(len(sketches), size=(2, BLOCK))
        self._typical = max(float(np.quantile(self.distance(*sample), 0.75)), 1e-9)

    def blocks(self, *rows: Rows) -> Iterator[list[Values]]:
        for start in range(0, rows[0].size, BLOCK):
            parts = (part.flat[start : start + BLOCK].tolist() for part in rows)
            yield [np.array([self.sketches[row] for row in part], np.float32) for part in parts]

    def distance(self, first: Rows, second: Rows) -> Values:
        gaps = ((a - b).reshape(len(a), -1) for a, b in self.blocks(first, second))
        lengths = np.concatenate([np.linalg.norm(gap, axis=1) for gap in gaps])
        return lengths.reshape(first.shape) / self._typical

    def neighbours(self) -> tuple[Rows, Rows]:
        """For each point, itself and its nearest few, as two N×k arrays.

        Each round sorts the points by their sides of random planes, and searches within blocks.
        """
        count, rng = len(self.sketches), np.random.default_rng(0)
        every, kept = np.arange(count), min(NEIGHBOURS, count - 1)
        onto = _directions(self.sketches[0].size, SEARCH_DIMENSIONS)
        points = np.concatenate([a.reshape(len(a), -1) @ onto for [a] in self.blocks(every)])
        points -= points.mean(axis=0)
        found, gaps = np.zeros((count, kept), np.intp), np.full((count, kept), np.inf, np.float32)
        for _ in range(SEARCH_ROUNDS if count > BLOCK else 1):
            sides = points @ rng.standard_normal((points.shape[1], 16), np.float32) > 0
            for block in np.array_split(np.lexsort(sides.T), -(-count // BLOCK)):
                inner = points[block] @ points[block].T
                squared = inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
                np.fill_diagonal(squared, np.inf)
                near = np.argpartition(squared, kept - 1)[:, :kept]
                new = np.take_along_axis(squared, near, axis=1)
                known = (block[near][..., None] == found[block, None]) & (
                    gaps[block, None] < np.inf
                )
                both = np.c_[gaps[block], np.where(known.any(axis=2), np.inf, new)]
                best = np.argsort(both)[:, :kept]
                found[block] = np.take_along_axis(np.c_[found[block], block[near]], best, axis=1)
                gaps[block] = np.take_along_axis(both, best, axis=1)
        return np.broadcast_to(every[:, None], found.shape), found


def _difference(a: Values, b: Values) -> Values:
    """The structure and the spread of the difference between each two thumbnails.

    Structure is its correlation between adjacent pixels plus the share of it that moving, turning
    or thickening the image explains: near 0 for noise, and over 0.5 for two objects. Spread is its
    power in the flatter half of the image over that in all: near 1 for a camera's noise.
    """
    change, image = a - b, (a + b) / 2
    change -= np.median(change, axis=(1, 2), keepdims=True)
    power = _dot(change, change) + 1e-20
    adjacent = np.max(
        [
            _dot(change[:, 1:], change[:, :-1]),
            _dot(change[:, :, 1:], change[:, :, :-1]),
            _dot(change[:, 1:, 1:], change[:, :-1, :-1]),
            _dot(change[:, 1:, :-1], change[:, :-1, 1:]),
        ],
        axis=0,
    )
    smooth = ndimage.gaussian_filter(image, 0.8, axes=(1, 2))
    slopes = np.gradient(image, axis=(1, 2))
    ramps = [1, *np.indices(image.shape[1:], np.float32) / THUMBNAIL_SIDE - 0.5]
    moves = [field * ramp for field in (*slopes, image - smooth) for ramp in ramps]
    basis = np.stack([*moves, image, np.hypot(*slopes), np.ones_like(image)], axis=1)
    basis = basis.reshape(*basis.shape[:2], -1)
    along = basis @ change.reshape(len(a), -1, 1)
    explained = _dot(along, np.linalg.solve(basis @ basis.mT + 1e-6 * np.eye(12), along))

    steepness = np.hypot(*np.gradient(smooth, axis=(1, 2)))
    flat = steepness <= np.median(steepness, axis=(1, 2), keepdims=True)
    return np.array([adjacent + explained, _dot(change * flat, change) / flat.mean((1, 2))]) / power


def _video_steps(images: _Points) -> tuple[Rows, Values]:
    """The frames that run on into the next, and the length of each frame's longer such step.

    In a video, most steps are far shorter than the way to frames a little further off.
    """
    count = len(images.sketches)
    every = np.arange(count)
    if count < WINDOW:
        return every[:0], np.zeros(count)
    coarse = _Points(
        [
            small
            for [a] in images.blocks(every)
            for small in ndimage.gaussian_filter(a, 1, axes=(1, 2))[:, ::2, ::2].astype(np.float16)
        ]
    )
    here = every[:-1]
    step = coarse.distance(here, here + 1)
    further = [coarse.distance(here, (here + lag) % count) for lag in LAGS]
    strict, share = step / np.quantile(further, (0.25, 0.6), axis=0).clip(1e-9)
    # Just under the median, since only every other step is short in clips of two frames.
    usual_share, usual_step = ndimage.rank_filter([strict, step], 3, (1, WINDOW), mode="mirror")
    # The next clip's object may look like this one's, but it comes with a jump.
    smooth = step < np.where(share < 0.35, 8, 4) * usual_step
    # Among stills, a run of look-alikes could pass for a fast clip.
    in_video = (usual_share < 0.3) | (np.median(strict) < 0.7)
    filmed = in_video & smooth & (share < RELATED)
    length = np.where(filmed, images.distance(here, here + 1), 0)
    return here[filmed], np.maximum(np.r_[length, 0], np.r_[0, length])


def _dot(a: Values, b: Values) -> Values:
    return np.einsum("nij,nij->n", a, b)


def _unit(values: Values) -> Values:
    return (values / (np.linalg.norm(values) or 1)).astype(np.float16)


@cache
def _directions(size: int, count: int) -> Values:
    return np.random.default_rng(size).standard_normal((size, count), np.float32)
