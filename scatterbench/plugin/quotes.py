"""Figures quoted from a publication, which boards show beside ours and never rank."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scatterbench.errors import InputError, unknown
from scatterbench.plugin.specs import Origin, Spec

STATISTICS = ("mean", "std", "median", "min", "max", "ci95", "cv")
COSTS = ("train_hours", "train_memory_mb", "latency_ms", "fps", "million_parameters")


@dataclass(frozen=True, kw_only=True)
class QuoteSpec(Spec):
    """A published table, which boards show beside the measured figures and never rank.

    Its title is its `summary`. docs/leaderboards.md has an example.

    Attributes:
        suites: The suites on whose boards it appears.
        set: The set whose figures are shown beside it.
        origin: Whether the publication's data are "simulated" or "measured".
        columns: Each is `<metric>.<statistic>` (mean, std, median, min, max, ci95 or cv),
            `<metric>.gain`, `<metric>.shift` (the change across the suite's `shift`), or one of
            train_hours, train_memory_mb, latency_ms, fps and million_parameters.
        rows: For each method's label, its figures as they were printed, with "" for a gap.
        conditions: A few words on the publication's data and hardware.
        same_frames: If the publication scored this very set, its number of frames. The table then
            appears wherever the set is whole, below all our methods, whatever their names.
        gain_over: The method over which a `.gain` is taken.
        errata: Footnotes to figures, by method and column.
    """

    suites: tuple[str, ...]
    set: str
    origin: Origin
    columns: tuple[str, ...]
    rows: Mapping[str, tuple[str, ...]]
    conditions: str = ""
    gain_over: str = ""
    errata: Mapping[tuple[str, str], str] = field(default_factory=dict)
    same_frames: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for column in self.columns:
            metric, _, figure = column.rpartition(".")
            valid = (*STATISTICS, "gain", "shift") if metric else COSTS
            if figure not in valid:
                raise unknown(f"figure in the quote {self.name}:", figure, valid)
        for method, figures in self.rows.items():
            if len(figures) != len(self.columns) or not all(map(_is_figure, figures)):
                raise InputError(f"Quote {self.name}: {method} needs a number for each column.")
        for method, column in self.errata:
            if method not in self.rows or column not in self.columns:
                raise InputError(f"Quote {self.name}: an erratum names a figure that it lacks.")


def _is_figure(text: str) -> bool:
    return not text or text.lstrip("+-").replace(".", "", 1).isdecimal()
