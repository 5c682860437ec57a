"""Finds a gallery's pictures: in the cache at full precision, or else beside the results."""

from collections.abc import Sequence

import numpy as np

from scatterbench.cache import cache_root
from scatterbench.data.pairs import Frames, Pairs
from scatterbench.data.sheet import to_bytes, white_point
from scatterbench.errors import InputError, describe
from scatterbench.protocol.gallery import CASES, GREY_LEVELS, Cases, checked_cases, load_gallery
from scatterbench.protocol.result import Protocol
from scatterbench.ranking.board import Board, Row
from scatterbench.report.charts.chart import Gallery, Strip
from scatterbench.report.tables.cells import decimals, short_name
from scatterbench.report.tables.table import number
from scatterbench.runs.plan.suites import installed_suite, registry_for
from scatterbench.runs.reconstructions import find_reconstructions

USUAL_CASES, MOST_CASES = 4, 16


def gallery(board: Board, name: str, rows: Sequence[Row], cases: Sequence[int]) -> Gallery:
    """Of each row's first seed. Without `cases`, some are chosen by their position alone."""
    count = board.protocol.sets[name].n
    if len(cases) > MOST_CASES:
        raise InputError(f"A figure holds up to {MOST_CASES} cases, not {len(cases)}.")
    for case in (case for case in cases if not 0 <= case < count):
        raise InputError(f"{name} has the cases 0 to {count - 1}, and no case {case}.")
    stored = {row.name: _stored(row, name) for row in rows}
    index = next((s.index.tolist() for s in stored.values() if s), _spread(range(count), CASES))
    cases = list(cases) or _spread(index, USUAL_CASES)
    cached = {r.name: find_reconstructions(r.finished[0].result, name, cache_root()) for r in rows}
    small = [row for row in rows if cached[row.name] is None]
    pictures = {row.name: _thumbnails(row, stored[row.name], cases) for row in small}
    inputs = board.reference and _stored(board.reference, name)
    if (
        len(small) == len(rows)
        and inputs
        and inputs.speckle is not None
        and inputs.target is not None
    ):
        places = _places(inputs, cases, "The speckle")
        speckle, target = inputs.speckle[places], inputs.target[places]
    else:
        pairs = _test_pairs(board.protocol, name)
        # Thumbnails were made with the white of their own cases, and all must share one.
        white = white_point(pairs.target[index if small else cases])
        speckle = to_bytes(pairs.speckle[cases], white_point(pairs.speckle[cases]))
        target = to_bytes(pairs.target[cases], white)
        pictures |= {n: to_bytes(f[cases], white) for n, f in cached.items() if f is not None}
    strips = [Strip(row.name, pictures[row.name], _scores(board, row, name, cases)) for row in rows]
    note = f"Numbers are {short_name(board.protocol.rank_by)}."
    if small:
        who = "" if len(small) == len(rows) else f" for {', '.join(row.name for row in small)}"
        note += f" Stored thumbnails of {GREY_LEVELS} levels{who}."
    return Gallery(cases, [Strip("Speckle", speckle), Strip("Target", target), *strips], note)


def has_pictures(row: Row, name: str) -> bool:
    """Whether a row's first seed has any of a set, beside its result or in the cache."""
    result = row.finished[0].result
    return bool(_stored(row, name)) or find_reconstructions(result, name, cache_root()) is not None


def _spread(among: Sequence[int], count: int) -> list[int]:
    return sorted({among[round(place)] for place in np.linspace(0, len(among) - 1, count)})


def _stored(row: Row, name: str) -> Cases | None:
    path = row.finished[0].path
    cases = load_gallery(path).get(name) if path else None
    return checked_cases(cases, path, row.protocol.sets[name].n) if cases and path else None


def _thumbnails(row: Row, stored: Cases | None, cases: Sequence[int]) -> Frames:
    if not stored:
        raise InputError(
            f"{row.name} has no pictures, in the cache or beside its result. "
            f"This makes them again: {row.finished[0].result.command}"
        )
    return stored.reconstruction[_places(stored, cases, row.name)]


def _places(stored: Cases, cases: Sequence[int], owner: str) -> list[int]:
    held = stored.index.tolist()
    for case in (case for case in cases if case not in held):
        raise InputError(
            f"{owner} has no picture of case {case}, since its reconstructions are not in the "
            f"cache. Its gallery holds the cases {', '.join(map(str, held))}."
        )
    return [held.index(case) for case in cases]


def _test_pairs(protocol: Protocol, name: str) -> Pairs:
    try:
        suite = installed_suite(protocol, registry_for(protocol))
        cause = suite.error or "It has other data here."
        if suite.protocol.sets.get(name) == protocol.sets[name]:
            return suite.sets[name].pairs()
    except InputError as error:
        cause = describe(error)
    raise InputError(f"The speckle and targets of {protocol.suite} are not to be had. {cause}")


def _scores(board: Board, row: Row, name: str, cases: Sequence[int]) -> list[str]:
    metric = board.protocol.rank_by
    scores, unit = row.finished[0].result.sets[name].scores[metric], board.metrics[metric].unit
    texts = (number(scores[case], decimals(board, metric)).text for case in cases)
    return [f"{text} {unit}".replace("-", "−", text.count("-")) for text in texts]
