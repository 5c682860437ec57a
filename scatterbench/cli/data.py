"""`scatterbench data`: import, look at, export and remove datasets."""

import sys
from contextlib import closing
from functools import partial
from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say
from scatterbench.files import command_line
from scatterbench.plugin.options import PRESETS

data_seed_option = click.option(
    "--data-seed", type=click.IntRange(min=0), default=0, help="The seed of simulated data."
)
preset_option = click.option(
    "--preset", type=click.Choice(PRESETS), default="quick", help="smoke is a small subset."
)


@click.group()
def command() -> None:
    """Import your own data, and look at or export any dataset."""


@command.command("import")
@click.argument("name")
@click.option("--speckle", metavar="SOURCE", help="The camera's frames.")
@click.option("--target", metavar="SOURCE", help="What should be reconstructed.")
@click.option("--side-by-side", metavar="SOURCE", help="Images that hold both, as two halves.")
@click.option(
    "--speckle-half",
    type=click.Choice(["left", "right"]),
    default="left",
    help="Where the speckle is in a side-by-side image.",
)
@click.option("--manifest", metavar="CSV", help="A table with the columns speckle and target.")
@click.option(
    "--bundle", metavar="FILE.zip", help="Another lab's export, which keeps its identity."
)
@click.option("--recipe", metavar="SET", help="fog-chamber, turbid-water or diffusercam.")
@click.option("--from", "from_", metavar="FOLDER", help="Your download of the recipe's set.")
@click.option("--colour", is_flag=True, help="Keep RGB. By default frames are turned grey.")
@click.option("--psf", metavar="SOURCE", help="The medium's point spread function, or several.")
@click.option("--matrix", metavar="SOURCE", help="Its transmission matrix, camera × target pixels.")
@click.option("--unseen", metavar="CONDITION", multiple=True, help="Hold it out. Repeatable.")
@click.option("--sequences", is_flag=True, help="The frames of each stack run in time.")
@click.option(
    "--split-name",
    "renamed",
    metavar="NAME=SPLIT",
    multiple=True,
    help="Take a {split} as train, val, test or unseen, or skip it. Repeatable.",
)
@click.option("--seed", type=int, default=0, help="For the splits that have to be made.")
@flags.size_option("--speckle-crop", help="Keep the centre. This keeps the grain.")
@flags.size_option("--speckle-size", help="Resize, after any crop. This blurs the grain.")
@flags.size_option("--target-size", help="Resize the targets.")
@click.option("--invert-target", is_flag=True, help="For dark targets on white.")
@flags.reading_options("speckle")
@flags.reading_options("target")
@click.option("--skip-unpaired", is_flag=True, help="Leave out files that have no partner.")
@click.option("--keep-seen-objects", is_flag=True, help="Train on objects that are also tested.")
@click.option("--simulated", is_flag=True, help="The data were not measured.")
@click.option("--rank-by", metavar="METRIC", default="psnr", help="For boards.")
@click.option("--replace", is_flag=True, help="Replace an earlier import of this name.")
def import_(name: str, renamed: tuple[str, ...], **options: Any) -> None:
    """Make a dataset and a suite called NAME from your files.

    A SOURCE is a folder, a file, or a quoted pattern whose fields pair the files: {id}, {split},
    {condition} and {frame}. Add :KEY for an array inside a file.

    \b
    scatterbench data import lab --speckle input --target label
    scatterbench data import mmf --speckle 'data.mat:X{split}' --target 'data.mat:Y{split}'
    """
    from scatterbench.data.imported import SHEET_FILE, imported_folder
    from scatterbench.data.importing.importer import import_dataset
    from scatterbench.data.pairs import SPECKLE_FILE, read_pairs
    from scatterbench.data.viewing import describe_split
    from scatterbench.plugin.specs import origin_in_words
    from scatterbench.runs.executors.display import make_display

    names = {old: new for old, _, new in (text.rpartition("=") for text in renamed)}
    with closing(make_display(sys.stderr.isatty())) as display:
        progress = partial(display.progress, "", "Importing")
        imported = import_dataset(name, split_names=names, progress=progress, **options)
    folder = imported_folder(name)
    for note in imported.notes:
        say(note)
    say(f"Imported {name} as {origin_in_words(imported.origin)}:")
    for split in imported.splits:
        say(f"  {describe_split(split, read_pairs(folder / split))}")
    for split in imported.withheld:
        say(f"  {split}: no targets. Its frames are in {folder / split / SPECKLE_FILE}")
    say(f"Check the pairing in {folder / SHEET_FILE}")
    say(f"Next: scatterbench run --method all --suite {command_line([name])}")


@command.command()
@click.argument("name")
@click.option("--out", metavar="FILE.png", help="[default: NAME-sheet.png]")
@data_seed_option
@preset_option
@flags.replace
def show(name: str, **options: Any) -> None:
    """Describe a dataset, and draw pairs from each of its splits."""
    from scatterbench.data.viewing import show_dataset

    say(f"Wrote {show_dataset(name, say=say, **options)}")


@command.command()
@click.argument("name")
@click.option("--out", metavar="FILE", required=True, help="It ends in .npz, .mat, .h5 or .zip.")
@click.option("--licence", metavar="TEXT", help="For a bundle: the terms of use.")
@click.option("--citation", metavar="TEXT", help="For a bundle: what to cite.")
@click.option("--without-test-targets", is_flag=True, help="For a bundle: make it a challenge.")
@data_seed_option
@preset_option
@flags.replace
def export(name: str, **options: Any) -> None:
    """Write each <split>_speckle and <split>_target as float32 frames, or a .zip bundle."""
    from scatterbench.data.exporting import export_dataset

    say(f"Wrote {export_dataset(name, say=say, **options)}")


@command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete an imported dataset. The files that it came from are not touched."""
    from scatterbench.data.importing.store import remove_dataset

    remove_dataset(name)
    say(f"Removed {name}.")
