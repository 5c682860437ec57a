"""scatterbench plugin"""

import click

from scatterbench.cli.output import say
from scatterbench.files import command_line
from scatterbench.text import printable


@click.group("plugin")
def command() -> None:
    """Make and check methods of your own."""


@command.command()
@click.argument("name")
@click.option("--dir", "directory", default=".", metavar="DIR", help="Where to make it.")
def new(name: str, directory: str) -> None:
    """Make the package scatterbench-NAME, with a working method called NAME."""
    from scatterbench.plugin.scaffold import new_plugin

    project = new_plugin(name, directory)
    place = command_line([str(project if project.is_absolute() else f"./{project}")])
    say(f"Made {project}. Next:")
    say(f"  pip install -e {place}")
    say(f"  scatterbench plugin check {name}")
    say(f"  scatterbench run --method {name}")


@command.command()
@click.argument("method")
@click.option("--suite", metavar="NAME", help="Use its frames, for a network of fixed size.")
@click.pass_context
def check(context: click.Context, method: str, suite: str | None) -> None:
    """Check that METHOD (a name, or file.py:Class) keeps the contract."""
    from scatterbench.conformance.method_check import check_method

    checks = check_method(method, suite, note=lambda text: click.echo(printable(text)))
    for one in checks:
        outcome, cause = ("FAIL", f": {one.problem}") if one.problem else ("ok  ", "")
        say(f"{outcome} {one.method}: {one.name}{cause}")
    context.exit(1 if any(one.problem for one in checks) else 0)
