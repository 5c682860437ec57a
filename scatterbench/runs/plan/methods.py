"""From `--method` selectors to methods with every option settled."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from scatterbench.cache import Metadata, cache_root, obtain
from scatterbench.errors import InputError, ScatterbenchError, describe
from scatterbench.files import digest, disguised, file_digest, nearby
from scatterbench.plugin.literals import split_outside_brackets
from scatterbench.plugin.options import ADAPTATION_OPTIONS, AID_OPTIONS, Option, Preset
from scatterbench.plugin.registry import Registry
from scatterbench.plugin.selector import Selector, spell_changes
from scatterbench.plugin.source import SourceCode, harness_digest, is_file_target
from scatterbench.plugin.specs import MethodSpec
from scatterbench.progress import Monitor
from scatterbench.runs.job import ChosenMethod
from scatterbench.workers.processes import in_worker

# A selector, or from Python a class or a function that returns a network.
NamedMethod = str | Callable[..., Any]


def choose_methods(
    selectors: Iterable[NamedMethod],
    registry: Registry,
    preset: Preset,
    find_source: Callable[[str], SourceCode],
    monitor: Monitor,
    reuse: bool = False,
    options: Mapping[str, object] | None = None,
) -> list[ChosenMethod]:
    """One choice for each point of each selector's grid, without repeats.

    `options` are added to every selector, as if they stood in its brackets.
    """
    added = {name: split_outside_brackets(str(v), "|") for name, v in (options or {}).items()}

    def expand_class(given: Callable[..., Any]) -> Iterator[ChosenMethod]:
        from scatterbench.runs.plan.classes import store_class

        target = store_class(given)
        bare = MethodSpec(name=target.rpartition(":")[2][:64], target=target)
        points = expand_file(Selector(bare.name, added), bare, bare.name)
        return (replace(choice, copied=True) for choice in points)

    def expand(selector: Selector) -> Iterator[ChosenMethod]:
        for name in selector.grid.keys() & added.keys():
            raise InputError(f"{name} is given both in the brackets and in `options`.")
        selector = replace(selector, grid={**selector.grid, **added})
        if selector.name.endswith(".py"):
            raise InputError(f"Name the class too, as in {selector.name}:MyNetwork.")
        if not is_file_target(selector.name):
            everything = selector.name == "all"
            for spec in registry.methods if everything else [registry.methods[selector.name]]:
                yield from _points(selector, spec, spec.name, find_source(spec.target), preset)
            return
        yield from expand_file(selector, *file_spec(selector.name))

    def expand_file(selector: Selector, bare: MethodSpec, shown: str) -> Iterator[ChosenMethod]:
        source = find_source(bare.target)
        try:
            spec = _read_spec(bare, source, monitor, reuse)
        except InputError:
            raise
        except ScatterbenchError as error:
            yield ChosenMethod(bare, {}, bare.name, shown, source, describe(error))
        else:
            yield from _points(selector, spec, shown, source, preset)

    choices: dict[str, ChosenMethod] = {}
    for one in selectors:
        for choice in expand(Selector.parse(one)) if isinstance(one, str) else expand_class(one):
            first = choices.setdefault(choice.label, choice)
            if first.spec.target != choice.spec.target:
                raise InputError(
                    f"{first.selector} and {choice.selector} would both be called {choice.label}. "
                    "Rename a file or a class."
                )
    return list(choices.values())


def _points(
    selector: Selector, spec: MethodSpec, shown: str, source: SourceCode, preset: Preset
) -> Iterator[ChosenMethod]:
    adapting = {name: o for name, o in ADAPTATION_OPTIONS.items() if name in selector.grid}
    spec = replace(spec, options={**adapting, **spec.options})
    offered = {n: o for n, o in AID_OPTIONS.items() if n not in spec.options and may_loop(spec)}
    options = {**spec.options, **offered}
    for point in selector.expand(options, preset):
        changes = spell_changes(point, options, preset)
        values = {name: value for name, value in point.items() if name not in offered}
        aids = {name: point[name] for name, o in offered.items() if point[name] != o.default}
        # An option may name a file, such as a checkpoint, that is read from anywhere by any means.
        texts = {name: value for name, value in values.items() if isinstance(value, str)}
        inputs = {n: file_digest(Path(t)) for n, t in texts.items() if os.path.isfile(t)}  # noqa: PTH113
        yield ChosenMethod(
            spec, values, spec.name + changes, shown + changes, source, inputs=inputs, aids=aids
        )


def may_loop(spec: MethodSpec) -> bool:
    """Of other people's methods, only `fit` can tell whether they use the shared loop."""
    return "train_steps" in spec.options or not spec.self_contained


def file_spec(text: str) -> tuple[MethodSpec, str]:
    """What is known without running the file, and how to name it without an absolute path."""
    location, _, name = text.rpartition(":")
    file = Path(os.path.abspath(Path(location).expanduser()))  # noqa: PTH100 (links stay as given)
    if not file.is_file():
        raise InputError(f"There is no file {location}.")
    shown = disguised(nearby(Path(location).expanduser()).as_posix())
    plain = re.sub(r"^\W|[^\w.-]", "_", f"{file.stem}.{name}"[-64:])
    return MethodSpec(name=plain, target=f"{file}:{name}"), f"{shown}:{name}"


def _read_spec(bare: MethodSpec, source: SourceCode, monitor: Monitor, reuse: bool) -> MethodSpec:
    """Read in a worker, since importing may crash, and every time, since a default may come from
    anywhere. With `reuse`, the last reading serves.
    """

    def build(folder: Path) -> Metadata:
        return in_worker(monitor, "scatterbench.training.loading:read_spec", bare.target)

    code = harness_digest("training/loading.py", "plugin/options.py", "plugin/literals.py")
    key = digest([bare.name, source.key, code])
    place = cache_root() / "specs" / key
    metadata = obtain(place, bare.name, build, lambda entry: reuse, monitor.wait).metadata
    options = {name: Option(**fields) for name, fields in metadata["options"].items()}
    return replace(bare, summary=metadata["summary"], uses=tuple(metadata["uses"]), options=options)
