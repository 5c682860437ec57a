"""What commands print, apart from tables of results."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from scatterbench.text import printable

replace_option = click.option(
    "--replace", is_flag=True, help="Write over a file that this command did not write."
)


def print_columns(heading: str, rows: Sequence[tuple[str, str]]) -> None:
    formatter = click.HelpFormatter()
    with formatter.section(printable(heading)):
        formatter.write_dl([(printable(a), printable(b)) for a, b in rows or [("(none)", "")]])
    click.echo(formatter.getvalue())


def say(line: str, err: bool = False) -> None:
    click.echo(printable(line.replace("\n", " ")), err=err)


def print_rich(renderables: Iterable[object]) -> None:
    from rich.console import Console

    # Left to write by itself, rich answers a closed pipe with exit code 1.
    console = Console()
    with console.capture() as captured:
        for renderable in renderables:
            console.print(renderable)
    click.echo(captured.get(), nl=False, color=console.is_terminal)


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
