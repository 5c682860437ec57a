"""Times results' methods in turns, so that whatever else the machine does hits them all alike.

Each has a process of its own, with its own code.
"""

import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean

from scatterbench.errors import IncomparableError, InputError
from scatterbench.machine import find_devices
from scatterbench.progress import Monitor
from scatterbench.protocol.result import DataIdentity, Result, Turns, significant
from scatterbench.protocol.timing import sample_calls, sample_sequences
from scatterbench.ranking.board import LoadedResult, Machine
from scatterbench.ranking.collect import ResultSources, collect, of_suites
from scatterbench.ranking.rows import rows_by_protocol
from scatterbench.runs.job import cached_weights
from scatterbench.runs.plan.suites import recorded_split, validation_speckle
from scatterbench.workers.processes import Worker

TURN_SECONDS, LEAST_ROUNDS = 0.15, 4


def time_in_turns(
    results: ResultSources = "results",
    *,
    suites: Collection[str] = (),
    rounds: int = 20,
    device: str = "auto",
    say: Callable[[str], None] = lambda line: None,
) -> list[Path]:
    """Time the rows of each board in turns, so that close latencies can be ranked.

    It takes the rows that were run on this hardware, and whose weights are still in the cache.

    Args:
        results: Result files or folders, one or several. The timings are added to the files.
        suites: Time only the boards of these suites.
        rounds: The turns that each row gets, at least 4. A turn takes 0.15 s. For a stream it
            takes at least the suite's longest sequence, so that a rare slow frame counts.
        device: As in `run`.
        say: Gets a line on each board, and on each row that is left out.

    Returns:
        The files that were changed.

    Raises:
        IncomparableError: No board has two rows that can be timed here.
    """
    here, changed = Machine(find_devices(device)[0].hardware, True), []
    measured: dict[frozenset[str], dict[str, Turns]] = {}
    for rows in rows_by_protocol(of_suites(collect(results), suites)):
        runs: dict[str, LoadedResult] = {}
        for row in (row for row in rows if row.method.role == "method" and row.finished):
            timed = [r for r in row.runs if r.path and r.machine == here and r.result.timing]
            if usable := [run for run in timed if _has_weights(run.result)]:
                runs[row.name] = usable[0]
            else:
                say(f"{row.name} is left out: it was not run here, or its weights are not cached.")
        if len(runs) < 2:
            continue
        say(f"Timing {len(runs)} rows of {rows[0].protocol.suite}")
        # Suites that share weights share a measurement.
        methods = {timed_path(run.result): run.result for run in runs.values()}
        if (key := frozenset(methods)) not in measured:
            measured[key] = dict(zip(methods, _measure([*methods.values()], rounds), strict=True))
        for run in runs.values():
            assert run.path
            turns = measured[key][timed_path(run.result)]
            run.result.model_copy(update={"turns": turns}).save(run.path)
            changed.append(run.path)
    if not changed:
        raise IncomparableError("No board has two rows that can be timed on this machine.")
    return changed


def take_turns(results: Sequence[Result], rounds: int) -> list[list[list[float]]]:
    """For each result and round, the milliseconds of its calls."""
    if rounds < LEAST_ROUNDS:
        raise InputError(f"Timing needs at least {LEAST_ROUNDS} rounds.")
    with ExitStack() as stack:
        workers = []
        for result in results:
            device = result.environment.hardware.device
            workers.append(stack.enter_context(Worker(f"{__name__}:bursts", (result,), device)))
            try:
                workers[-1].answer(Monitor())
            except InputError as error:
                raise IncomparableError(f"Cannot time in turns. {error}") from error
        calls: list[list[list[float]]] = [[] for _ in workers]
        for number in range(rounds):
            # Going first is neither always an advantage nor always a handicap.
            for worker, own in [*zip(workers, calls, strict=True)][:: -1 if number % 2 else 1]:
                worker.ask("next")
                own.append(worker.answer(Monitor()))
        return calls


def timed_path(result: Result) -> str:
    """Equal for two results whose timings would be of the same work."""
    digests = [data.digest for data in (*result.protocol.training, *_timed_sequences(result))]
    return repr((result.method, result.weights, result.environment.accelerated, digests))


def bursts(monitor: Monitor, result: Result) -> Iterator[list[float] | None]:
    """A worker's task: None once it is ready, then a burst of calls each time it is asked."""
    from scatterbench.models.trained import load_trained
    from scatterbench.prediction.stopwatch import in_order, warmed_up

    setup = result.environment
    trained = load_trained(result, setup.hardware.device, setup.accelerated)
    frames = validation_speckle(result.protocol)
    predictor = trained.predictor(frames)
    burst = partial(sample_calls, warmed_up(predictor, frames, 1, 1.0), fewest=3)
    if sets := [recorded_split(data, result.protocol).pairs() for data in _timed_sequences(result)]:
        sequences = ((pairs.speckle, sequence) for pairs in sets for sequence in pairs.sequences())
        speckle, longest = max(sequences, key=lambda found: len(found[1]))
        burst = partial(sample_sequences, partial(in_order, predictor, speckle, [longest]))
    yield None
    while True:
        yield burst(TURN_SECONDS)


def _timed_sequences(result: Result) -> list[DataIdentity]:
    """For a stream, the sets of sequences. As in its run, it is timed on the longest among them."""
    if "history" not in result.method.uses:
        return []
    sets = result.protocol.sets
    return [data for name, data in sets.items() if "sequence" in result.sets[name].labels]


def _measure(results: Sequence[Result], rounds: int) -> list[Turns]:
    session = uuid.uuid4().hex
    return [
        Turns(id=session, latency_ms=[significant(fmean(burst), 4) for burst in own])
        for own in take_turns(results, rounds)
    ]


def _has_weights(result: Result) -> bool:
    try:
        cached_weights(result)
    except InputError:
        return False
    return True
