"""scatterbench cache"""

import click

from scatterbench.cli.output import print_columns, say

# The other kinds are small and many, so they are only counted.
ITEMISED = ("data", "weights")


@click.group("cache", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Show or clear cached data, weights and reconstructions."""
    if context.invoked_subcommand is None:
        context.invoke(show)


@command.command("list")
@click.argument("kinds", nargs=-1)
def show(kinds: tuple[str, ...]) -> None:
    """Show what the cache holds, or every entry of the given KINDS."""
    from scatterbench.cache import cache_root
    from scatterbench.runs.housekeeping import list_cache

    items = list_cache(kinds)
    for kind in dict.fromkeys(item.kind for item in items):
        rows = sorted((item.label, item.bytes) for item in items if item.kind == kind)
        if not kinds and kind not in ITEMISED:
            rows = [(f"{len(rows)} entries", sum(size for _, size in rows))]
        print_columns(kind, [(f"{size / 1e6:8.1f} MB", label) for label, size in rows])
    say(f"{sum(item.bytes for item in items) / 1e6:.1f} MB in {cache_root()}")


@command.command()
@click.argument("kinds", nargs=-1)
def clear(kinds: tuple[str, ...]) -> None:
    """Remove the given KINDS of entry, or all. Results and imported datasets stay."""
    from scatterbench.runs.housekeeping import clear_cache

    removed = clear_cache(kinds)
    say(f"Removed {len(removed)} entries, {sum(i.bytes for i in removed) / 1e6:.1f} MB.")
