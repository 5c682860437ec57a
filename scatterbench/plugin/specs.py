"""What plugins declare. A spec is light: its code is a `"module:name"` target, loaded on use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from scatterbench.errors import InputError, unknown
from scatterbench.plugin.options import Option, Value

# From the least real to the most.
Origin = Literal["simulated", "measured medium, computed frames", "measured"]
Role = Literal["method", "control", "reference"]
USES = ("augmentation", "history", "clips", "medium", "outside training")
# What the harness adds to the `uses` of a grey method's row on a suite in colour.
EACH_CHANNEL = "one channel at a time"


def origin_in_words(origin: str) -> str:
    return origin if "," in origin else f"{origin} data"


def check_name(name: str) -> str:
    """Names end up in selectors and file names, so they are kept plain."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name == "all":
        raise InputError(
            f"{name!r} cannot be a name: use up to 64 letters, digits, '-', '_' or '.', "
            "start with a letter or digit, and avoid 'all'."
        )
    return name


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What every spec has.

    Attributes:
        name: What users call it: up to 64 letters, digits, "-", "_" or ".".
        summary: One line that describes it.
        version: Raise it when new results stop being comparable with earlier ones.
        citation: The publication that it comes from.
    """

    name: str
    summary: str = ""
    version: str = "1"
    citation: str = ""

    def __post_init__(self) -> None:
        check_name(self.name)


@dataclass(frozen=True, kw_only=True)
class CodeSpec(Spec):
    """A spec with code behind it.

    Attributes:
        self_contained: A promise that the code reads only its arguments, its own package and files
            that its options name, and that `version` rises whenever its results move. Cached work
            is then trusted. Otherwise the code is run again to check it (docs/cache.md).
    """

    self_contained: bool = False


@dataclass(frozen=True, kw_only=True)
class MethodSpec(CodeSpec):
    """Declares a method. Return it from the hook `scatterbench_methods`.

    Attributes:
        target: Where the code is, as "module:name": a subclass of `Method`, `RandomMethod` or
            `StreamMethod`, or a plain `nn.Module` class, which is trained as by `Supervised`.
        options: The constructor's keyword arguments, by name.
        uses: What it has beyond single training pairs, for boards to show: "augmentation",
            "history" (earlier frames), "clips" (training sequences, which it is then given) or
            "medium" (the calibration, which it is then given as `geometry.medium`).
        role: "method", or "control" to join every run. The "reference" is the control that returns
            its input, against which the boards' † is tested.
        ours: True for a method that scatterbench's own authors designed. The site says so.

    Example:
        ```python
        spec = sb.MethodSpec(
            name="my-net",
            target="my_lab.network:Network",
            options={"width": sb.Option(64, quick=16), **sb.training_options()},
        )
        ```
    """

    target: str
    options: Mapping[str, Option] = field(default_factory=dict)
    uses: tuple[str, ...] = ()
    role: Role = "method"
    ours: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.uses, str):
            raise InputError(f"`uses` of {self.name} must be a tuple, as in ({self.uses!r},).")
        for use in (use for use in self.uses if use not in USES):
            raise unknown(f"entry in `uses` of {self.name}:", str(use), USES)


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(CodeSpec):
    """Declares a dataset. Return it from the hook `scatterbench_datasets`.

    Attributes:
        splits: The names of its splits. To be trained on, it needs "train" and "val".
        origin: "simulated", "measured medium, computed frames" or "measured". Boards show it.
        target: Where the code is, as "module:name". It is called as `function(split, seed=...,
            **options)` and returns that split's `Pairs`, with targets in [0, 1].
        options: The function's other keyword arguments. The preset chooses their values, unless a
            selector does, as in `--suite 'my-suite[noise=0.1|0.2]'`.
        added_options: The names of options that came after results were published. A result
            records one only if it is changed, so old and new results still share a board.
        chosen: Set for you, to the values that a selector gave.
        folder: Set only for an imported dataset, which is read from there and has no `target`.
        known_as: For an import from a bundle or by recipe: the name that its results record.
    """

    splits: tuple[str, ...]
    origin: Origin
    target: str = ""
    options: Mapping[str, Option] = field(default_factory=dict)
    added_options: tuple[str, ...] = ()
    chosen: Mapping[str, Value] = field(default_factory=dict)
    folder: str = ""
    known_as: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, option in self.options.items():
            for split in (split for split in option.splits if split not in self.splits):
                raise unknown(f"split in option {name} of {self.name}:", split, self.splits)


@dataclass(frozen=True)
class ScoredSet:
    """One set of a suite: a split on which every method is scored.

    Attributes:
        name: What tables and `Result.sets` call it.
        dataset: The dataset's name.
        split: Which of its splits.
        breakdown: A label, such as "category", each of whose values is also scored separately.
            Frames whose value is "" are in no part.
        summary: One line that the site shows beside its name. It is no part of the protocol.
    """

    name: str
    dataset: str
    split: str = "test"
    breakdown: str | None = None
    summary: str = ""


@dataclass(frozen=True, kw_only=True)
class SuiteSpec(Spec):
    """Declares what to train on and what to score. Return it from the hook `scatterbench_suites`.

    Attributes:
        dataset: The dataset whose `train` and `val` splits methods are given.
        sets: What they are scored on. These may come from other datasets.
        metrics: Metrics to score besides those that apply everywhere.
        rank_by: The metric that ranks the rows.
        shift: The names of two sets. The drop in PSNR from the first to the second is reported.
        clips: A dataset of short sequences, for the methods whose `uses` has "clips".
        known_as: For an import from a bundle or by recipe: the name that its results record.

    Example:
        ```python
        shapes = sb.ScoredSet("shapes", "mist-shapes", breakdown="category")
        suite = sb.SuiteSpec(name="outlines", dataset="mist-digits", sets=(shapes,), rank_by="pcc")
        ```
    """

    dataset: str
    sets: tuple[ScoredSet, ...]
    metrics: tuple[str, ...] = ()
    rank_by: str = "psnr"
    shift: tuple[str, str] | None = None
    clips: str | None = None
    known_as: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class MetricSpec(CodeSpec):
    """Declares a metric. Return it from the hook `scatterbench_metrics`.

    Attributes:
        target: Where the code is, as "module:name". It is called as `function(reconstruction,
            target)`, with two float64 arrays in [0, 1], and returns a float.
        per: "image" for arrays of H×W, or "sequence" for T×H×W. A metric of sequences measures
            stability: it is shown beside quality, and never ranked.
        higher_is_better: False for an error.
        unit: Such as "dB".
        decimals: How many tables show.
        seed_spread: The usual standard deviation of a trained method's mean from seed to seed, for
            ranks. By default 0.2 for dB, and otherwise a tenth of the spread over images.
        everywhere: False to score it only on the suites that name it.
        colour: True if it takes RGB, as a last axis of 3. Otherwise it is called on each channel of
            RGB images, and the three scores are averaged.
    """

    target: str
    per: Literal["image", "sequence"] = "image"
    higher_is_better: bool = True
    unit: str = ""
    decimals: int = 4
    seed_spread: float | None = None
    everywhere: bool = True
    colour: bool = False
