"""`scatterbench reconstruct`: a trained model, applied to new speckle files."""

from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say


@click.command()
@click.argument("model")
@click.argument("speckle")
@click.option(
    "--out",
    metavar="PATH",
    required=True,
    help="A new folder for 16-bit PNGs, or one .npy, .tif or .png file.",
)
@click.option("--method", help="For a weights file: file.py:Class, if it is not installed.")
@click.option(
    "--sequences/--no-sequences",
    default=None,
    help="The frames of each stack run in time, or are unrelated. A stream must be told which.",
)
@click.option(
    "--centred", is_flag=True, help="Crop frames of another size, with the same centre and pixels."
)
@flags.reading_options("speckle")
@flags.device
@flags.accelerate
@click.option("--replace", is_flag=True, help="Write over an earlier output file.")
def command(**options: Any) -> None:
    """Apply a trained model to new speckle.

    MODEL is a file from `export`, or a result. SPECKLE is a folder, a file or a quoted pattern, as
    in `data import`. Its frames are cropped, scaled and resized as the training frames were.
    """
    from scatterbench.models.reconstruct_files import reconstruct

    say(f"Wrote {reconstruct(say=say, **options)}")
