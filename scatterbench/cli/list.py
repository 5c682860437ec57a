"""scatterbench list"""

import json
from dataclasses import asdict
from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import print_columns


@click.command("list")
@click.argument("kind", required=False, metavar="[methods|datasets|suites|metrics]")
@click.option("--options", "with_options", is_flag=True, help="Show each option and its values.")
@flags.as_json
def command(kind: str | None, with_options: bool, as_json: bool) -> None:
    """Show what can be run."""
    from scatterbench.data.catalog import KINDS, list_specs, load_registry
    from scatterbench.plugin.options import AID_OPTIONS
    from scatterbench.plugin.variants import SuiteVariant, suite_options

    found = {name: list_specs(name) for name in ([kind] if kind else KINDS)}
    if "suites" in found:
        registry = load_registry()
        found["suites"] = [
            SuiteVariant(**vars(spec), options=suite_options(spec, registry))
            for spec in found["suites"]
        ]
    if as_json:
        hidden = ("target", "folder", "chosen")
        listed = [
            {key: value for key, value in asdict(spec).items() if key not in hidden}
            | {"kind": name[:-1]}
            for name, specs in found.items()
            for spec in specs
        ]
        click.echo(json.dumps(listed, indent=2))
        return
    for name, specs in found.items():
        print_columns(
            name.capitalize(), [row for spec in specs for row in _rows(spec, with_options)]
        )
        if with_options and name == "methods":
            aids = [(aid, option.help) for aid, option in AID_OPTIONS.items()]
            print_columns("Options of every method that is trained in steps", aids)


def _rows(spec: Any, with_options: bool) -> list[tuple[str, str]]:
    from scatterbench.plugin.options import PRESETS, spell

    origin = f" ({spec.origin})" if hasattr(spec, "origin") else ""
    rows = [(spec.name, spec.summary + origin)]
    for name, option in getattr(spec, "options", {}).items() if with_options else ():
        values = ", ".join(f"{preset} {spell(option.value(preset))}" for preset in PRESETS)
        choices = f" [{'|'.join(map(spell, option.choices))}]" if option.choices else ""
        rows.append((f"  {name}", f"{option.help}{choices} ({values})"))
    return rows
