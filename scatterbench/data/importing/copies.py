"""Finds frames that show one thing though their pixels differ, in time linear in their number.

Distance alone cannot: two handwritten 1s may be closer than two noisy exposures of one. So a close
pair is judged by how it differs, by how much closer it is than its neighbours, and by its order.
Distances are shares of the set's typical one, which a background common to all does not change.
"""

from collections.abc import Callable, Iterable, Sequence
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
# Frames within reach are retakes if so little is left between them after a shift, or saturation.
# Twice as much may be left where retakes are common. Where they are rare, look-alikes outnumber
# them, so what is left must also be this small a share of the distance.
REACH, RETAKE, RARE_SHARE = 0.75, np.array([0.035, 0.06]), np.array([1 / 16, 1 / 4])
# A video's frames are compared with those this far off, and its steps within such a window.
LAGS, WINDOW = [sign * lag for sign in (-1, 1) for lag in (5, 11, 23, 47, 97, 191, 383)], 9


class Sketches:
    """A little of each frame, free of its gain and offset.

    A random projection keeps the distances between whole frames, and a thumbnail their structure.
    """

    def __init__(self, thumbnails: bool = True) -> None:
        self._projections: list[Values] = []
        self._thumbnails: list[Values] = []
        self._with_thumbnails = thumbnails

    def add(self, frame: Frames) -> None:
        frame = frame.astype(np.float32)
        if frame.ndim == 3:
            frame = frame @ np.ones(3, np.float32)
        frame -= frame.mean()
        height, width = frame.shape
        left, right = _directions(height, PROJECTION_SIDE), _directions(width, PROJECTION_SIDE)
        self._projections.append(_unit(left.T @ frame @ right))
        if self._with_thumbnails:
            size = min(width, THUMBNAIL_SIDE), min(height, THUMBNAIL_SIDE)
            small = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BOX))
            self._thumbnails.append(_unit(small))

    def originals(self, rows: Sequence[int], kinds: Sequence[str]) -> list[int]:
        """For each row, the first of its kind that is close to it pixel by pixel, or itself."""
        if len(rows) < 3:
            return list(rows)
        points, kind = self._whole(rows), np.array(kinds)
        first, second = points.neighbours()
        close = (points.distance(first, second) < CLOSE) & (kind[first] == kind[second])
        earliest = _earliest(len(rows), np.c_[first[close], second[close]])
        # The ends of a chain of close frames, such as a slow video, are not copies.
        near = points.distance(np.arange(len(rows)), earliest) < CLOSE
        return list(np.where(near, np.take(rows, earliest), rows).tolist())

    def one_object(self, rows: Sequence[int]) -> list[list[int]]:
        """Pairs of the rows, given in the order of recording, whose frames show one object."""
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
        whole = self._whole(rows).distance(first, second)
        related, differences = distance < RELATED, np.full((*distance.shape, 2), np.inf)
        differences[related] = images.map(_difference, first[related], second[related])
        structure, spread = np.moveaxis(differences, -1, 0)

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
        # One frame now stands for each object, whose other exposures would crowd out a retake.
        before, common = 2 * len(rows), np.zeros(2, bool)
        while 2 < len(kept := np.unique(_earliest(len(rows), links))) < 0.9 * before:
            retakes, common = self._retakes(np.take(rows, kept), common)
            links, before = np.r_[links, kept[retakes]], len(kept)
        return list(np.take(rows, links).tolist())

    def _retakes(self, rows: Rows, common: Values) -> tuple[Rows, Values]:
        """Positions in `rows` that differ by a shift or by saturation, and which is now common."""
        images, whole = _Points([self._thumbnails[row] for row in rows]), self._whole(rows)
        pairs = np.stack(images.coarse().neighbours(), axis=-1).reshape(-1, 2)
        pairs = np.unique(np.sort(pairs), axis=0)
        pairs = pairs[whole.distance(*pairs.T) < REACH]
        left = images.map(_unexplained, *pairs.T) / images.typical
        common = common | ((left < RETAKE).sum(axis=0) > len(rows) / 16)
        if_rare = np.minimum(RETAKE, RARE_SHARE * images.distance(*pairs.T)[:, None])
        pairs = pairs[(left < np.where(common, 2 * RETAKE, if_rare)).any(axis=1)]
        # Shifts that add up to a long way are a set of positions.
        earliest = _earliest(len(rows), pairs)
        beyond = np.bincount(earliest, whole.distance(np.arange(len(rows)), earliest) - REACH)
        return pairs[beyond[earliest[pairs[:, 0]]] < 0], common

    def _whole(self, rows: Iterable[int]) -> "_Points":
        return _Points([self._projections[row] for row in rows])


class _Points:
    """Sketches of one shape, as points in space."""

    def __init__(self, sketches: Sequence[Values]) -> None:
        self.sketches, self.typical = sketches, 1.0
        sample = np.random.default_rng(0).integers(len(sketches), size=(2, BLOCK))
        self.typical = max(float(np.quantile(self.distance(*sample), 0.75)), 1e-9)

    def map(self, measure: Callable[..., Values], *rows: Rows) -> Values:
        """Measure stacks of sketches, a stack for each list of rows, a block at a time."""
        measured = []
        for start in range(0, rows[0].size or 1, BLOCK):
            parts = (part.flat[start : start + BLOCK].tolist() or [0] for part in rows)
            stacks = (np.array([self.sketches[row] for row in part], np.float32) for part in parts)
            measured.append(measure(*stacks))
        return np.concatenate(measured)[: rows[0].size]

    def distance(self, first: Rows, second: Rows) -> Values:
        lengths = self.map(lambda a, b: np.sqrt(_dot(gap := a - b, gap)), first, second)
        return lengths.reshape(first.shape) / self.typical

    def coarse(self) -> "_Points":
        """Blurred and halved, so that a small step makes a small difference."""
        every = np.arange(len(self.sketches))
        return _Points(list(self.map(lambda a: _blur(a, 1)[:, ::2, ::2].astype(np.float16), every)))

    def neighbours(self) -> tuple[Rows, Rows]:
        """For each point, itself and its nearest few, as two N×k arrays.

        Each round sorts the points by their sides of random planes, and searches within blocks.
        """
        count, rng = len(self.sketches), np.random.default_rng(0)
        every, kept = np.arange(count), min(NEIGHBOURS, count - 1)
        onto = _directions(self.sketches[0].size, SEARCH_DIMENSIONS)
        points = self.map(lambda a: a.reshape(len(a), -1) @ onto, every)
        points -= points.mean(axis=0)
        found, gaps = np.full((count, kept), -1), np.full((count, kept), np.inf, np.float32)
        for _ in range(SEARCH_ROUNDS if count > BLOCK else 1):
            sides = points @ rng.standard_normal((points.shape[1], 16), np.float32) > 0
            for block in np.array_split(np.lexsort(sides.T), -(-count // BLOCK)):
                inner = points[block] @ points[block].T
                squared = inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
                np.fill_diagonal(squared, np.inf)
                near = np.argpartition(squared, kept - 1)[:, :kept]
                new = np.take_along_axis(squared, near, axis=1)
                known = block[near][..., None] == found[block, None]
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
    down, across = _dot(change[:, 1:], change[:, :-1]), _dot(change[..., 1:], change[..., :-1])
    diagonals = (_dot(c[:, 1:, 1:], c[:, :-1, :-1]) for c in (change, change[..., ::-1]))
    adjacent = np.max([down, across, *diagonals], axis=0)
    smooth = _blur(image, 0.8)
    slopes = np.gradient(image, axis=(1, 2))
    ramps = [1, *np.indices(image.shape[1:], np.float32) / THUMBNAIL_SIDE - 0.5]
    moves = [field * ramp for field in (*slopes, image - smooth) for ramp in ramps]
    explained = _explained(change, [*moves, image, np.hypot(*slopes)])

    steepness = np.hypot(*np.gradient(smooth, axis=(1, 2)))
    flat = steepness <= np.median(steepness, axis=(1, 2), keepdims=True)
    spread = _dot(change * flat, change) / flat.mean((1, 2))
    return np.c_[adjacent + explained, spread] / power[:, None]


def _unexplained(a: Values, b: Values) -> Values:
    """The distance between each two thumbnails once they are aligned, and once one is saturated.

    A shift of a pixel or two is a weighted sum of the nearest whole ones.
    """
    height, width = a.shape[1:]
    around = np.pad(_blur(a + b, 0.8), ((0, 0), (2, 2), (2, 2)), "edge")
    near = [(y, x) for y, x in np.ndindex(5, 5) if abs(y - 2) + abs(x - 2) <= 2]
    shifts = [around[:, y : y + height, x : x + width] for y, x in near]
    # Saturation lowers the brightest value, in proportion to the others.
    swap = (np.ptp(a, axis=(1, 2)) < np.ptp(b, axis=(1, 2)))[:, None, None]
    dim, bright = np.where(swap, b, a), np.where(swap, a, b)
    dim -= dim.min(axis=(1, 2), keepdims=True)
    white = dim.max(axis=(1, 2), keepdims=True)
    clips = [np.minimum(dim, white * share) for share in (0.12, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1)]
    fits = (_blur(a - b, 0.8), shifts), (bright, clips)
    return np.sqrt(np.abs([_dot(y, y) - _explained(y, fields) for y, fields in fits])).T


def _explained(images: Values, fields: Sequence[Values]) -> Values:
    """The power of each image that its fields and a constant explain, by least squares."""
    basis = np.stack([*fields, np.ones_like(images)], axis=1)
    basis = basis.reshape(*basis.shape[:2], -1)
    along = basis @ images.reshape(len(images), -1, 1)
    return _dot(along, np.linalg.solve(basis @ basis.mT + 1e-6 * np.eye(len(fields) + 1), along))


def _earliest(count: int, links: Rows) -> Rows:
    """For each of some points, the first of all that a chain of links joins it to."""
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (count, count))
    groups = sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]


def _video_steps(images: _Points) -> tuple[Rows, Values]:
    """The frames that run on into the next, and the length of each frame's longer such step.

    In a video, most steps are far shorter than the way to frames a little further off.
    """
    count = len(images.sketches)
    every = np.arange(count)
    if count < WINDOW:
        return every[:0], np.zeros(count)
    coarse, here = images.coarse(), every[:-1]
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


def _blur(images: Values, sigma: float) -> Values:
    return ndimage.gaussian_filter(images, sigma, axes=(1, 2))


def _dot(a: Values, b: Values) -> Values:
    return np.einsum("nij,nij->n", a, b)


def _unit(values: Values) -> Values:
    return (values / (np.linalg.norm(values) or 1)).astype(np.float16)


@cache
def _directions(size: int, count: int) -> Values:
    return np.random.default_rng(size).standard_normal((size, count), np.float32)
