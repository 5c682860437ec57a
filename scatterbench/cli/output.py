"""What commands print, apart from tables of results."""

from collections.abc import Iterable, Sequence

import click

from scatterbench.text import printable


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
