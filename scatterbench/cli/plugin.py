"""scatterbench plugin"""

import shlex

import click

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
    place = shlex.quote(str(project if project.is_absolute() else f"./{project}"))
    click.echo(printable(f"Made {project}. Next:\n  pip install -e {place}"))
    click.echo(f"  scatterbench plugin check {name}\n  scatterbench run --method {name}")


@command.command()
@click.argument("method")
@click.pass_context
def check(context: click.Context, method: str) -> None:
    """Check that METHOD (a name, or file.py:Class) keeps the contract."""
    from scatterbench.runs.conformance import check_method

    checks = check_method(method)
    for one in checks:
        outcome, cause = ("FAIL", f": {one.problem}") if one.problem else ("ok  ", "")
        click.echo(printable(f"{outcome} {one.method}: {one.name}{cause}"))
    context.exit(1 if any(one.problem for one in checks) else 0)
