"""scatterbench export"""

from pathlib import Path

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say


@click.command("export")
@click.argument("result", type=flags.PATH)
@click.option("--out", required=True, type=flags.PATH, help="FILE.onnx or FILE.safetensors.")
@click.option("--replace", is_flag=True, help="Write over an existing file.")
def command(result: Path, out: Path, replace: bool) -> None:
    """Write a trained method as ONNX, or its weights."""
    from scatterbench.models.exporting import export

    difference = export(result, out, replace=replace)
    say(f"Wrote {out}")
    if out.suffix.lower() == ".onnx":
        say(f"ONNX Runtime and PyTorch differ by at most {difference:.1e}.")
