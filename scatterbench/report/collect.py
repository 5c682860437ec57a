"""Finds result files, checks them, and groups them into rows."""

import json
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TypeVar

from scatterbench.errors import InputError
from scatterbench.files import digest
from scatterbench.protocol.consistency import inconsistencies
from scatterbench.protocol.result import Result, load_result
from scatterbench.report.board import Row, Run, oldest_first

T = TypeVar("T")
Source = str | Path | Result
Sources = Source | Iterable[Source]

# A JSON file with this key is one of our own reports, and is passed over in a folder of results.
REPORT_KEY = "scatterbench_report"


def collect(sources: Sources) -> list[Run]:
    """The results in files and folders. Of several for the same run, the newest counts."""
    listed = [sources] if isinstance(sources, str | Path | Result) else sources
    found = oldest_first(run for source in listed for run in read_runs(source))
    newest = {
        (_label(run), run.result.command, run.result.protocol.id, run.result.seed, run.machine): run
        for run in found
    }
    return [replace(run, problems=tuple(inconsistencies(run.result))) for run in newest.values()]


def rows_by_protocol(runs: Iterable[Run]) -> list[list[Row]]:
    """The rows of each protocol. Runs share a row only if they differ in seed or machine alone."""
    protocols = grouped(oldest_first(runs), lambda run: run.result.protocol.id)
    return [
        [row for same in grouped(group, _label) for row in _named(grouped(same, _variant))]
        for group in protocols
    ]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def object_labels(runs: Sequence[Run], set_name: str) -> Sequence[object]:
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


def read_runs(source: Source) -> Iterator[Run]:
    """Every result in a file or a folder."""
    if isinstance(source, Result):
        yield Run(source)
        return
    root = Path(source)
    if not root.is_dir():
        yield Run(load_result(root), root)
        return
    for path in sorted(root.rglob("*.json")):
        if any(part.startswith(".") for part in path.relative_to(root).parts):
            continue
        try:
            yield Run(load_result(path), path)
        except InputError:
            if not _is_report(path):
                raise


def _is_report(path: Path) -> bool:
    try:
        content = path.read_bytes()
        # A shell has already emptied the file in `leaderboard > results/board.json`.
        return REPORT_KEY in json.loads(content) if content else _is_standard_output(path)
    except (OSError, ValueError, TypeError):
        return False


def _is_standard_output(path: Path) -> bool:
    return os.path.samestat(path.stat(), os.fstat(1))


def _label(run: Run) -> str:
    return run.result.method.label


def _variant(run: Run) -> tuple[str, str, str]:
    method, environment = run.result.method, run.result.environment
    return (
        environment.hardware.device,
        "accelerated" if environment.accelerated else "not accelerated",
        digest([method.source_digest, method.version, method.options]),
    )


def _named(variants: Sequence[Sequence[Run]]) -> Iterator[Row]:
    """Rows that share a label are told apart by what differs between them."""
    keys = [_variant(runs[0]) for runs in variants]
    differs = [len(set(values)) > 1 for values in zip(*keys, strict=True)]
    for runs, (device, acceleration, code) in zip(variants, keys, strict=True):
        traits = ", ".join(compress((device, acceleration, f"code {code[:6]}"), differs))
        yield Row(f"{_label(runs[0])} ({traits})" if traits else _label(runs[0]), runs)
