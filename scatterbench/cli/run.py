"""scatterbench run"""

import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import print_rich, say
from scatterbench.files import nearby

if TYPE_CHECKING:
    from scatterbench.runs.publishing import Run


@click.command("run")
@click.option(
    "--method",
    multiple=True,
    required=True,
    help="NAME, 'NAME[steps=1|2]', file.py:Class or all. Repeatable.",
)
@click.option(
    "--suite",
    multiple=True,
    default=["generalization"],
    help="NAME, 'NAME[depth=1|2]' or all. Repeatable.",
)
@click.option(
    "--test-on",
    multiple=True,
    metavar="SUITE",
    help="Score the weights from --suite on this suite's sets instead. Repeatable.",
)
@click.option("--start-from", metavar="MODEL", help="Fine-tune a result or a .safetensors file.")
@click.option("--seed", multiple=True, type=int, default=[0], help="Training seed. Repeatable.")
@click.option("--data-seed", type=int, default=0, help="Seed of the simulated data.")
@click.option(
    "--preset",
    help="smoke, quick or paper. By default paper on CUDA GPUs of 12 GB or more, else quick.",
)
@flags.device
@flags.accelerate
@click.option("--jobs", type=int, help="Trainings at once. By default, as many as save time.")
@click.option("--max-minutes", type=float, help="Save and stop after this long, with exit code 75.")
@click.option("--force", is_flag=True, help="Train, score and time again, even if cached.")
@click.option(
    "--reuse", is_flag=True, help="Trust cached work without checking the code's behaviour."
)
@click.option("--retime", is_flag=True, help="Time again, even if cached.")
@click.option("--executor", default="local", help="local or slurm.")
@click.option("--slurm", multiple=True, metavar="NAME=VALUE", help="An sbatch option. Repeatable.")
@click.option("--results", default="results", metavar="DIR", help="Where results go.")
@flags.as_json
def command(as_json: bool, slurm: tuple[str, ...], **options: Any) -> None:
    """Train, score and time methods."""
    from scatterbench.runs.benchmark import how_to_continue, run

    settings = {name: value for name, _, value in (item.partition("=") for item in slurm)}
    runs = run(**options, slurm=settings, announce=lambda line: click.echo(line, err=as_json))
    print_runs(runs, runs.controls, as_json)
    if any(one.status == "stopped" for one in (*runs, *runs.controls)):
        say(how_to_continue(options["force"]), err=True)
    sys.exit(runs.exit_code)


def print_runs(runs: "Sequence[Run]", controls: "Sequence[Run]", as_json: bool) -> None:
    from scatterbench.report.tables.run import run_tables

    if as_json:
        click.echo(json.dumps([one.brief() for one in runs], indent=2))
    else:
        print_rich(run_tables([one.result for one in (*runs, *controls) if one.result]))
        for one in runs:
            for kind, path in (("Result: ", one.path), ("Picture:", one.picture)):
                if path:
                    say(f"{kind} {nearby(path)}")
    for one in (*runs, *controls):
        if one.result and one.result.error:
            say(f"{one.method} failed on {one.suite}: {one.result.error}", err=True)
        if one.reason:
            say(f"{one.method} is skipped on {one.suite}: {one.reason}", err=True)
