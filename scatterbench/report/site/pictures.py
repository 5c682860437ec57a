"""The gallery of a board: the same cases from every method, as PNG files."""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError
from scatterbench.protocol.gallery import SEQUENCE_CASES, Cases, checked_cases, load_gallery
from scatterbench.protocol.result_file import GALLERY_SUFFIX
from scatterbench.ranking.board import Board, Row
from scatterbench.report.site.folder import PICTURES
from scatterbench.report.tables.cells import decimals
from scatterbench.report.tables.table import number


@dataclass(frozen=True)
class Png:
    data: bytes

    @classmethod
    def of(cls, frames: Frames) -> "Png":
        """The frames side by side."""
        buffer = io.BytesIO()
        Image.fromarray(np.hstack(list(frames))).save(buffer, "PNG")
        return cls(buffer.getvalue())

    @property
    def file(self) -> str:
        return f"{PICTURES}/{hashlib.sha256(self.data).hexdigest()[:16]}.png"


@dataclass(frozen=True)
class Strip:
    """A page loads `first`, and `every` frame only when asked. `scores` has all or none."""

    name: str
    first: Png
    every: Png
    width: int
    height: int
    scores: Sequence[str] = ()


@dataclass(frozen=True)
class Gallery:
    """`inputs` are the speckle and the target, if the reference control kept them."""

    is_sequence: bool
    index: Sequence[int]
    inputs: Sequence[Strip]
    strips: Mapping[str, Strip]

    def files(self) -> Iterator[tuple[str, bytes]]:
        for strip in (*self.inputs, *self.strips.values()):
            yield from ((png.file, png.data) for png in (strip.first, strip.every))


def galleries(board: Board) -> dict[str, Gallery]:
    """The gallery of each set for which any row has pictures. They are the first seed's."""
    stored = {row.name: _stored(row) for row in board.rows}
    inputs = _stored(board.reference) if board.reference else {}
    found = {name: _gallery(board, name, stored, inputs.get(name)) for name in board.protocol.sets}
    return {name: gallery for name, gallery in found.items() if gallery}


def _stored(row: Row) -> dict[str, Cases]:
    if not (path := row.finished[0].path if row.finished else None):
        return {}
    sets, found = row.protocol.sets, load_gallery(path)
    return {name: checked_cases(found[name], path, sets[name].n) for name in sets if name in found}


def _gallery(
    board: Board, name: str, stored: Mapping[str, Mapping[str, Cases]], inputs: Cases | None
) -> Gallery | None:
    rows = [row for row in board.in_order(name) if name in stored[row.name]]
    if not rows:
        return None
    indices = {row.name: stored[row.name][name].index.tolist() for row in rows}
    # 0.2.0 kept only the opening of a long sequence, which cannot play beside the whole.
    opening = [*range(SEQUENCE_CASES)]
    rows = [row for row in rows if indices[row.name] != opening] or rows
    index, metric, strips = indices[rows[0].name], board.protocol.rank_by, {}
    for row in rows:
        if indices[row.name] != index:
            path = (row.finished[0].path or Path()).with_suffix(GALLERY_SUFFIX)
            raise InputError(f"{path} does not hold the board's cases.")
        scores = row.finished[0].result.sets[name].scores[metric]
        shown = index if row.summary(name, metric) else []
        captions = [number(scores[i], decimals(board, metric)).text for i in shown]
        strips[row.name] = _strip(row.name, stored[row.name][name].reconstruction, captions)
    given = []
    if inputs and inputs.index.tolist() == index:
        parts = {"Speckle": inputs.speckle, "Target": inputs.target}
        given = [_strip(part, frames) for part, frames in parts.items() if frames is not None]
    is_sequence = "sequence" in rows[0].finished[0].result.sets[name].labels
    return Gallery(is_sequence, index, given, strips)


def _strip(name: str, frames: Frames, scores: Sequence[str] = ()) -> Strip:
    return Strip(name, Png.of(frames[:1]), Png.of(frames), frames.shape[2], frames.shape[1], scores)
