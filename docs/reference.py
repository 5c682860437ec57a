"""Writes cli.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from scatterbench.cli.main import main

PAGE = Path(__file__).with_name("cli.md")
OPENING = """# Command reference

This is each command's `--help`, written here by `make reference`.
[Running](running.md#exit-codes) lists the exit codes.
"""


def sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def page() -> str:
    return "\n".join([OPENING, *sections(main, "scatterbench", None)])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
