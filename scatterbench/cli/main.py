"""The entry point: finds a command, and turns errors into one line and an exit code."""

import errno
from importlib import import_module
from typing import Any

import click

from scatterbench import __version__
from scatterbench.errors import InputError, ScatterbenchError, unknown
from scatterbench.text import printable

COMMANDS = (
    "run",
    "list",
    "leaderboard",
    "compare",
    "verify",
    "score",
    "reconstruct",
    "export",
    "data",
    "plugin",
    "doctor",
    "cache",
)
INTERRUPTED = 130


class Commands(click.Group):
    """Each command is the `command` of the module with its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        command: click.Command = import_module(f"scatterbench.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            message, code = error.format_message(), InputError.exit_code
        except ScatterbenchError as error:
            message, code = str(error), error.exit_code
        except BrokenPipeError:
            raise
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            message, code = str(error), (ScatterbenchError if full else InputError).exit_code
        except KeyboardInterrupt:
            message, code = "Interrupted.", INTERRUPTED
        click.echo(f"Error: {printable(message)}", err=True)
        raise click.exceptions.Exit(code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="scatterbench")
def main() -> None:
    """Train, time and rank methods for imaging through scattering media."""
