"""`plugin check`: whether a method keeps the contract that makes its scores mean something."""

from dataclasses import dataclass

from scatterbench.data.catalog import load_registry
from scatterbench.errors import ScatterbenchError, describe
from scatterbench.plugin.source import source_of
from scatterbench.runs.choosing import choose_methods
from scatterbench.runs.processes import in_worker
from scatterbench.training.pacing import Monitor


@dataclass(frozen=True)
class Check:
    """One check of one method. `problem` is None if it passed."""

    method: str
    name: str
    problem: str | None


def check_method(method: str) -> list[Check]:
    """Train the method briefly on made-up frames, in a process of its own, and probe it."""
    checks = []
    for choice in choose_methods([method], load_registry(), "smoke", source_of, Monitor()):
        try:
            if choice.error:
                raise ScatterbenchError(choice.error)
            problems = in_worker(Monitor(), "scatterbench.runs.checks:run_checks", choice)
        except ScatterbenchError as error:
            problems = {"runs": describe(error)}
        checks += [Check(choice.label, name, problem) for name, problem in problems.items()]
    return checks


def assert_conforms(method: str) -> None:
    """For pytest: fails with every check that the method does not pass."""
    if failed := [check for check in check_method(method) if check.problem]:
        raise AssertionError("\n".join(f"{c.method}: {c.name}: {c.problem}" for c in failed))
