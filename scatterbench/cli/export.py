"""scatterbench export"""

from pathlib import Path

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say


@click.command("export")
@click.argument("result", type=flags.PATH)
@click.option("--out", required=True, type=flags.PATH, help="FILE.onnx or FILE.safetensors.")
@click.option("--half", is_flag=True, help="Store an ONNX model's weights in 16 bits.")
@click.option("--replace", is_flag=True, help="Write over an existing file.")
def command(result: Path, out: Path, half: bool, replace: bool) -> None:
    """Write a trained model to a file that works on other machines."""
    from scatterbench.models.exporting import export

    export(result, out, half=half, replace=replace, say=say)
    say(f"Wrote {out}")
