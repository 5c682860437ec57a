"""Finds result files and checks them."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from scatterbench.data.catalog import load_registry
from scatterbench.errors import InputError, unknown
from scatterbench.plugin.variants import find_suites, is_installed
from scatterbench.protocol.result import Protocol, Result
from scatterbench.protocol.result_file import SUPERSEDED, load_result
from scatterbench.ranking.board import LoadedResult, oldest_first
from scatterbench.ranking.namesakes import import_names, plain_name
from scatterbench.scoring.consistency import inconsistencies

T = TypeVar("T")
ResultSource = str | Path | Result
ResultSources = ResultSource | Iterable[ResultSource]

# A JSON file with this key is one of our own reports, and is passed over in a folder of results.
REPORT_KEY = "scatterbench_report"


def collect(sources: ResultSources, without: Sequence[Path] = ()) -> list[LoadedResult]:
    """The results in files and folders. Of several for the same run, the newest counts."""

    def key(run: LoadedResult) -> Hashable:
        if run.path and run.path.absolute().parent.name == SUPERSEDED:
            return run.path  # It was asked for, though something newer is known to exist.
        result = run.result
        return result.method.label, result.command, result.protocol.id, result.seed, run.machine

    found = oldest_first(run for source in listed(sources) for run in read_runs(source, without))
    newest = {key(run): run for run in found}
    return [replace(run, problems=tuple(inconsistencies(run.result))) for run in newest.values()]


def listed(sources: ResultSources) -> list[ResultSource]:
    return [sources] if isinstance(sources, str | Path | Result) else list(sources)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def object_labels(runs: Sequence[LoadedResult], set_name: str) -> Sequence[object]:
    """The object of each image, on which runs must agree before their scores can be paired."""
    labels = [tuple(run.result.sets[set_name].labels["object"]) for run in runs]
    usual = Counter(labels).most_common(1)[0][0]
    for run, objects in zip(runs, labels, strict=True):
        if objects != usual or len(objects) != run.result.protocol.sets[set_name].n:
            raise InputError(
                f"{run.path or run.result.method.label} is damaged: its images of {set_name} "
                "are not those of its protocol."
            )
    return usual


def read_runs(source: ResultSource, without: Sequence[Path] = ()) -> Iterator[LoadedResult]:
    """Every result in a file or a folder, but none from its subfolders that are `without`."""
    if isinstance(source, Result):
        yield LoadedResult(source)
        return
    root = Path(source)
    if not root.is_dir():
        yield LoadedResult(load_result(root), root)
        return
    left_out, top = {folder.resolve() for folder in without}, root.resolve()
    for path in sorted(root.rglob("*.json")):
        inner = path.relative_to(root)
        if any(part.startswith(".") or part == SUPERSEDED for part in inner.parts):
            continue
        if left_out.intersection(top / parent for parent in inner.parents[:-1]):
            continue
        try:
            yield LoadedResult(load_result(path), path)
        except InputError:
            if not _is_report(path):
                raise


def _is_report(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(100)
        # A shell has already emptied the file in `leaderboard > results/board.json`.
        return REPORT_KEY.encode() in start if start else os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def of_suites(runs: Sequence[LoadedResult], suites: Collection[str]) -> list[LoadedResult]:
    """All of them, if no suite is named."""
    held = {run.result.protocol.id: run.result.protocol for run in runs}
    wanted = {one.id for suite in suites for one in _named(suite, held.values())} or held
    return [run for run in runs if run.result.protocol.id in wanted]


def _named(selector: str, protocols: Collection[Protocol]) -> list[Protocol]:
    """Those that were tested on a suite with any options, or on a point of a grid."""
    found = [one for one in protocols if selector in (one.suite, one.suite.partition("[")[0])]
    registry = load_registry()
    if not found and is_installed(selector, registry):
        points = find_suites(selector, registry)
        found = [
            one for one in protocols if one.suite in (p.recorded_label(one.preset) for p in points)
        ]
    if any(spec.folder and spec.name == plain_name(selector) for spec in registry.datasets):
        # The results of another import may go by the same name.
        owners = ((one, import_names(one)) for one in found)
        found = [one for one, names in owners if not names or plain_name(selector) in names]
    if not found:
        raise unknown("suite among these results:", selector, {one.suite for one in protocols})
    return found
