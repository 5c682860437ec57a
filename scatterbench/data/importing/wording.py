"""Lists, counts and sizes in messages."""

from collections.abc import Collection, Sequence
from itertools import islice


def some(items: Collection[object], limit: int = 3) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, islice(items, limit))) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def spell_shape(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))
