"""The entry point: finds a command, and turns errors into one line and an exit code."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from traceback import extract_tb
from typing import Any

import click

from scatterbench import __version__
from scatterbench.errors import InputError, ScatterbenchError, describe, unknown
from scatterbench.text import printable

COMMANDS = (
    "run",
    "list",
    "leaderboard",
    "figure",
    "time",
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
# Their exit code 1 is a verdict on the results, so no failure of their own may have it.
JUDGES = ("compare", "verify")
UNEXPECTED, INTERRUPTED, CLOSED_PIPE = 70, 130, 141
SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True}


class Commands(click.Group):
    """Each command is the `command` of the module with its name."""

    def main(self, *args: Any, **settings: Any) -> Any:
        # On Windows click would expand `*`, even in quotes, but patterns are ours to read.
        return super().main(*args, windows_expand_args=False, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        command: click.Command = import_module(f"scatterbench.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_in_one_line(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _errors_in_one_line(ctx):
            return super().invoke(ctx)


@contextmanager
def _errors_in_one_line(ctx: click.Context) -> Iterator[None]:
    try:
        yield
        return
    except (click.exceptions.NoArgsIsHelpError, click.exceptions.Exit, click.Abort):
        raise
    except click.UsageError as error:
        message, code = error.format_message(), InputError.exit_code
    except ScatterbenchError as error:
        message, code = str(error), error.exit_code
    except BrokenPipeError:
        message, code = "", CLOSED_PIPE
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        message, code = str(error), (ScatterbenchError if full else InputError).exit_code
    except KeyboardInterrupt:
        message, code = "Interrupted.", INTERRUPTED
    except Exception as error:
        place, code = extract_tb(error.__traceback__)[-1], UNEXPECTED
        message = f"Unexpected failure at {place.filename}:{place.lineno}. {describe(error)}"
    if message:
        with suppress(OSError):
            click.echo(f"Error: {printable(message)}", err=True)
    _drop_unwritable_output()
    is_verdict = code == 1 and ctx.invoked_subcommand in JUDGES
    raise click.exceptions.Exit(UNEXPECTED if is_verdict else code)


def _drop_unwritable_output() -> None:
    """Python would otherwise try it again as it exits, and change the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@click.group(cls=Commands, context_settings=SETTINGS)
@click.version_option(__version__, prog_name="scatterbench")
def main() -> None:
    """Train, time and rank methods for imaging through scattering media."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        if sys.platform == "win32":  # Redirected output would get a code page and CRLF.
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        sys.stdout.reconfigure(errors="replace")
