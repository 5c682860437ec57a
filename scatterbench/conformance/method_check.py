"""`plugin check`: whether a method keeps the contract that makes its scores mean something."""

from collections.abc import Callable
from dataclasses import dataclass

from scatterbench.data.catalog import load_registry
from scatterbench.data.library import open_split
from scatterbench.errors import ScatterbenchError, describe
from scatterbench.plugin.source import source_of
from scatterbench.plugin.variants import find_suite
from scatterbench.progress import Monitor
from scatterbench.runs.plan.methods import choose_methods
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
    """Train a method briefly, in a process of its own, and check that it keeps the contract.

    docs/networks.md lists the checks.

    Args:
        method: A selector, such as "my-net" or "file.py:Class[width=8]".
        suite: Use this suite's training frames, for a network of fixed size. By default the frames
            are made up.
        note: Gets what was adapted, and any traceback. Pass `print` to see them.

    Returns:
        An item for each check, with its `method`, its `name`, and a `problem` that is None if it
        passed.
    """
    registry, monitor = load_registry(), Monitor(note=note)
    spec = find_suite(suite, registry) if suite else None
    dataset = spec.dataset_as_chosen(registry.datasets[spec.dataset], "smoke") if spec else None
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
    """`check_method` for pytest: raises an `AssertionError` that lists every failed check.

    Args:
        method: A selector, such as "my-net" or "file.py:Class[width=8]".
        suite: Use this suite's training frames, for a network of fixed size.
    """
    if failed := [check for check in check_method(method, suite) if check.problem]:
        raise AssertionError("\n".join(f"{c.method}: {c.name}: {c.problem}" for c in failed))
