"""The numbers that a board shows. Its tables, the CSV and the data frame are all made of these."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from scatterbench.plugin.quotes import STATISTICS, QuoteSpec
from scatterbench.plugin.specs import EACH_CHANNEL
from scatterbench.ranking.board import ALPHA, Board, Machine, Pairing, Rank, Row
from scatterbench.ranking.speed import latency_ms, speed_ranks, turns_of

LineKind = Literal["method", "control", "quoted", "failed"]

KINDS = (
    "quality",
    "pairs",
    "shift",
    "breakdown",
    "stability",
    "speed",
    "methods",
    "statistics",
    "quoted",
    "sweep",
)
# With a line for each two rows, that table is long.
USUAL_KINDS = tuple(kind for kind in KINDS if kind != "pairs")
UNEVEN_CALLS = "The mean, since some calls take far longer than the median."
BUSY = "Timed while the machine was busy, so it may be too slow and is not ranked."
OUTSIDE = "Made outside scatterbench, which only scored its images. It has no timing."
ONE_SEED = "One seed, so it is given the spread that seeds usually have."


class Figure(NamedTuple):
    """`text` is for what a number cannot say: a word, a range, or digits as they were printed."""

    value: float | None = None
    ci95: float | None = None
    text: str = ""
    remark: str = ""
    beats_reference: bool = False


class Entry(NamedTuple):
    """One row's figures. `remarks` are about the row, and `conditions` about how it was timed."""

    name: str
    kind: LineKind
    figures: Mapping[str, Figure]
    remarks: Sequence[str] = ()
    conditions: Sequence[str] = ()


class Group(NamedTuple):
    """The figures of one table. `subject` is its set, machine or quote."""

    kind: str
    subject: str
    entries: Sequence[Entry]


def figure_groups(board: Board, kinds: Collection[str]) -> list[Group]:
    """The board's own figures, in the order of `KINDS`."""
    groups = [group for name in board.protocol.sets for group in _score_groups(board, name)]
    groups += [_pair_group(board, name) for name in board.protocol.sets if "pairs" in kinds]
    groups += [_speed_group(board, machine) for machine in board.machines]
    costs = [row_entry(row, _training(row)) for row in board.in_order() if row.finished]
    groups.append(Group("methods", "", costs))
    return [g for kind in KINDS if kind in kinds for g in groups if g.kind == kind and g.entries]


def beats_note(board: Board) -> str:
    name = board.reference and board.reference.name
    return f"Better than {name} in a two-sample t-test, p < {ALPHA}."


def quotes_for(board: Board, quotes: Iterable[QuoteSpec]) -> Iterator[QuoteSpec]:
    """The quotes about this suite that scored its very frames, or name one of its methods."""
    labels = {row.method.label for row in board.rows if row.method.role == "method"}
    for quote in quotes:
        scored = board.protocol.sets.get(quote.set)
        if not scored or board.protocol.suite not in quote.suites or board.protocol.trained_on:
            continue
        if (quote.rows and scored.n == quote.same_frames) or (
            not quote.same_frames and labels & set(quote.rows)
        ):
            yield quote


def quoted_group(board: Board, quote: QuoteSpec) -> Group:
    """Each quoted row, after the same figures as they were measured here."""
    entries: list[Entry] = []
    for row in board.rows if quote.same_frames else ():
        if row.method.role == "method" and row.method.label not in quote.rows:
            entries += _beside_quote(board, quote, row)
    for label, texts in quote.rows.items():
        rows = [row for row in board.rows if row.method.label == label]
        for row in rows:
            entries += _beside_quote(board, quote, row)
        figures = {
            key: Figure(
                float(text) if text else None, None, text, quote.errata.get((label, key), "")
            )
            for key, text in zip(quote.columns, texts, strict=True)
        }
        entries.append(Entry(rows[0].name if len(rows) == 1 else label, "quoted", figures))
    return Group("quoted", quote.name, entries)


def row_entry(row: Row, figures: Mapping[str, Figure], conditions: Sequence[str] = ()) -> Entry:
    remarks = [
        f"{run.path.name if run.path else row.name} is inconsistent ({run.problems[0]}). "
        "Its figures are recomputed from its per-image scores, and its timing is left out."
        for run in row.runs
        if run.problems
    ]
    kind: LineKind = "method" if row.method.role == "method" else "control"
    remarks += row.remarks
    remarks += [OUTSIDE] * any(run.result.weights is None for run in row.finished)
    if EACH_CHANNEL in row.method.uses:
        remarks.append("Written for grey frames, and run on each colour channel.")
    return Entry(row.name, kind if row.finished else "failed", figures, remarks, conditions)


def _rank(rank: Rank | None) -> dict[str, Figure]:
    if not rank:
        return {}
    runs = groupby(enumerate(rank.ties), key=lambda pair: pair[1] - pair[0])
    spans = ([place for _, place in run] for _, run in runs)
    ties = ", ".join(f"{s[0]}–{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)
    figures = {"rank": Figure(rank.best, text=str(rank)), "place": Figure(rank.place)}
    return figures | {"ties": Figure(text=ties)}


def _pair_group(board: Board, name: str) -> Group:
    def entry(pair: Pairing) -> Entry:
        words = "ties with" if pair.verdict == "tie" else f"is {pair.verdict} than"
        figures = {"verdict": Figure(text=words), "second": Figure(text=pair.second)}
        figures |= {"difference": Figure(pair.difference, pair.ci95), "p": Figure(pair.p)}
        return Entry(pair.first, "method", figures)

    return Group("pairs", name, [entry(pair) for pair in board.pairs if pair.set == name])


def _score_groups(board: Board, name: str) -> Iterator[Group]:
    rank_by, shift, rows = board.protocol.rank_by, board.protocol.shift, board.in_order(name)
    metrics, parts = board.metrics_of(name), board.parts_of(name)
    held = {key for row in rows for key in row.stability.get(name, {})}
    variations = [f"{metric}_cv" for metric in metrics if f"{metric}_cv" in held]
    stability_keys = [*variations, *sorted(held.difference(variations))]
    # By kind and metric, since each metric's statistics are a table.
    tables: dict[tuple[str, str], list[Entry]] = {("statistics", m): [] for m in metrics}

    def add(kind: str, row: Row, figures: Mapping[str, Figure], metric: str = "") -> None:
        entry = row_entry(row, figures)
        if kind == "quality" and row.assumed_spread:
            entry = entry._replace(remarks=[*entry.remarks, ONE_SEED])
        tables.setdefault((kind, metric), []).append(entry)

    for row in rows:
        if not row.finished:
            add("quality", row, {rank_by: Figure(text="failed")})
            continue
        quality = _rank(row.ranks.get(name))
        summaries = row.summaries.get(name, {})
        for metric, summary in ((m, summaries[m]) for m in metrics if m in summaries):
            beats = _beats_reference(board, row, name, metric)
            quality[metric] = Figure(summary.mean, summary.ci95, beats_reference=beats)
            figures = {f"{metric}.{key}": Figure(getattr(summary, key)) for key in STATISTICS}
            figures[f"{metric}.mean"] = Figure(summary.mean, beats_reference=beats)
            add("statistics", row, figures, metric)
        add("quality", row, quality)
        if shift and name == shift[1] and row.drop:
            means = {f"{side}.psnr": Figure(row.mean(side, "psnr")) for side in shift}
            add("shift", row, means | {"drop": Figure(row.drop.psnr, row.drop.ci95)})
        if parts:
            add("breakdown", row, {f"{p}.{rank_by}": Figure(row.mean(p, rank_by)) for p in parts})
        if held:
            figures = {key: Figure(row.stability.get(name, {}).get(key)) for key in stability_keys}
            add("stability", row, {rank_by: Figure(row.mean(name, rank_by)), **figures})
    return (Group(kind, name, entries) for (kind, _), entries in tables.items())


def _beats_reference(board: Board, row: Row, name: str, metric: str) -> bool:
    mean = row.mean(name, metric)
    reference = board.reference.mean(name, metric) if board.reference else None
    if mean is None or reference is None or row.p_reference.get(name, {}).get(metric, 1) >= ALPHA:
        return False
    # No correlation recovers nothing, even if the reference's is negative.
    return (metric != "pcc" or mean > 0) and (mean > reference) == board.higher_is_better(metric)


def _speed_group(board: Board, machine: Machine) -> Group:
    rows = [row for row in board.rows if machine in row.timings]
    rows.sort(key=lambda row: (row.method.role != "method", latency_ms(row, machine), row.name))
    ranks = speed_ranks(rows, machine) if board.ranked else {}

    def figures(row: Row) -> dict[str, Figure]:
        timing, latency = row.timings[machine], row.timings[machine].latency_ms
        uneven = UNEVEN_CALLS if latency.sustained > latency.median else ""
        return {
            **_rank(ranks.get(row.name)),
            "in_turns_ms": Figure(latency_ms(row, machine) if turns_of(row, machine) else None),
            "latency_ms": Figure(
                latency.sustained, remark=f"{BUSY * timing.busy} {uneven}".strip()
            ),
            "latency_p90_ms": Figure(latency.p90),
            "latency_p99_ms": Figure(latency.p99),
            "throughput_fps": Figure(timing.throughput_fps),
            "throughput_batch": Figure(timing.throughput_batch),
            "memory_mb": Figure(timing.peak_memory_mb),
            "gflop": Figure(timing.flops / 1e9 or None),
            "network_calls": Figure(timing.network_calls or None),
        }

    return Group("speed", str(machine), [row_entry(row, figures(row)) for row in rows])


def _training(row: Row) -> dict[str, Figure]:
    training, timing = row.finished[0].result.training, row.finished[0].result.timing
    where = f"Trained on {training.hardware}." if training else ""
    return {
        "seeds": Figure(len(row.seeds)),
        "uses": Figure(text=", ".join(row.method.uses)),
        "verified": Figure(text=row.verified or ""),
        "train_steps": Figure(training.steps or None if training else None),
        "parameters": Figure(training.parameters if training else None),
        "inference_parameters": Figure(timing.inference_parameters if timing else None),
        "train_seconds": Figure(training.seconds if training else None, remark=where),
        "train_memory_mb": Figure(training.peak_memory_mb if training else None),
    }


def _beside_quote(board: Board, quote: QuoteSpec, row: Row) -> Iterator[Entry]:
    """One entry, or one for each machine if the quote holds costs."""
    scores = {key: Figure(_score(board, quote, row, key)) for key in quote.columns if "." in key}
    if scores.keys() >= set(quote.columns) or not row.timings:
        yield row_entry(row, scores)
        return
    for machine, timing in row.timings.items():
        latency = timing.latency_ms.sustained
        costs = {"latency_ms": latency, "fps": 1000 / latency}
        conditions = [f"Timed on {machine}."]
        runs = [run for run in row.runs if run.machine == machine and run.result.training]
        if training := min(runs or row.finished, key=lambda run: run.result.seed).result.training:
            costs["train_hours"] = training.seconds / 3600
            costs["train_memory_mb"] = training.peak_memory_mb
            costs["million_parameters"] = training.parameters / 1e6
            if any(key.startswith("train_") for key in quote.columns):
                conditions.append(f"Trained on {training.hardware}.")
        figures = {key: Figure(costs.get(key)) for key in quote.columns} | scores
        yield row_entry(row, figures, conditions + [BUSY] * timing.busy)


def _score(board: Board, quote: QuoteSpec, row: Row, column: str) -> float | None:
    metric, _, figure = column.rpartition(".")
    if figure in STATISTICS:
        return getattr(row.summary(quote.set, metric), figure, None)
    if figure == "shift":
        start = row.mean(board.protocol.shift[0], metric) if board.protocol.shift else None
    else:
        rows = (*board.rows, *board.left_out)
        bases = [r for r in rows if r.method.label == quote.gain_over and r is not row]
        start = bases[0].mean(quote.set, metric) if len(bases) == 1 else None
    mean = row.mean(quote.set, metric)
    return None if mean is None or start is None else mean - start
