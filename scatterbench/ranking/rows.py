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

    for namesakes in grouped(runs, lambda run: run.result.method.label):
        finished = {code(run): identity(run) for run in namesakes if run.result.status == "ok"}
        rows: dict[Identity, list[LoadedResult]] = {}
        for run in namesakes:
            # A run may fail before its behaviour is known. It joins the newest row of its code.
            unknown = run.result.status == "failed" and not run.result.method.behaviour
            key = finished.get(code(run), identity(run)) if unknown else identity(run)
            rows.setdefault(key, []).append(run)
        yield from _named(namesakes[0].result.method.label, rows)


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
