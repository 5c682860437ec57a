"""`scatterbench compare`."""

import sys
from pathlib import Path
from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import print_rich


def _thresholds(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, _, value in (text.partition("=") for text in texts)}
    except ValueError:
        raise click.BadParameter("write METRIC=NUMBER, such as psnr=0.2.") from None


@click.command("compare")
@click.argument("baseline", type=flags.PATH)
@click.argument("candidate", type=flags.PATH)
@click.option(
    "--max-drop",
    multiple=True,
    metavar="METRIC=X",
    callback=_thresholds,
    help="Fall allowed in a metric's mean. Repeatable.  [default: 0.1 in dB, else 0.01]",
)
@click.option("--max-slowdown", default=10.0, metavar="PERCENT", help="Rise allowed in latency.")
@click.option(
    "--max-instability",
    default=20.0,
    metavar="PERCENT",
    help="Rise allowed in flicker and in each CV, relative to the baseline's.",
)
@click.option("--alpha", default=0.05, help="The chance of any false alarm.")
@click.option("--in-turns", is_flag=True, help="Gate speed by timing both sides now, in turns.")
@click.option("--rounds", default=12, help="Turns for each side.")
@click.option(
    "--trust-timings", is_flag=True, help="Gate speed on stored timings (dedicated machines only)."
)
@click.option("--summary", type=flags.PATH, metavar="FILE", help="Also write a Markdown summary.")
@flags.replace
@click.option("--json", "as_json", is_flag=True, help="Print every check as JSON.")
def command(summary: Path | None, replace: bool, as_json: bool, **options: Any) -> None:
    """Fail if CANDIDATE is worse than BASELINE; each is a result file or a folder.

    Exits with 1 on a regression, and with 3 if the results cannot be compared.
    """
    from scatterbench.gate.compare import compare
    from scatterbench.gate.comparison import check_summary
    from scatterbench.report.writers.terminal import TerminalTable

    if summary:
        check_summary(summary, replace)
    comparison = compare(**options)
    if summary:
        comparison.save_summary(summary, replace=replace)
    if as_json:
        click.echo(comparison.json(), nl=False)
    else:
        print_rich(map(TerminalTable, comparison.tables(passes=False)))
        click.echo(comparison.headline)
    sys.exit(comparison.exit_code)
