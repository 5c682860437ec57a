"""Which runs are seeds of one row, and what the rows of one label are called."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from scatterbench.ranking.board import LoadedResult, Row, oldest_first
from scatterbench.ranking.collect import grouped

JOINING = "Running the seeds in one command joins them."
CAUSES = {
    "device": "ran on different devices",
    "acceleration": "ran with and without acceleration",
    "version": "are of different versions",
    "options": "had different options",
    "behaviour": (
        "are not known to behave alike: its code, or something that it reads, may have changed "
        "in between (variant 1 is the oldest)"
    ),
}


class Identity(NamedTuple):
    """What the runs of one row have in common, besides their label and protocol."""

    device: str
    acceleration: str
    version: str
    options: frozenset[str]
    behaviour: str


def rows_by_protocol(runs: Iterable[LoadedResult]) -> list[list[Row]]:
    """The rows of each protocol. Runs share a row only if they differ in seed or machine alone."""
    protocols = grouped(oldest_first(runs), lambda run: run.result.protocol.id)
    return [list(_rows(group)) for group in protocols]


def _rows(runs: Sequence[LoadedResult]) -> Iterator[Row]:
    methods = [run.result.method for run in runs]
    promised = {(m.name, m.version) for m in methods if m.self_contained and not m.behaviour}

    def identity(run: LoadedResult) -> Identity:
        method, machine = run.result.method, run.machine
        # Format 1 could make no promise, so a later result's speaks for it.
        inherits = run.result.format == 1 and (method.name, method.version) in promised
        source = "" if method.self_contained or inherits else method.source_digest
        return Identity(
            machine.hardware.device,
            "accelerated" if machine.accelerated else "not accelerated",
            f"version {method.version}",
            frozenset(f"{name}={value!r}" for name, value in method.options.items()),
            method.behaviour or source,
        )

    def code(run: LoadedResult) -> Identity:
        return identity(run)._replace(behaviour=run.result.method.source_digest)

    finished = {(r.result.method.label, code(r)): identity(r) for r in runs if _is_ok(r)}

    def row_of(run: LoadedResult, namesakes: Sequence[LoadedResult]) -> Identity:
        if _is_ok(run) or run.result.method.behaviour:
            return identity(run)
        # A run may fail before its behaviour is known. It joins the newest row of its code.
        own, like = identity(run), run if run.result.method.options else _likeliest(run, namesakes)
        key = finished.get((run.result.method.label, code(like)), identity(like))
        return key._replace(device=own.device, acceleration=own.acceleration)

    for namesakes in grouped(runs, lambda run: run.result.method.label):
        rows: dict[Identity, list[LoadedResult]] = {}
        for run in namesakes:
            rows.setdefault(row_of(run, namesakes), []).append(run)
        yield from _named(namesakes[0].result.method.label, rows)


def _is_ok(run: LoadedResult) -> bool:
    return run.result.status == "ok"


def _likeliest(failure: LoadedResult, namesakes: Sequence[LoadedResult]) -> LoadedResult:
    """The run that speaks for one whose options are unknown, as when its file failed to import."""

    def likeness(run: LoadedResult) -> tuple[bool, ...]:
        method, ok = run.result.method, _is_ok(run)
        same_code = ok and method.source_digest == failure.result.method.source_digest
        same_version = method.version == failure.result.method.version
        return same_version, ok, bool(method.options), run.machine == failure.machine, same_code

    return max(reversed(namesakes), key=likeness)


def _named(label: str, rows: dict[Identity, list[LoadedResult]]) -> Iterator[Row]:
    """Rows that share a label are told apart by what differs between them."""
    if len(rows) == 1:
        yield Row(label, next(iter(rows.values())))
        return
    by_age = sorted(rows, key=lambda key: rows[key][-1].result.created)
    shared = frozenset.intersection(*(key.options for key in rows))
    traits = {}
    for key in rows:
        alike = [other for other in by_age if other[:-1] == key[:-1]]
        traits[key] = key._asdict() | {
            "options": ", ".join(sorted(key.options - shared)),
            "behaviour": f"variant {alike.index(key) + 1}" if len(alike) > 1 else "",
        }
    differing = [field for field in CAUSES if len({t[field] for t in traits.values()}) > 1]
    causes = ", and ".join(CAUSES[field] for field in differing)
    remark = f"{label} has {len(rows)} rows, since its runs {causes}. {JOINING}"
    for key, runs in rows.items():
        shown = ", ".join(filter(None, (traits[key][field] for field in differing)))
        yield Row(f"{label} ({shown})" if shown else label, runs, remarks=(remark,))
