"""`scatterbench score`: the benchmark's metrics for reconstructions made elsewhere."""

import json
from functools import partial
from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say
from scatterbench.cli.run import print_runs

COLUMNS = ("mean", "ci95", "std", "median", "min", "max")


@click.command()
@click.argument("reconstructions")
@click.argument("targets", required=False)
@click.option("--suite", help="Make a row on this suite's board, in place of TARGETS.")
@click.option("--name", help="That row's name.")
@click.option("--seed", default=0, help="The seed that the tool was trained with.")
@click.option("--preset", help="As in `run`.")
@click.option("--data-seed", default=0, help="The seed of simulated data.")
@click.option("--results", default="results", metavar="DIR", help="Where the result goes.")
@flags.reading_options("reconstruction")
@flags.reading_options("target")
@flags.size_option("--target-size", help="Resize the targets, as the import did.")
@click.option("--invert-target", is_flag=True, help="Invert the targets, as the import did.")
@click.option("--colour", is_flag=True, help="Score in RGB. By default images are turned grey.")
@click.option("--skip-unpaired", is_flag=True, help="Leave out files that have no partner.")
@flags.as_json
def command(as_json: bool, **options: Any) -> None:
    """Score reconstructions made by any tool.

    Each argument is a folder, a file or a quoted pattern, as in `data import`. For a suite of
    several sets, RECONSTRUCTIONS has an array or a folder named after each.
    """
    from scatterbench.runs.score_images import score

    scored = score(say=partial(say, err=True), **options)
    if options["suite"]:
        print_runs([scored], [], as_json)
        return
    if as_json:
        click.echo(json.dumps(scored.brief(), indent=2))
        return
    heading = f"n = {scored.n:,}"
    width = max(map(len, [heading, *scored.summary]))
    say(heading.ljust(width) + "".join(f"{column:>10}" for column in COLUMNS))
    for name, summary in scored.summary.items():
        values = (getattr(summary, column) for column in COLUMNS)
        say(name.ljust(width) + "".join(f"{'' if v is None else f'{v:.4f}':>10}" for v in values))
