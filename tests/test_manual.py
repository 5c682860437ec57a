"""Holds the README, the docs and the committed boards to the product."""

import re
import runpy
import shlex
import shutil
from collections import Counter

import click
import pytest
from click.testing import CliRunner

import scatterbench as sb
from scatterbench.cli.main import main
from scatterbench.data.catalog import load_registry
from scatterbench.plugin.options import AID_OPTIONS
from scatterbench.plugin.selector import Selector
from scatterbench.plugin.variants import find_suites
from support import ROOT, write

PAGES = [ROOT / "README.md", ROOT / "leaderboards/README.md", *sorted(ROOT.glob("docs/*.md"))]
METHODS = {spec.name: spec for spec in sb.list_specs("methods")}
REGISTRY = load_registry()
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def test_the_command_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["PAGE"].read_text() == reference["page"](), "Run `make reference`."


def parsed(words):
    """The options of a command line, as the command would get them."""
    command, context = main, click.Context(main)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command, words = command.get_command(context, words[0]), words[1:]
    options, left_over, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert left_over == []
    return options


@every_page
def test_commands_name_real_flags_methods_options_and_targets(page):
    text = page.read_text().replace("\\\n", " ")
    lines = re.findall(r"^\s*scatterbench (.*)|`scatterbench ([^`]* --[^`]*)`", text, re.MULTILINE)
    for line in map("".join, lines):
        words = shlex.split(line, comments=True)
        for selector in map(Selector.parse, parsed(words).get("method", []) * (words[0] == "run")):
            if not re.fullmatch(r"all|METHOD|.*\.py:\w+", selector.name):
                selector.expand(AID_OPTIONS | dict(METHODS[selector.name].options), "quick")
        for suite in [*parsed(words).get("suite", []), *parsed(words).get("test_on", [])]:
            if words[0] == "run" and suite.partition("[")[0] in REGISTRY.suites:
                find_suites(suite, REGISTRY)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)", text, re.MULTILINE)) <= set(targets)


@every_page
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            counts = Counter(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings)
            repeats = [f"{name}-{i}" for name, count in counts.items() for i in range(1, count)]
            assert anchor in [*counts, *repeats]


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name}" not in readme] == []


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {sb.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {sb.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_stale_boards_and_edited_results_fail_the_check(tmp_path):
    def build(*flags):
        script = runpy.run_path(str(ROOT / "leaderboards/build.py"))
        return CliRunner().invoke(script["main"], ["--root", str(tmp_path), *flags])

    submitted = tmp_path / "leaderboards/submitted"
    submitted.mkdir(parents=True)
    first, second = sorted((ROOT / "tests/baseline/generalization").glob("*.json"))[:2]
    shutil.copy(first, submitted)
    readme = write("README.md", "Above\n<!-- make boards -->\nold\n<!-- end -->\nBelow")
    assert [build(*flags).exit_code for flags in (["--check"], [], ["--check"])] == [1, 0, 0]
    assert re.fullmatch(r"Above\n<.*>\n(\|.*\|\n)+<.*>\nBelow", readme.read_text())

    shutil.copy(second, submitted)
    assert "Stale: generalization.md" in build("--check").output
    edited = submitted / second.name
    edited.write_text(re.sub(r'"mean":\s*', '"mean":1', edited.read_text(), count=1))
    assert "raw values" in build().output
