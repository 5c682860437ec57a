"""A set's images by the value of a label. Each slice is ranked as a board of its own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scatterbench.errors import InputError, unknown
from scatterbench.plugin.variants import spell_data
from scatterbench.ranking.board import Board, LoadedResult, Row, oldest_first
from scatterbench.ranking.ranks import ranked_board
from scatterbench.ranking.sweeps import Sweep
from scatterbench.scoring.scores import build_set

# Numbers with more values than `FEW` go into about `BINS` bins.
FEW, BINS, MOST_SLICES = 12, 5, 50


def slices(boards: Sequence[Board], by: str) -> list[Sweep]:
    """A sweep for each set that has the label. `by` is `LABEL`, or `LABEL=EDGE,EDGE,...`."""
    label, equals, listed = (part.strip() for part in by.partition("="))
    edges = _read_edges(listed) if equals else None
    sets = [(board, name, labels) for board in boards for name, labels in _labels(board)]
    known = {name for _, _, labels in sets for name in labels}
    if label not in known:
        raise unknown("label among these results:", label, known)
    found = []
    for board, name, labels in (entry for entry in sets if label in entry[2]):
        parts = _parts(label, np.asarray(labels[label]), edges)
        points = [_sliced(board, name, images) for images in parts.values()]
        found.append(Sweep(board.protocol.title, label, "label", list(parts), points))
    return found


def round_edges(values: NDArray[Any]) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, across the middle nine tenths of the values."""
    low, high = np.quantile(values, [0.05, 0.95])
    low, high = (low, high) if low < high else (values.min(), values.max())
    power = 10.0 ** math.floor(math.log10((high - low) / BINS))
    step = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= BINS)
    multiples = range(math.floor(low / step) + 1, math.floor(high / step) + 1)
    return [float(f"{n * step:.12g}") for n in multiples]


def _read_edges(text: str) -> list[float]:
    try:
        edges = sorted({float(edge) for edge in text.split(",")})
    except ValueError:
        edges = [math.nan]
    if not all(map(math.isfinite, edges)):
        raise InputError(f"The edges of the bins must be numbers, as in 1,2,3, not {text!r}.")
    return edges


def _labels(board: Board) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every row is sliced alike: by the labels of the newest run, a sound one if possible."""
    runs = oldest_first(run for row in board.rows for run in row.finished)
    for run in ([run for run in runs if not run.problems] or runs)[-1:]:
        yield from ((name, run.result.sets[name].labels) for name in board.protocol.sets)


def _parts(
    label: str, values: NDArray[Any], edges: Sequence[float] | None
) -> dict[str, NDArray[np.intp]]:
    """The images in each slice that has any, by its name. A bin includes its lower edge."""
    distinct, numeric = np.unique(values).tolist(), values.dtype.kind != "U"
    if edges and not numeric:
        raise InputError(f"The label {label} holds words, so it takes no edges.")
    if edges or (numeric and len(distinct) > FEW):
        edges = edges or round_edges(values)
        texts = [spell_data(edge) for edge in edges]
        names = [f"< {texts[0]}", *(f"{a} to {b}" for a, b in pairwise(texts)), f"≥ {texts[-1]}"]
        places = np.digitize(values, edges)
    else:
        names = [spell_data(value) or "(none)" for value in distinct]
        places = np.searchsorted(distinct, values)
    filled = np.unique(places)
    if len(filled) > MOST_SLICES:
        raise InputError(f"{label} gives {len(filled):,} slices, and a table holds {MOST_SLICES}.")
    return {names[place]: np.flatnonzero(places == place) for place in filled}


def _sliced(board: Board, name: str, images: NDArray[np.intp]) -> Board:
    data = board.protocol.sets[name].model_copy(update={"n": len(images)})
    protocol = board.protocol.model_copy(update={"sets": {name: data}, "shift": None})

    def cut(run: LoadedResult) -> LoadedResult:
        whole = run.result.sets[name]
        labels = {key: np.asarray(values)[images] for key, values in whole.labels.items()}
        scores = {key: np.asarray(values)[images].tolist() for key, values in whole.scores.items()}
        part = {"protocol": protocol, "sets": {name: build_set(labels, scores)}, "drop": None}
        return replace(run, result=run.result.model_copy(update=part))

    finished = (row for row in board.rows if row.finished)
    rows = [Row(row.name, [*map(cut, row.finished)], remarks=row.remarks) for row in finished]
    return replace(ranked_board(rows), distinction=board.distinction)
