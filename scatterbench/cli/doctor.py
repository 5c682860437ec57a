"""scatterbench doctor"""

import json
from dataclasses import asdict

import click

from scatterbench.cli import flags
from scatterbench.cli.output import print_columns


@click.command("doctor")
@flags.as_json
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """Show versions, devices and each plugin's state."""
    from scatterbench.conformance.diagnosis import diagnose

    found = diagnose()
    if as_json:
        click.echo(json.dumps(asdict(found), indent=2, default=str))
    else:
        print_columns("Versions", list(found.versions.items()))
        print_columns("Devices", list(found.devices.items()))
        print_columns("Cache", [("folder", str(found.cache))])
        states = []
        for one in found.plugins:
            state = f"BROKEN: {one.error}" if one.error else f"ok: {', '.join(one.provides)}"
            states.append((f"{one.name} {one.version}", state))
        print_columns("Plugins", states + [("CONFLICT", text) for text in found.conflicts])
    context.exit(0 if found.healthy else 1)
