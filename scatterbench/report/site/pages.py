"""Writes the site: its pages, their pictures, and the tables to download."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from scatterbench import __version__
from scatterbench.data.catalog import load_registry
from scatterbench.errors import InputError
from scatterbench.ranking.board import Board
from scatterbench.ranking.sweeps import Sweep
from scatterbench.report.charts import content, look
from scatterbench.report.charts.chart import Chart
from scatterbench.report.charts.rendering import inline_svg
from scatterbench.report.site import drawings, overview, words
from scatterbench.report.site.comparing import comparison
from scatterbench.report.site.content import Site
from scatterbench.report.site.folder import PICTURES, TABLES, write_files
from scatterbench.report.site.owner import About, AboutSource, read_about
from scatterbench.report.tables import cells
from scatterbench.report.tables.sweep import sweep_tables
from scatterbench.report.tables.table import Table, number, rounded
from scatterbench.text import printable

# The file of every board in each format, and its name on the page.
DOWNLOADS = {
    "csv": (f"{TABLES}/boards.csv", "CSV"),
    "json": (f"{TABLES}/boards.json", "JSON"),
    "markdown": (f"{TABLES}/boards.md", "Markdown"),
    "latex": (f"{TABLES}/boards.tex", "LaTeX"),
}


def write_site(
    folder: Path,
    boards: Sequence[Board],
    shown: Sequence[tuple[Board, Sequence[Table]]],
    sweeps: Sequence[Sweep],
    text_of: Callable[[Board | None, str], str],
    about: AboutSource,
    replace: bool,
) -> Path:
    """Returns the index. `text_of` gives one board, or all, in a format."""
    for path in (folder, folder / PICTURES, folder / TABLES):
        if path.is_file() or (path.suffix.lower() == ".html" and not path.is_dir()):
            raise InputError(f"The site is a folder of pages, so {path} cannot hold it.")
    owner, specs = read_about(about), words.Specs(load_registry())
    site = Site.of(boards, shown, sweeps, specs)
    texts = dict(_pages(site, _templates(site, owner, specs, look.palette(boards))))
    texts |= {file: text_of(None, format) for format, (file, _) in DOWNLOADS.items()}
    texts |= {f"{TABLES}/{page.stem}.csv": text_of(page.board, "csv") for page in site.boards}
    galleries = (gallery for page in site.boards for gallery in page.galleries.values())
    files = dict(file for gallery in galleries for file in gallery.files())
    write_files(folder, files | {name: text.encode() for name, text in texts.items()}, replace)
    return folder / "index.html"


def _pages(site: Site, templates: Environment) -> Iterator[tuple[str, str]]:
    def render(name: str, page: object = None) -> str:
        return templates.get_template(f"{name}.jinja").render(page=page)

    for page in site.boards:
        yield page.file, render("board", page)
        yield page.compare_file, render("compare", page)
    yield from ((page.file, render("method", page)) for page in site.methods.values())
    yield from ((page.file, render("sweep", page)) for page in site.sweeps)
    yield from ((f"{name}.html", render(name)) for name in ("about", "index"))


def _templates(
    site: Site, owner: About, specs: words.Specs, styles: content.Palette
) -> Environment:
    drawn: dict[str, str] = {}

    def svg(chart: Chart, size: look.Size) -> str:
        """Suites share weights and test sets, so many charts come twice."""
        if (key := repr((chart, size))) not in drawn:
            drawn[key] = inline_svg(chart, size)
        return drawn[key]

    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    templates.globals |= {
        "site": site,
        "owner": owner,
        "specs": specs,
        "styles": styles,
        "version": __version__,
        "downloads": DOWNLOADS.values(),
        "TABLES": TABLES,
        "comparison": partial(comparison, site=site, specs=specs),
        "svg": svg,
        "number": number,
        "rounded": rounded,
        "sweep_tables": sweep_tables,
        "cells": cells,
        "charts": content,
        "drawings": drawings,
        "overview": overview,
        "words": words,
    }
    return templates
