"""What plugins declare. A spec is light: its code is a `"module:name"` target, loaded on use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from scatterbench.errors import InputError, unknown
from scatterbench.plugin.options import Option

Origin = Literal["simulated", "measured"]
Role = Literal["method", "control", "reference"]
USES = ("augmentation", "history", "clips", "medium", "outside training")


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
    """What every spec has."""

    name: str
    summary: str = ""
    version: str = "1"
    citation: str = ""

    def __post_init__(self) -> None:
        check_name(self.name)


@dataclass(frozen=True, kw_only=True)
class CodeSpec(Spec):
    """A spec with code behind it.

    `self_contained` promises that the code reads nothing but its arguments, its own package and
    files that its options name, and that `version` rises whenever its results move. Cached work
    is then trusted. Without the promise, the code is run again to check that work.
    """

    self_contained: bool = False


@dataclass(frozen=True, kw_only=True)
class MethodSpec(CodeSpec):
    """A method. `target` is a `Method` subclass, or an `nn.Module` to train on the pairs.

    `uses` is shown on boards: "augmentation", "history", "clips" (which also gets the method the
    suite's training clips) or "medium" (knowledge of the medium). Controls join every run; the
    "reference" is the control that returns its input, against which the t-test is taken.
    """

    target: str
    options: Mapping[str, Option] = field(default_factory=dict)
    uses: tuple[str, ...] = ()
    role: Role = "method"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.uses, str):
            raise InputError(f"`uses` of {self.name} must be a tuple, as in ({self.uses!r},).")
        for use in (use for use in self.uses if use not in USES):
            raise unknown(f"entry in `uses` of {self.name}:", str(use), USES)


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(CodeSpec):
    """A dataset. `target(split, seed, **options)` returns one split's `Pairs`.

    An imported dataset has no target: its splits are read from `folder`.
    """

    splits: tuple[str, ...]
    origin: Origin
    target: str = ""
    options: Mapping[str, Option] = field(default_factory=dict)
    folder: str = ""


@dataclass(frozen=True)
class ScoredSet:
    """A split that a suite scores. Each value of the label `breakdown` is also a set of its own."""

    name: str
    dataset: str
    split: str = "test"
    breakdown: str | None = None


@dataclass(frozen=True, kw_only=True)
class SuiteSpec(Spec):
    """What to train on (the `train` and `val` splits of `dataset`) and what to score.

    `metrics` are scored beside those that apply everywhere. `shift` names two sets, and reports
    the drop in PSNR from the first to the second. `clips` is a dataset of short sequences for
    the methods that declare them.
    """

    dataset: str
    sets: tuple[ScoredSet, ...]
    metrics: tuple[str, ...] = ()
    rank_by: str = "psnr"
    shift: tuple[str, str] | None = None
    clips: str | None = None


@dataclass(frozen=True, kw_only=True)
class MetricSpec(CodeSpec):
    """`target(reconstruction, target)` returns a float from two float64 arrays in [0, 1].

    They are H×W, or T×H×W for a metric that is `per="sequence"`. Such a metric measures
    stability: it is shown beside quality and never ranked.
    """

    target: str
    per: Literal["image", "sequence"] = "image"
    higher_is_better: bool = True
    unit: str = ""
    decimals: int = 4
    everywhere: bool = True
