"""Keeps other people's text from acting on a terminal."""


def printable(text: str) -> str:
    """`text` with control characters, other than the newline, shown as spaces."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)
