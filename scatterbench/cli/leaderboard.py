"""`scatterbench leaderboard`."""

from pathlib import Path

import click

from scatterbench.cli import flags
from scatterbench.cli.output import print_rich, say

FORMATS = ("table", "markdown", "csv", "latex", "json", "html")


@click.command("leaderboard")
@click.argument("results", nargs=-1, type=flags.PATH)
@click.option("--results", "folder", type=flags.PATH, help="As in `run`.  [default: results]")
@click.option(
    "--format",
    "format_",
    type=click.Choice(FORMATS),
    help="[default: that of the suffix of --out, or table]",
)
@click.option(
    "--out",
    type=flags.PATH,
    help="The file to write, or for html the folder.  [default: standard output, or site]",
)
@click.option(
    "--about",
    type=flags.PATH,
    metavar="FILE.toml",
    help="For html, the site's title, description and links.",
)
@flags.replace
@click.option("--suite", "suites", multiple=True, help="Only this suite. Repeatable.")
@click.option(
    "--method",
    multiple=True,
    metavar="PATTERN",
    help="Only the rows with this name, in which * stands for any text. Repeatable.",
)
@flags.rename
@click.option(
    "--table",
    "tables",
    multiple=True,
    metavar="KIND",
    help="Only this kind of table: quality, pairs, shift, breakdown, stability, speed, methods, "
    "statistics, quoted or sweep. Repeatable.  [default: all but pairs; no statistics in the "
    "terminal]",
)
@click.option(
    "--by",
    metavar="LABEL[=EDGES]",
    help="Slice each set by a label, as in optical_depth or optical_depth=1,3. Other tables are "
    "then shown only if --table names them, or on the site.",
)
def command(
    results: tuple[Path, ...],
    folder: Path | None,
    format_: str | None,
    out: Path | None,
    about: Path | None,
    replace: bool,
    suites: tuple[str, ...],
    method: tuple[str, ...],
    rename: dict[str, str],
    tables: tuple[str, ...],
    by: str | None,
) -> None:
    """Rank RESULTS, files or folders, as tables or as a site."""
    from scatterbench.report.figures import USUAL_KINDS
    from scatterbench.report.leaderboard import SUFFIXES, leaderboard
    from scatterbench.report.writers.terminal import TerminalTable

    sources = [*results, *filter(None, [folder])] or [Path("results")]
    suffix = out.suffix.lower() if out else ""
    format_ = format_ or (SUFFIXES | {".html": "html"}).get(suffix, "table")
    usual = [kind for kind in USUAL_KINDS if (format_, kind) != ("table", "statistics")]
    usual = [] if by and format_ != "html" else usual
    boards = leaderboard(
        sources, suites=suites, method=method, rename=rename, tables=tables or usual, by=by
    )
    if out or about or format_ == "html":
        say(f"Wrote {boards.save(out or 'site', format_, about=about, replace=replace)}", err=True)
    elif format_ == "table":
        print_rich(map(TerminalTable, boards.tables()))
    else:
        # UTF-8 as in a file, whatever the terminal's encoding.
        click.echo(boards.render(format_).encode(), nl=False)
