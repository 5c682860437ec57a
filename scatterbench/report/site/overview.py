"""The front page's answers: which method to use, how all of them did, and what to beware of."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scatterbench.ranking.board import Board, Row
from scatterbench.ranking.collect import grouped
from scatterbench.report.site.content import BoardPage
from scatterbench.report.site.words import Specs

# Milliseconds for a frame: any, video rate, and two for faster cameras.
BUDGETS = (None, 33, 10, 1)
MOST_COLUMNS = 12


class Choice(NamedTuple):
    """The best method within a budget, and those within it that tie with it, and the next best."""

    row: Row
    ties: Sequence[Row]
    next_best: Row | None
    beats_controls: bool


class Score(NamedTuple):
    """`share` runs from 0 at the best control, or else the worst row, to 1 at the best row."""

    text: str
    share: float = 0
    leads: bool = False
    failed: bool = False


class Grid(NamedTuple):
    """For each method's name, a score or None for each set of the `pages`."""

    pages: Sequence[BoardPage]
    lines: dict[str, list[Score | None]]


def choose(page: BoardPage, set_name: str, budget: float | None) -> Choice | None:
    """A method that was not timed on the page's machine is within no budget."""

    def fits(row: Row) -> bool:
        latency = page.latency(row).value
        return budget is None or (latency is not None and latency <= budget)

    rows = page.board.scored(set_name)
    if not (within := [row for row in rows if row.method.role == "method" and fits(row)]):
        return None
    best, rank = within[0], within[0].ranks[set_name]
    controls = [row.ranks[set_name].place for row in rows if row.method.role != "method"]
    return Choice(
        best,
        [row for row in within if row.ranks[set_name].place in rank.ties],
        next((row for row in within[1:] if row.ranks[set_name].place not in rank.ties), None),
        all(place > rank.place and place not in rank.ties for place in controls),
    )


def grids(pages: Sequence[BoardPage]) -> Iterator[Grid]:
    """Methods against sets, in as many tables as keep each within a screen's width."""
    groups: list[list[BoardPage]] = []
    for page in pages:
        together = [*groups[-1], page] if groups else []
        if together and sum(len(one.board.protocol.sets) for one in together) <= MOST_COLUMNS:
            groups[-1] = together
        else:
            groups.append([page])
    return map(_grid, groups)


def own_methods(boards: Sequence[Board], specs: Specs) -> list[str]:
    return sorted({row.name for board in boards for row in board.rows if specs.is_ours(row)})


def cut_down_rivals(boards: Sequence[Board], specs: Specs) -> list[str]:
    """Others' methods that one of ours beats, and that the preset runs at less than full size."""
    rows = []
    for board in boards:
        ours = set(own_methods([board], specs))
        wins = (pair for pair in board.pairs if pair.verdict == "better")
        beaten = {pair.second for pair in wins if pair.first in ours} - ours
        rivals = (row for row in board.rows if row.name in beaten)
        rows += [row for row in rivals if specs.preset_changes(row, board.protocol.preset)]
    families = grouped(rows, lambda row: row.method.name)
    return sorted(min(row.name for row in family) for family in families)


def _grid(pages: Sequence[BoardPage]) -> Grid:
    columns = [_column(page, name) for page in pages for name in page.board.protocol.sets]
    roles = {name: row.method.role for page in pages for name, row in page.rows.items()}
    lines = {name: [column.get(name) for column in columns] for name in roles}

    def place(name: str) -> tuple[bool, float, str]:
        shares = [score.share for score in lines[name] if score]
        return roles[name] != "method", -sum(shares), name

    return Grid(pages, {name: lines[name] for name in sorted(lines, key=place)})


def _column(page: BoardPage, set_name: str) -> dict[str, Score]:
    rows, metric = page.board.scored(set_name), page.board.protocol.rank_by
    column = {
        name: Score("failed", failed=True) for name, row in page.rows.items() if not row.finished
    }
    means = {row.name: row.summaries[set_name][metric].mean for row in rows}
    floors = [row for row in rows if row.method.role != "method"] or rows[-1:]
    for row in rows:
        low, high, rank = means[floors[0].name], means[rows[0].name], row.ranks[set_name]
        share = max(0, (means[row.name] - low) / (high - low)) if high != low else 0
        leads = rank.place == 1 or 1 in rank.ties
        column[row.name] = Score(page.score(row, set_name), share, leads)
    return column
