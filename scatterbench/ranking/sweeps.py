"""Boards that differ in one option of their data, as one sweep. No statistics are computed here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

from scatterbench.plugin.options import Value
from scatterbench.plugin.variants import spell_data, with_options
from scatterbench.protocol.result import Protocol
from scatterbench.ranking.board import Board, Row, context_of, in_metrics, latest_metrics

# Where the option is changed: in training and testing alike, or in only one. A "label" is no
# option: it slices one set's images.
Varies = Literal["both", "testing", "training", "label"]
HOW: dict[Varies, str] = {
    "both": "Trained and tested at each value.",
    "testing": "Trained on the same data throughout, and tested at each value.",
    "training": "Trained at each value, and tested on the same images.",
    "label": "Each column holds the images with that value, whose number is in brackets.",
}


class Curve(NamedTuple):
    """One method along a sweep. Each list follows the sweep's `values`, with None for a gap.

    `ci95` holds the half-widths of the 95% intervals, and `rows` the method's row at each point.
    """

    name: str
    role: str
    means: list[float | None]
    ci95: list[float | None]
    rows: list[Row | None]


@dataclass(frozen=True)
class Sweep:
    """A board for each of the `values` of one `option`, which rise if they are numbers.

    `name` is how a command would ask for it, as in `fidelity[depth=1|2] trained on fidelity`.
    """

    name: str
    option: str
    varies: Varies
    values: Sequence[Value]
    boards: Sequence[Board]

    @property
    def title(self) -> str:
        """A short name, which other sweeps may share."""
        return f"{self.name.partition('[')[0].partition(' ')[0]} by {self.option}"

    @property
    def context(self) -> str:
        distinction = next((board.distinction for board in self.boards if board.distinction), "")
        return context_of(self.name, self.boards[0].protocol, distinction)

    @property
    def how(self) -> str:
        """A sentence on what differs from point to point."""
        same_images = all(b.protocol.sets == self.boards[0].protocol.sets for b in self.boards)
        return HOW["training" if self.varies == "both" and same_images else self.varies]

    @property
    def sets(self) -> list[str]:
        return list(self.boards[0].protocol.sets)

    @cached_property
    def overall(self) -> Board:
        """The rows of every point, for what the points share: the metrics and their directions."""
        rows = [row for board in self.boards for row in board.rows]
        return Board(self.boards[0].protocol, latest_metrics(rows), rows, ranked=False)

    @property
    def boards_of_curves(self) -> list[Board]:
        """Its boards without the rows that took no part, which the suite's own board may have."""
        names = {row.name for _, rows in self._methods for row in rows if row}
        return [replace(b, rows=[r for r in b.rows if r.name in names]) for b in self.boards]

    def curves(self, set_name: str | None = None, metric: str | None = None) -> list[Curve]:
        """One for each method, best first; by default on the first set, in the ranking metric."""
        set_name, metric = set_name or self.sets[0], metric or self.overall.protocol.rank_by
        curves = []
        for name, rows in self._methods:
            summaries = [row.summary(set_name, metric) if row else None for row in rows]
            means = [summary.mean if summary else None for summary in summaries]
            ci95 = [summary.ci95 if summary else None for summary in summaries]
            curves.append(Curve(name, next(filter(None, rows)).method.role, means, ci95, rows))
        sign = -1 if self.overall.higher_is_better(metric) else 1

        def place(curve: Curve) -> tuple[int, float, str]:
            known = [mean for mean in curve.means if mean is not None]
            return -len(known), sign * sum(known), curve.name

        return sorted(curves, key=place)

    @cached_property
    def _methods(self) -> list[tuple[str, list[Row | None]]]:
        """Rows of one name join a curve only if they are of the same code and options."""
        lines: dict[tuple[object, ...], list[Row | None]] = {}
        for index, board in enumerate(self.boards):
            for row in board.rows:
                method = row.method
                code = "" if method.self_contained else method.source_digest
                key = (row.name, method.version, repr(sorted(method.options.items())), code)
                line = lines.setdefault(key, [None] * len(self.boards))
                line[index] = in_metrics(row, self.overall.metrics)
        # What ran only on the suite's ordinary board took no part in the sweep.
        swept = [not is_ordinary(b) or self.varies == "label" for b in self.boards]
        kept = {k: v for k, v in lines.items() if any(map(all, zip(v, swept, strict=True)))}
        counts, seen = Counter(key[0] for key in kept), Counter[object]()
        named = []
        for (name, *_), line in kept.items():
            seen[name] += 1
            named.append((f"{name} (code {seen[name]})" if counts[name] > 1 else str(name), line))
        return named


def is_ordinary(board: Board) -> bool:
    """Whether it is a suite's own board: no option is changed, and no other suite trained it."""
    return not (board.protocol.changes or board.protocol.trained_on)


def find_sweeps(boards: Sequence[Board]) -> list[Sweep]:
    """The longest sweeps that between them hold every board that is in any."""
    usable = [board for board in boards if board.protocol.sets]
    options = sorted({change.option for board in usable for change in board.protocol.changes})
    kinds: tuple[Varies, ...] = ("both", "testing", "training")
    found = [s for kind, name in product(kinds, options) for s in _sweeps(usable, name, kind)]
    sweeps, covered = [], set[str]()
    for sweep in sorted(found, key=lambda sweep: -len(sweep.values)):
        points = {board.protocol.id for board in sweep.boards if not is_ordinary(board)}
        if not points <= covered:
            sweeps.append(sweep)
            covered |= points
    return sorted(sweeps, key=lambda sweep: sweep.context)


def _sweeps(boards: Iterable[Board], option: str, varies: Varies) -> Iterator[Sweep]:
    families: dict[object, list[list[Board]]] = {}
    for board in boards:
        protocol = board.protocol
        if varies != "both" or not protocol.trained_on:
            shared = (protocol.version, protocol.suite_version, protocol.preset, protocol.data_seed)
            key = (_name(protocol, option, varies, "…"), shared, protocol.rank_by, *protocol.sets)
            groups = families.setdefault(key, [])
            fitting = (g for g in groups if all(_fit(board, other, option, varies) for other in g))
            if (group := next(fitting, None)) is None:
                groups.append(group := [])
            group.append(board)
    for group in (group for groups in families.values() for group in groups if len(group) > 1):
        default = next(c.default for b in group for c in b.protocol.changes if c.option == option)
        points = [(_value(board.protocol, option, varies, default), board) for board in group]
        points.sort(key=lambda point: (isinstance(point[0], str), point[0]))
        values = [value for value, _ in points]
        name = _name(group[0].protocol, option, varies, "|".join(map(spell_data, values)))
        yield Sweep(name, option, varies, values, [board for _, board in points])


def _side(protocol: Protocol, training: bool) -> tuple[str, dict[str, Value]]:
    """The suite that was trained on, or the one that was tested: its name and changed options."""
    of = "trained_on" if training and protocol.trained_on else "suite"
    changed = {change.option: change.value for change in protocol.changes if change.of == of}
    return getattr(protocol, of).partition("[")[0], changed


def _value(protocol: Protocol, option: str, varies: Varies, default: Value) -> Value:
    return _side(protocol, training=varies == "training")[1].get(option, default)


def _name(protocol: Protocol, option: str, varies: Varies, values: str) -> str:
    def spelled(training: bool) -> str:
        suite, changed = _side(protocol, training)
        texts = {name: spell_data(value) for name, value in changed.items()}
        swept = training == (varies == "training")
        return with_options(suite, texts | {option: values} if swept else texts)

    return spelled(False) if varies == "both" else f"{spelled(False)} trained on {spelled(True)}"


def _fit(first: Board, second: Board, option: str, varies: Varies) -> bool:
    """Whether two boards are different points, and nothing but their options sets them apart."""
    a, b = first.protocol, second.protocol
    splits = zip((*a.training, *a.sets.values()), (*b.training, *b.sets.values()), strict=True)
    return _value(a, option, varies, "") != _value(b, option, varies, "") and all(
        one.version == other.version and (one.parameters != other.parameters or one == other)
        for one, other in splits
    )
