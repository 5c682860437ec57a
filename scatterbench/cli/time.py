"""scatterbench time"""

from pathlib import Path
from typing import Any

import click

from scatterbench.cli import flags
from scatterbench.cli.output import say


@click.command("time")
@click.argument("results", nargs=-1, type=flags.PATH)
@click.option("--suite", "suites", multiple=True, help="Only this suite. Repeatable.")
@click.option("--rounds", default=20, help="The turns that each row gets.")
@flags.device
def command(results: tuple[Path, ...], **options: Any) -> None:
    """Time each board's rows in turns, for finer ranks in speed."""
    from scatterbench.models.turns import time_in_turns

    changed = time_in_turns(results or "results", say=say, **options)
    say(f"Added timings to {len(changed)} results. See: scatterbench leaderboard --table speed")
