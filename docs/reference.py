"""Writes cli.md from the commands' own help, and python.md from the public names' docstrings."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import click
import griffe

from scatterbench.cli.main import main

PAGE = Path(__file__).with_name("cli.md")
OPENING = """# Command reference

This is each command's `--help`, written here by `make reference`.
[Running](running.md#exit-codes) lists the exit codes.
"""

PYTHON_PAGE = PAGE.with_name("python.md")
PYTHON_OPENING = """# Python reference

Every public name, written here from its docstring by `make reference`. The [glossary](glossary.md)
explains the words. In shapes, N counts frames, H×W is the speckle's size and h×w the target's.
C counts channels: 1, or 3 for a method that takes colour, which also has 3 where a shape says N×1.
Import only from `scatterbench` itself, since its submodules may change. The examples start with:

```python
import numpy as np
import torch
from torch import nn

import scatterbench as sb
```
"""
TASKS = {
    "Run methods": "run Runs Run evaluate list_specs",
    "Read, rank and compare results": (
        "load_result Result leaderboard Leaderboard time_in_turns compare Comparison verify score"
    ),
    "Draw figures": "figure",
    "Use trained weights": "export load_model Model reconstruct",
    "Import and look at data": (
        "import_dataset load_dataset Pairs as_float show_dataset export_dataset remove_dataset"
    ),
    "Write a method": (
        "Supervised Method RandomMethod StreamMethod Geometry Grid check_method assert_conforms"
    ),
    "Use the medium": "Calibration Medium Convolution TransmissionMatrix NotApplicable",
    "Write a training step": "Training Samples Batch Optimiser linear_decay",
    "Package a plugin": (
        "new_plugin hookimpl MethodSpec Option OptionValues training_options DatasetSpec SuiteSpec "
        "ScoredSet MetricSpec QuoteSpec"
    ),
    "Look after the installation": "diagnose list_cache clear_cache",
    "Catch errors": "ScatterbenchError InputError IncomparableError MethodError",
}
# Users are handed these and never build one, so their constructors are no part of the API.
RECEIVED = {
    "Medium",
    "Convolution",
    "TransmissionMatrix",
    "Comparison",
    "Leaderboard",
    "Model",
    "Optimiser",
    "Result",
    "Run",
    "Runs",
    "Samples",
    "Training",
}


def sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def page() -> str:
    return "\n".join([OPENING, *sections(main, "scatterbench", None)])


@cache
def public_names() -> dict[str, griffe.Object]:
    root = PAGE.parents[1]
    package = griffe.load("scatterbench", search_paths=[root], docstring_parser="google")
    stub = root / "scatterbench/__init__.pyi"
    imports = griffe.visit("scatterbench", stub.with_suffix(".py"), stub.read_text("utf-8")).imports
    return {name: package.modules_collection[path] for name, path in imports.items()}


def lineage(item: griffe.Object) -> list[griffe.Object]:
    """A class, then those of its bases that have no entry of their own."""
    bases = item.mro() if item.is_class else []
    if any(base.name in public_names() for base in bases):
        bases = []
    return [item, *bases]


def methods(item: griffe.Object) -> list[griffe.Object]:
    """A class's public methods and properties."""
    found: dict[str, griffe.Object] = {}
    for owner in lineage(item) if item.is_class else []:
        for name, member in owner.members.items():
            if not name.startswith("_") and (member.is_function or "property" in member.labels):
                found.setdefault(name, member)
    return list(found.values())


def parameters(item: griffe.Object) -> list[griffe.Parameter]:
    if item.is_attribute or item.name in RECEIVED:
        return []
    return [parameter for parameter in item.parameters if parameter.name not in ("self", "cls")]


def parsed(item: griffe.Object) -> list[griffe.DocstringSection]:
    """Its docstring's sections, with the arguments and fields of its `lineage` joined in."""
    own, *inherited = (
        owner.docstring.parse(
            warnings=False, returns_multiple_items=False, returns_named_value=False
        )
        if owner.docstring
        else []
        for owner in lineage(item)
    )
    for section in (section for base in inherited for section in base):
        if section.kind.value in ("parameters", "attributes"):
            if same := next((s for s in own if s.kind == section.kind), None):
                same.value[:0] = section.value
            else:
                own.insert(1, section)
    return own


def signature(item: griffe.Object, name: str) -> str:
    """A call, without the types: their names are ours, and the descriptions say what is taken."""
    words: list[str] = []
    for parameter in parameters(item):
        if parameter.kind is griffe.ParameterKind.keyword_only and "*" not in words:
            words.append("*")
        default = re.sub(r"^lambda.*", "...", str(parameter.default)).replace("'", '"')
        words.append(parameter.name + ("" if parameter.required else f"={default}"))
    line = f"{name}({', '.join(words)})"
    return line if len(line) <= 90 else f"{name}(\n" + "".join(f"    {w},\n" for w in words) + ")"


def markdown(section: griffe.DocstringSection) -> str:
    kind, value = section.kind.value, section.value
    if kind == "text":
        return value
    if kind == "admonition":
        return f"{section.title}:\n\n{value.description}"
    if kind == "returns":
        return f"**Returns:** {value[0].description}"
    heading = {"parameters": "Argument", "attributes": "Attribute", "raises": "Raises"}[kind]
    rows = [f"| {heading} | Meaning |", "|---|---|"]
    for row in value:
        meaning = " ".join(row.description.split()).replace("|", r"\|")
        rows.append(f"| `{row.annotation if kind == 'raises' else row.name}` | {meaning} |")
    return "\n".join(rows)


def entry(item: griffe.Object, name: str, level: int) -> Iterator[str]:
    yield f"{'#' * level} `{name}`"
    if item.is_function or parameters(item):
        called = f"sb.{name}" if level == 3 else item.name
        yield f"```text\n{signature(item, called)}\n```"
    yield from map(markdown, parsed(item))
    for method in methods(item):
        # What several classes inherit is described once, under the first.
        first = next(n for n, other in public_names().items() if method in methods(other))
        if first == name:
            yield from entry(method, f"{name}.{method.name}", level + 1)


def link_to_page(mention: re.Match[str]) -> str:
    title = PAGE.with_name(mention[1]).read_text("utf-8").partition("\n")[0].lstrip("# ")
    return f"[{title}]({mention[1]})"


def python_page() -> str:
    contents, entries = ["| Task | Names |", "|---|---|"], []
    for task, names in TASKS.items():
        # GitHub numbers the anchors of headings that differ only in case, as `run` and `Run` do.
        links = []
        entries.append(f"## {task}")
        for name in names.split():
            earlier = sum(heading.lower() == f"### `{name}`".lower() for heading in entries)
            links.append(f"[`{name}`](#{name.lower()}{f'-{earlier}' if earlier else ''})")
            entries += entry(public_names()[name], name, 3)
        contents.append(f"| {task} | {', '.join(links)} |")
    text = "\n\n".join([PYTHON_OPENING.strip(), "\n".join(contents), *entries]) + "\n"
    return re.sub(r"\bdocs/([\w-]+\.md)", link_to_page, text)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="")
    PYTHON_PAGE.write_text(python_page(), "utf-8", newline="")
