"""`scatterbench figure`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say


@click.command("figure")
@click.argument("results", nargs=-1, type=flags.PATH)
@click.option("--results", "folder", type=flags.PATH, help="As in `run`.  [default: results]")
@click.option("--out", type=flags.PATH, required=True, help="A .pdf, .svg or .png file.")
@click.option(
    "--kind",
    type=click.Choice(["gallery", "latency", "sweep"]),
    default="gallery",
    help="Pictures, quality against latency, or quality along a sweep.",
)
@click.option(
    "--method",
    multiple=True,
    metavar="LABEL",
    help="A method to draw; * stands for any text. Repeatable.  [default: all; in a gallery, the "
    "best four]",
)
@click.option("--set", metavar="NAME", help="The test set.  [default: the first]")
@click.option(
    "--case",
    multiple=True,
    type=int,
    metavar="N",
    help="An image's number in the set, from 0. Repeatable.  [default: four, spread out]",
)
@click.option("--suite", multiple=True, help="The suite to draw.  [default: the newest]")
@flags.rename
@click.option(
    "--by",
    metavar="NAME[=EDGES]",
    help="A sweep's option, or a label to slice the set by, as in optical_depth=1,3.",
)
@click.option("--width", default=85.0, metavar="MM", help="The figure's width in millimetres.")
@click.option("--grey", is_flag=True, help="Draw a chart without colour.")
@flags.replace
def command(results: tuple[Path, ...], folder: Path | None, **options: Any) -> None:
    """Draw RESULTS, files or folders, as a figure for a paper."""
    from scatterbench.report.paper.figure import figure

    sources = [*results, *filter(None, [folder])] or [Path("results")]
    say(f"Wrote {figure(sources, announce=partial(say, err=True), **options)}", err=True)
