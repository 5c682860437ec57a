"""Verifies and packs submitted results, and builds the boards, the README's table and the site."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

import scatterbench as sb

HEADLINE_ROWS = (
    *("glimpse", "nafnet", "dynaflownet", "pix2pix", "unet", "bbdm", "cyclegan", "mlp", "ridge"),
    *("tracker", "admm-unet", "mean-image"),
)
# Submitted timings from other machines must not pass for this one's.
HEADLINE_MACHINE = "AMD EPYC (26/2), 2 threads"
# The heading, suite, set or machine, figure and decimals of each column.
HEADLINE_COLUMNS = (
    ("Mist (dB)", "generalization", "digits", "psnr", 2),
    ("New diffuser (PCC)", "diffuser", "unseen", "pcc", 3),
    ("Fibre (PCC)", "fiber", "rho-1.0", "pcc", 3),
    ("Bending fibre (PCC)", "bent-fiber-live", "pressing", "pcc", 3),
    ("Lensless (dB)", "lensless", "fashion", "psnr", 2),
    ("Latency on mist (ms)", "generalization", HEADLINE_MACHINE, "latency_ms", 2),
)
HEADLINE = re.compile(r"(?<=<!-- make boards -->\n).*(?=<!-- end -->)", re.DOTALL)


def headline(boards: sb.Leaderboard) -> str:
    figures = boards.frame().query("preset == 'quick' and table in ('quality', 'speed')")
    specs = {spec.name: spec for spec in sb.list_specs("methods")}

    def label(method: str) -> str:
        spec = specs[method]
        return f"`{method}`" + " (ours)" * spec.ours + " (control)" * (spec.role == "control")

    def cell(method: str, suite: str, subject: str, figure: str, decimals: int) -> str:
        found = figures[figures.method.eq(method) & figures.suite.eq(suite)]
        found = found[found.figure.eq(figure) & found.subject.eq(subject)]
        return f"{found.value.item():.{decimals}f}" if len(found) else ""

    lines = [
        ["Method", *(column[0] for column in HEADLINE_COLUMNS)],
        ["---", *["--:"] * len(HEADLINE_COLUMNS)],
        *([label(row), *(cell(row, *c[1:]) for c in HEADLINE_COLUMNS)] for row in HEADLINE_ROWS),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def pages(root: Path, boards: sb.Leaderboard) -> Iterator[tuple[Path, str]]:
    """Each file that follows from the results, with the text that it should have."""
    folder = root / "leaderboards/boards"
    shown = replace(boards, boards=boards.shown_boards, sweeps=())
    for suite in dict.fromkeys(board.protocol.suite for board in shown.boards):
        own = [board for board in shown.boards if board.protocol.suite == suite]
        yield folder / f"{suite}.md", replace(shown, boards=own).render("markdown")
    if boards.sweeps:
        yield folder / "sweeps.md", replace(boards, quotes=(), kinds=["sweep"]).render("markdown")
    readme = root / "README.md"
    yield readme, HEADLINE.sub(lambda _: headline(shown), readme.read_text("utf-8"))


def about_the_site() -> dict[str, object]:
    """Only a build on GitHub knows the repository's address, and so only that one links to it."""
    about = tomllib.loads(Path(__file__).with_name("site.toml").read_text("utf-8"))
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        home = f"{os.environ['GITHUB_SERVER_URL']}/{repository}"
        about["links"] = {"Code": home, "Manual": f"{home}/tree/main/docs"}
    return about


def needs_packing(path: Path) -> bool:
    content = json.loads(path.read_bytes())
    return "packed" not in content and content.get("format") != 1


@click.command(help=__doc__)
@click.option("--check", is_flag=True, help="Fail if a committed page is stale, and change none.")
@click.option("--root", type=Path, default=Path(__file__).parents[1], help="The project's folder.")
def main(check: bool, root: Path) -> None:
    submitted = root / "leaderboards/submitted"
    files = sorted(submitted.rglob("*.json"))
    verdicts = [sb.verify(path) for path in files]
    if problems := [
        f"{v.path.name}: {p}" for v in verdicts for p in (*v.problems, v.obstacle) if p
    ]:
        raise click.ClickException("\n".join(problems))
    boards = sb.leaderboard(submitted)
    wanted = dict(pages(root, boards))
    held = {*(root / "leaderboards/boards").glob("*.md"), root / "README.md"}
    texts = {path: path.read_text("utf-8") for path in held}
    stale = sorted(path for path in {*wanted, *held} if wanted.get(path) != texts.get(path))
    unpacked = list(filter(needs_packing, files))
    if check and (stale or unpacked):
        names = ", ".join(path.name for path in (*stale, *unpacked))
        raise click.ClickException(f"Stale: {names}. Run `make boards`.")
    for path in unpacked:
        sb.load_result(path).save(path, packed=True)
    for path in stale:
        if path in wanted:
            path.parent.mkdir(exist_ok=True)
            path.write_text(wanted[path], "utf-8", newline="")
        else:
            path.unlink()
    site = boards.save(root / "build/site", "html", about=about_the_site())
    click.echo(f"Verified {len(verdicts)} results. The boards are current, and the site is {site}")


if __name__ == "__main__":
    main()
