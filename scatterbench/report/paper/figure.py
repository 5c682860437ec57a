"""`figure`: a gallery or a chart of some results, as a file for a paper."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace as replaced
from itertools import islice
from operator import index
from pathlib import Path
from typing import TypeVar

from scatterbench.data.outputs import check_output
from scatterbench.errors import InputError, unknown
from scatterbench.files import replacing
from scatterbench.ranking.board import Board
from scatterbench.ranking.collect import ResultSources, of_suites
from scatterbench.ranking.selection import is_named, new_name, select_rows
from scatterbench.ranking.slices import slices
from scatterbench.ranking.sweeps import Sweep, find_sweeps, is_ordinary
from scatterbench.report.charts.chart import Chart, Gallery
from scatterbench.report.charts.content import Palette, latency_chart, sweep_chart
from scatterbench.report.charts.look import COLUMN_MM, GREY, LIGHT, Size, palette
from scatterbench.report.charts.rendering import render
from scatterbench.report.leaderboard import leaderboard
from scatterbench.report.paper.pictures import gallery, has_pictures
from scatterbench.report.paper.seal import UNSEALED, is_our_figure, sealed

Subject = TypeVar("Subject", Board, Sweep)

KINDS, SUFFIXES = ("gallery", "latency", "sweep"), (".pdf", ".svg", ".png")
NARROWEST_MM, WIDEST_MM = 40, 300
USUAL_METHODS, MOST_METHODS = 4, 30


def figure(
    results: ResultSources = "results",
    out: str | Path = "figure.pdf",
    *,
    kind: str = "gallery",
    method: str | Sequence[str] = (),
    set: str | None = None,
    case: int | Sequence[int] = (),
    suite: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    by: str | None = None,
    width: float = COLUMN_MM,
    grey: bool = False,
    replace: bool = False,
    announce: Callable[[str], object] = print,
) -> Path:
    """Draw a figure for a paper. docs/figures.md shows each kind.

    Args:
        results: Files, folders or `Result`s, one or several.
        out: The file to write: `.pdf`, `.svg` or `.png`.
        kind: "gallery" for pictures, "latency" for quality against latency, or "sweep".
        method: One name or several, in which `*` stands for any text. By default a chart has every
            method, and a gallery the best four.
        set: The test set. By default, the suite's first.
        case: For a gallery, the numbers of images in the set, from 0. By default, four spread out.
        suite: The suite, if the results hold several. Otherwise the newest is drawn.
        rename: New names for methods, by their old ones.
        by: For a sweep, the option along which it runs, or a label of the images as in
            `leaderboard`.
        width: In millimetres. The text is 7 points at any width.
        grey: Draw a chart without colour.
        replace: Write over a file that is not an earlier figure.
        announce: Is told which board or sweep was drawn, if several would do.

    Returns:
        The file.

    Raises:
        InputError: A name is unknown, or the results do not hold what the figure needs.

    Example:
        ```python
        sb.run("ridge", "fiber", preset="smoke")
        sb.figure("results", "cases.pdf", case=[0, 1], rename={"ridge": "Ridge regression"})
        ```
    """
    path, rename = Path(out), rename or {}
    patterns, suites = ([given] if isinstance(given, str) else given for given in (method, suite))
    cases = [*map(index, case)] if isinstance(case, Collection) else [index(case)]
    if kind not in KINDS:
        raise unknown("kind of figure", kind, KINDS)
    if (cases and kind != "gallery") or (by and kind != "sweep"):
        raise InputError("--case goes only with --kind gallery, and --by with --kind sweep.")
    if not NARROWEST_MM <= width <= WIDEST_MM:
        raise InputError(f"The width must be from {NARROWEST_MM} to {WIDEST_MM} mm, not {width:g}.")
    check_output(path, SUFFIXES, is_our_figure, replace)
    every = leaderboard(results, tables=(), quotes=()).boards
    boards = _chosen_boards(every, suites, set, patterns, rename)
    # From all the results, so that a method looks the same in each figure that is made of them.
    looks = palette(every)
    names = {row.name: new_name(row, rename) for board in every for row in board.rows}
    styles = looks | {new: looks[old] for old, new in names.items() if new != old}
    patterns = [names.get(pattern, pattern) for pattern in patterns]
    drawing: Chart | Gallery
    if kind == "sweep":
        drawing = _sweep(_pick(_sweeps(boards, by, set), announce), set, styles)
    else:
        likely = _likeliest(boards, patterns)
        # The points of sweeps are too many to list beside the suites' own boards.
        board = _pick([*filter(is_ordinary, likely)] or likely, announce)
        name = set or next(iter(board.protocol.sets))
        if kind == "latency":
            drawing = _latency(board, name, styles)
        else:
            drawing = _gallery(board, name, patterns, cases)
    size, theme = Size.on_paper(width), GREY if grey else LIGHT
    content = sealed(render(drawing, path.suffix.lower()[1:], size, theme, UNSEALED))
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def _chosen_boards(
    every: Sequence[Board],
    suites: Sequence[str],
    set_name: str | None,
    patterns: Sequence[str],
    rename: Mapping[str, str],
) -> list[Board]:
    runs = of_suites([row.newest for board in every for row in board.rows], suites)
    wanted = {run.result.protocol.id for run in runs}
    boards = [board for board in every if board.protocol.id in wanted]
    if set_name and set_name not in (sets := {n for b in boards for n in b.protocol.sets}):
        raise unknown("set", set_name, sets)
    boards = [board for board in boards if not set_name or set_name in board.protocol.sets]
    labels = {row.method.label for board in every for row in board.rows}
    boards = select_rows(boards, patterns, rename, labels)
    if not (boards := [board for board in boards if any(row.finished for row in board.rows)]):
        raise InputError("Every one of those runs failed, so there is nothing to draw.")
    return boards


def _likeliest(boards: Sequence[Board], patterns: Sequence[str]) -> list[Board]:
    """Those with every method that is asked for. Suites' own come first, and then the newest."""

    def has(board: Board, pattern: str) -> bool:
        return any(is_named(row, pattern) for row in board.rows if row.finished)

    if not (whole := [board for board in boards if all(has(board, p) for p in patterns)]):
        raise InputError(f"No one board has finished runs of all of {', '.join(patterns)}.")
    return sorted(whole, key=lambda board: (is_ordinary(board), _newest(board)), reverse=True)


def _sweeps(boards: Sequence[Board], by: str | None, set_name: str | None) -> list[Sweep]:
    """Newest first."""
    sweeps = [sweep for sweep in find_sweeps(boards) if by in (None, sweep.option)]
    if not sweeps and any(c.option == by for board in boards for c in board.protocol.changes):
        raise InputError(f"A sweep needs two values of {by} with all else equal. Run another.")
    if by and not sweeps:
        for board in _likeliest(boards, ()):
            name = set_name or next(iter(board.protocol.sets))
            runs = (row.finished[0].result for row in board.rows if row.finished)
            if by.partition("=")[0].strip() in next(runs).sets[name].labels:
                sweeps += [sweep for sweep in slices([board], by) if sweep.sets == [name]]
        return sweeps or slices(boards, by)
    if not sweeps:
        raise InputError(
            "These results hold no sweep. Run one, as with --test-on 'fidelity[depth=1|2|4]', or "
            "slice a set by a label, as with --by optical_depth."
        )
    return sorted(sweeps, key=lambda sweep: _newest(sweep.overall), reverse=True)


def _newest(board: Board) -> float:
    return max(row.created for row in board.rows).timestamp()


def _pick(found: Sequence[Subject], announce: Callable[[str], object]) -> Subject:
    if len(found) > 1:
        others = "; ".join(other.context for other in found[1:])
        flags = "--by or --suite" if isinstance(found[0], Sweep) else "--suite"
        announce(f"Drawing {found[0].context}. {flags} chooses another: {others}.")
    return found[0]


def _gallery(board: Board, name: str, patterns: Sequence[str], cases: Sequence[int]) -> Gallery:
    rows, best = board.scored(name), ""
    if patterns:
        rows.sort(key=lambda row: [is_named(row, pattern) for pattern in patterns].index(True))
    else:
        rows = [row for row in rows if row.method.role == "method"] or rows
        shown = list(islice((row for row in rows if has_pictures(row, name)), USUAL_METHODS))
        shown = shown or rows[:1]  # Its refusal says how to make them.
        last = rows.index(shown[-1]) if len(shown) == USUAL_METHODS else len(rows)
        best = f" The best {len(shown)} of {len(rows)} methods." * (len(rows) > len(shown))
        if passed_over := [row.name for row in rows[:last] if row not in shown]:
            best = f"{best[:-1]}, but for those without pictures: {', '.join(passed_over)}."
        rows = shown
    if len(rows) > MOST_METHODS:
        raise InputError(f"A gallery holds up to {MOST_METHODS} methods, not {len(rows)}.")
    found = gallery(board, name, rows, cases)
    return replaced(found, note=f"{board.context}: {name}.{best} {found.note}")


def _latency(board: Board, name: str, styles: Palette) -> Chart:
    """On the machine that timed the most methods."""
    if not (chart := board.machines and latency_chart(board, name, board.machines[0], styles)):
        raise InputError(f"No method has a timing on {board.context}. Controls are not drawn.")
    return replaced(chart, note=f"{board.context}. {chart.caption}")


def _sweep(sweep: Sweep, set_name: str | None, styles: Palette) -> Chart:
    if not (chart := sweep_chart(sweep, set_name or sweep.sets[0], styles)):
        raise InputError(f"No run has finished on {sweep.context}.")
    return replaced(chart, note=f"{sweep.context}. Bars are 95% intervals.")
