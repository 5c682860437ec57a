"""The gallery of a board: the same cases from every method, each row as one strip of frames."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from scatterbench.data.pairs import RGB, Frames, channels_of
from scatterbench.errors import InputError
from scatterbench.protocol.gallery import LARGEST_SIDE, SEQUENCE_CASES, Cases, load_gallery
from scatterbench.protocol.result import GALLERY_SUFFIX
from scatterbench.ranking.board import Board, Row
from scatterbench.report.tables.cells import decimals
from scatterbench.report.tables.table import number


@dataclass(frozen=True)
class Strip:
    """Frames side by side in one PNG. `scores` has a caption for each, or none."""

    name: str
    source: str
    width: int
    height: int
    scores: Sequence[str] = ()


@dataclass(frozen=True)
class Gallery:
    is_sequence: bool
    index: Sequence[int]
    strips: Sequence[Strip]


def galleries(board: Board) -> dict[str, Gallery]:
    """The gallery of each set for which any row has pictures. They are the first seed's."""
    stored = {
        row.name: load_gallery(path)
        for row in board.rows
        if row.finished and (path := row.finished[0].path)
    }
    return {name: found for name in board.protocol.sets if (found := _gallery(board, name, stored))}


def _gallery(board: Board, name: str, stored: Mapping[str, Mapping[str, Cases]]) -> Gallery | None:
    rows = [row for row in board.in_order(name) if name in stored.get(row.name, {})]
    if not rows:
        return None
    indices = {row.name: stored[row.name][name].index.ravel().tolist() for row in rows}
    # 0.2.0 kept only the opening of a long sequence, which cannot play beside the whole.
    opening = [*range(SEQUENCE_CASES)]
    rows = [row for row in rows if indices[row.name] != opening] or rows
    index = indices[rows[0].name]
    for row in rows:
        _check(row, stored[row.name][name], index, board.protocol.sets[name].n)
    strips = [*_inputs([stored[row.name][name] for row in rows])]
    metric = board.protocol.rank_by
    for row in rows:
        scores = row.finished[0].result.sets[name].scores[metric]
        shown = index if row.summary(name, metric) else []
        captions = [number(scores[i], decimals(board, metric)).text for i in shown]
        strips.append(_strip(row.name, stored[row.name][name].reconstruction, captions))
    return Gallery("sequence" in rows[0].finished[0].result.sets[name].labels, index, strips)


def _check(row: Row, cases: Cases, index: Sequence[int], n: int) -> None:
    parts = [f for f in (cases.reconstruction, cases.speckle, cases.target) if f is not None]
    whole = all(f.ndim == 3 or channels_of(f.shape) == RGB for f in parts)
    whole = whole and all(f.dtype == np.uint8 and len(f) == len(index) > 0 for f in parts)
    whole = whole and all(0 < side <= LARGEST_SIDE for f in parts for side in f.shape[1:])
    whole = whole and cases.index.dtype.kind in "iu" and cases.index.ndim == 1
    if not whole or cases.index.tolist() != index or not set(index) <= set(range(n)):
        path = (row.finished[0].path or Path()).with_suffix(GALLERY_SUFFIX)
        raise InputError(f"{path} does not hold the board's cases.")


def _inputs(cases: Sequence[Cases]) -> Iterator[Strip]:
    for found in cases:
        if found.speckle is not None and found.target is not None:
            yield _strip("Input", found.speckle)
            yield _strip("Target", found.target)
            return


def _strip(name: str, frames: Frames, scores: Sequence[str] = ()) -> Strip:
    buffer = io.BytesIO()
    Image.fromarray(np.hstack(list(frames))).save(buffer, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return Strip(name, source, frames.shape[2], frames.shape[1], scores)
