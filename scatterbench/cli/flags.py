"""Options that several commands share."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)

device = click.option("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps.")
accelerate = click.option(
    "--accelerate/--no-accelerate", default=True, help="Without, plain eager float32."
)
replace = click.option(
    "--replace", is_flag=True, help="Write over a file that this command did not write."
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print only JSON on standard output."
)


def _pixels(text: str) -> tuple[int, int]:
    sides = text.lower().replace("×", "x").split("x")
    if len(sides) > 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise click.BadParameter(f"{text!r} is not a size such as 128 or 96x128.")
    return int(sides[0]), int(sides[-1])


def _levels(text: str) -> tuple[float, float]:
    low, colon, high = text.rpartition(":")
    try:
        return float(low) if colon else 0.0, float(high)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a range such as 0:4095.") from None


def _renames(context: click.Context, option: click.Parameter, texts: list[str]) -> dict[str, str]:
    pairs = []
    for text in texts:
        # A name may hold = in its options, as in net[steps=1]=Ours.
        if not (pair := re.fullmatch(r"((?:\[.*?\]|\(.*?\)|[^=])++)=(.*)", text)):
            raise click.BadParameter(f"{text!r} is not OLD=NEW.")
        pairs.append((pair[1], pair[2]))
    return dict(pairs)


rename = click.option(
    "--rename",
    multiple=True,
    metavar="OLD=NEW",
    callback=_renames,
    help="Show a method under another name. Repeatable.",
)
size_option = partial(click.option, type=_pixels, metavar="N|HxW")
range_option = partial(click.option, type=_levels, metavar="LOW:HIGH")


def reading_options(side: str) -> Callable[[Any], Any]:
    """The options that say how one side's files are to be read."""

    def add(function: Any) -> Any:
        for option in (
            size_option(f"--{side}-shape", help="A frame's size in an array."),
            click.option(
                f"--{side}-axes",
                type=str.upper,
                metavar="AXES",
                help="An array's axes, such as NHW, HWN, NHWC or NP (flattened).",
            ),
            range_option(f"--{side}-range", help="The values of black and white."),
        ):
            function = option(function)
        return function

    return add
