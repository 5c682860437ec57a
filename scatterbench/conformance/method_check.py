"""`plugin check`: whether a method keeps the contract that makes its scores mean something."""

from collections.abc import Callable
from dataclasses import dataclass

from scatterbench.data.catalog import load_registry
from scatterbench.data.library import open_split
from scatterbench.errors import ScatterbenchError, describe
from scatterbench.plugin.source import source_of
from scatterbench.progress import Monitor
from scatterbench.runs.plan.methods import choose_methods
from scatterbench.runs.plan.suites import find_suite
from scatterbench.workers.processes import in_worker


@dataclass(frozen=True)
class ContractCheck:
    """One check of one method. `problem` is None if it passed."""

    method: str
    name: str
    problem: str | None


def check_method(
    method: str, suite: str | None = None, *, note: Callable[[str], None] = lambda text: None
) -> list[ContractCheck]:
    """Train the method briefly, in a process of its own, and probe it.

    The frames are made up, or come from the training set of `suite`. `note` is told what was
    adapted, and is given tracebacks.
    """
    registry, monitor = load_registry(), Monitor(note=note)
    dataset = registry.datasets[find_suite(suite, registry).dataset] if suite else None
    choices = choose_methods([method], registry, "smoke", source_of, monitor)
    split = open_split(dataset, "train", 0, "smoke") if dataset else None
    checks = []
    for choice in choices:
        try:
            if choice.error:
                raise ScatterbenchError(choice.error)
            problems = in_worker(
                monitor, "scatterbench.conformance.contract:run_checks", choice, split
            )
        except ScatterbenchError as error:
            problems = {"runs": describe(error)}
        checks += [ContractCheck(choice.label, name, problem) for name, problem in problems.items()]
    return checks


def assert_conforms(method: str, suite: str | None = None) -> None:
    """For pytest: fails with every check that the method does not pass."""
    if failed := [check for check in check_method(method, suite) if check.problem]:
        raise AssertionError("\n".join(f"{c.method}: {c.name}: {c.problem}" for c in failed))
