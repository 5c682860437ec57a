"""scatterbench verify"""

from pathlib import Path
from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say
from scatterbench.errors import IncomparableError

REACHED = {
    "summaries": "it records a failed run, which has no scores to check",
    "protocol": "its summaries follow from its scores, and its protocol is the suite's",
    "reconstructions": "the reconstructions give the same scores",
    "weights": "the weights give the same scores",
}
MOST_PROBLEMS = 10


@click.command("verify")
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--rescore", is_flag=True, help="Score again, from the weights in the cache.")
@click.option("--weights", metavar="FILE", help="Score again, from a .safetensors file.")
@click.option("--method", help="With --weights: file.py:Class, if the method is not installed.")
@click.option(
    "--reconstructions",
    metavar="FILE",
    help="Score again, from an .npz with an array for each set.",
)
@click.option(
    "--record", is_flag=True, help="Note a passed rescoring in the result, for boards to show."
)
@flags.device
@flags.accelerate
@click.pass_context
def command(context: click.Context, /, results: tuple[Path, ...], **options: Any) -> None:
    """Check result files, or folders of them.

    Exits with 1 if a result is rejected, and with 3 if its protocol could not be checked.
    """
    from scatterbench.models.verification import verify
    from scatterbench.ranking.collect import read_runs

    files = [run.path for source in results for run in read_runs(source) if run.path]
    rejected = unchecked = False
    if not files:
        raise IncomparableError("There is no result file to verify.")
    for file in files:
        verdict = verify(file, **options)
        rejected |= bool(verdict.problems)
        unchecked |= bool(verdict.obstacle)
        outcome = f"ok, {REACHED[verdict.level]}"
        if not verdict.passed:
            outcome = "REJECTED" if verdict.problems else f"NOT CHECKED, {verdict.obstacle}"
        say(f"{file}: {outcome}")
        for problem in verdict.problems[:MOST_PROBLEMS]:
            say(f"  {problem}")
        for name, shift in verdict.shifts.items():
            say(f"  {name} moved by {shift:+.6f}")
    context.exit(1 if rejected else IncomparableError.exit_code if unchecked else 0)
