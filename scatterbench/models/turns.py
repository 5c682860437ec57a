"""Times two results' methods in turns, so that whatever else the machine does hits both alike.

Each has a process of its own, with its own code.
"""

from collections.abc import Iterator
from contextlib import ExitStack

from scatterbench.errors import IncomparableError, InputError
from scatterbench.progress import Monitor
from scatterbench.protocol.result import Result
from scatterbench.protocol.timing import sample_calls
from scatterbench.runs.plan.suites import validation_speckle
from scatterbench.workers.processes import Worker

TURN_SECONDS = 0.15


def time_in_turns(baseline: Result, candidate: Result, rounds: int) -> list[tuple[float, float]]:
    """For each round, the fastest call of each in milliseconds: the one least disturbed."""
    task = f"{__name__}:bursts"
    with ExitStack() as stack:
        workers = [
            stack.enter_context(Worker(task, (result,), result.environment.hardware.device))
            for result in (baseline, candidate)
        ]
        try:
            for worker in workers:
                worker.answer(Monitor())
        except InputError as error:
            raise IncomparableError(f"Cannot time in turns. {error}") from error
        fastest: list[list[float]] = [[], []]
        for number in range(rounds):
            # Going first is neither always an advantage nor always a handicap.
            for side in (number % 2, 1 - number % 2):
                workers[side].ask("next")
                fastest[side].append(workers[side].answer(Monitor()))
        return list(zip(*fastest, strict=True))


def bursts(monitor: Monitor, result: Result) -> Iterator[float | None]:
    """A worker's task: None once it is ready, then its fastest call each time it is asked."""
    from scatterbench.models.trained import load_trained
    from scatterbench.prediction.stopwatch import warmed_up

    setup = result.environment
    trained = load_trained(result, setup.hardware.device, setup.accelerated)
    frames = validation_speckle(result.protocol)
    call = warmed_up(trained.predictor(frames), frames, 1, 1.0)
    yield None
    while True:
        yield min(sample_calls(call, TURN_SECONDS, fewest=3))
