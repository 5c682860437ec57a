"""Two columns of plain text under a heading."""

from collections.abc import Sequence

import click

from scatterbench.text import printable


def print_columns(heading: str, rows: Sequence[tuple[str, str]]) -> None:
    formatter = click.HelpFormatter()
    with formatter.section(printable(heading)):
        formatter.write_dl([(printable(a), printable(b)) for a, b in rows or [("(none)", "")]])
    click.echo(formatter.getvalue())
