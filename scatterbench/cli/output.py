"""What commands print, apart from tables of results."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from scatterbench.text import printable


def print_columns(heading: str, rows: Sequence[tuple[str, str]]) -> None:
    formatter = click.HelpFormatter()
    with formatter.section(printable(heading)):
        formatter.write_dl([(printable(a), printable(b)) for a, b in rows or [("(none)", "")]])
    click.echo(formatter.getvalue())


def say(line: str, err: bool = False) -> None:
    click.echo(printable(line.replace("\n", " ")), err=err)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
