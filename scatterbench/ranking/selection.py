"""Chooses and renames the rows of ranked boards. No score or verdict changes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from scatterbench.errors import InputError, unknown
from scatterbench.ranking.board import Board, Row
from scatterbench.ranking.ranks import ranks_on

NUMBER = re.compile(r"(?<==)-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(?=,|$)")


def matches(pattern: str, *names: str) -> bool:
    """`*` stands for any text and `?` for one letter. Brackets are plain, as labels have them."""
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return any(re.fullmatch(expression, n) or _meaning(n) == _meaning(pattern) for n in names)


def _meaning(selector: str) -> tuple[str, set[str]]:
    """The same with or without a file, and however its options are ordered and written."""
    name, _, options = selector.removesuffix("]").partition("[")
    numbers_alike = NUMBER.sub(lambda number: repr(float(number[0])), options.replace(" ", ""))
    return name.rpartition(".py:")[2], set(numbers_alike.split(","))


def is_named(row: Row, pattern: str) -> bool:
    return matches(pattern, row.name, row.method.label)


def new_name(row: Row, rename: Mapping[str, str]) -> str:
    """Rows that share a label keep what tells them apart."""
    label = row.method.label
    return rename.get(row.name, rename.get(label, label) + row.name.removeprefix(label))


def select_rows(
    boards: Sequence[Board],
    patterns: Sequence[str],
    rename: Mapping[str, str],
    other_labels: Collection[str] = (),
) -> list[Board]:
    """The boards that have a row for any pattern, which may give an old name or a new one.

    `rename` may also hold `other_labels`, so that one list serves for every suite of a paper.
    """
    if not patterns and not rename:
        return list(boards)
    rows = [row for board in boards for row in board.rows]
    known = {name for row in rows for name in (row.name, row.method.label)}
    for old, new in rename.items():
        if old not in known and old not in other_labels:
            raise unknown("method to rename:", old, known)
        if not new.strip():
            raise InputError(f"The new name of {old} is empty.")

    def is_chosen(row: Row, patterns: Sequence[str] = patterns or ["*"]) -> bool:
        return any(is_named(row, p) or matches(p, new_name(row, rename)) for p in patterns)

    for pattern in patterns:
        if not any(is_chosen(row, [pattern]) for row in rows):
            raise unknown("method among these results:", pattern, known)
    names = {row.name: new_name(row, rename) for row in rows if is_chosen(row)}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{count} methods would be called {name!r}.")
    return [_narrowed(b, names) for b in boards if any(row.name in names for row in b.rows)]


def _narrowed(board: Board, names: Mapping[str, str]) -> Board:
    pairs = [
        replace(pair, first=names[pair.first], second=names[pair.second])
        for pair in board.pairs
        if pair.first in names and pair.second in names
    ]
    rows = [replace(row, name=names[row.name]) for row in board.rows if row.name in names]
    left_out = [row for row in board.rows if row.name not in names]
    board = replace(board, rows=rows, pairs=pairs, left_out=left_out)
    ranks = {name: ranks_on(board, name) for name in board.protocol.sets}
    rows = [replace(row, ranks={name: ranks[name][row.name] for name in row.ranks}) for row in rows]
    return replace(board, rows=rows)
