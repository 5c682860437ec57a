"""Typed options, with a value for each preset."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from scatterbench.errors import InputError, unknown
from scatterbench.plugin.literals import OPENING, read_literal, to_stored

Preset = Literal["smoke", "quick", "paper"]
PRESETS: tuple[Preset, ...] = get_args(Preset)
Value = bool | int | float | str


@dataclass(frozen=True)
class Option:
    """One setting of a method or dataset, with a value for each preset.

    A user overrides it in a selector, as in `my-net[width=16]` or `fidelity[depth=4]`.

    Attributes:
        default: The value in the `paper` preset. Its type is the option's type.
        help: One line, shown by `scatterbench list --options`.
        quick: The value in the `quick` preset. None means `default`.
        smoke: The value in the `smoke` preset. None means the `quick` value.
        choices: The only values allowed, if there are any.
        minimum: The least number allowed.
        maximum: The greatest number allowed.
        pattern: A regular expression that the whole text of a value must match.
        retrains: False if it affects only reconstruction, so that all values share their weights.
        literal: Whether it takes any Python literal, whatever the type of `default`. This is set
            for you if `default` is a list, a tuple, a dict or None.
        required: Whether every selector must give a value.
        splits: For a dataset's option, the only splits that it changes; by default, all. The
            others are always made with the preset's value, so a sweep makes them once.

    Example:
        ```python
        width = sb.Option(64, "Channels in each layer", quick=16, minimum=1)
        assert [width.value(preset) for preset in ("paper", "quick", "smoke")] == [64, 16, 16]
        ```
    """

    default: Any
    help: str = ""
    quick: Any = None
    smoke: Any = None
    choices: tuple[Value, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    pattern: str | None = None
    retrains: bool = True
    literal: bool = False
    required: bool = False
    splits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.default, list | tuple | dict | None):
            fields = {"default": self.default, "quick": self.quick, "smoke": self.smoke}
            given = {n: v for n, v in fields.items() if v is not None or n == "default"}
            vars(self).update({n: to_stored(v) for n, v in given.items()}, literal=True)

    def value(self, preset: Preset) -> Value:
        """The value that a preset gives this option.

        Args:
            preset: "smoke", "quick" or "paper".
        """
        candidates = (self.smoke, self.quick, self.default)[PRESETS.index(preset) :]
        return next(value for value in candidates if value is not None)

    def parse(self, name: str, text: str) -> Value:
        """Read a value as a selector spells it. Raises `InputError` if it is not allowed.

        Args:
            name: The option's name, for the error's message.
            text: What follows the `=`.
        """
        value = self._convert(name, text)
        if self.choices and value not in self.choices:
            raise unknown(f"value of {name}", text, map(spell, self.choices))
        if self.minimum is not None and not isinstance(value, str) and value < self.minimum:
            raise InputError(f"Option {name} must be at least {self.minimum:g}, not {text}.")
        if self.maximum is not None and not isinstance(value, str) and value > self.maximum:
            raise InputError(f"Option {name} must be at most {self.maximum:g}, not {text}.")
        if self.pattern and not re.fullmatch(self.pattern, text):
            raise InputError(f"Option {name} must look like {self.default}, not {text!r}.")
        return value

    def _convert(self, name: str, text: str) -> Value:
        if self.literal:
            value = read_literal(text)
            unread = value == text and text.startswith(tuple(OPENING))
            if unread or not text or (isinstance(value, float) and not math.isfinite(value)):
                raise InputError(f"Option {name} takes a value such as 3 or [8,16], not {text!r}.")
            return to_stored(value)
        if isinstance(self.default, bool):
            if text.lower() not in ("true", "false"):
                raise unknown(f"value of {name}", text, ("true", "false"))
            return text.lower() == "true"
        if isinstance(self.default, str):
            return text
        wanted = "a whole number" if isinstance(self.default, int) else "a number"
        try:
            number = type(self.default)(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"Option {name} takes {wanted}, not {text!r}.")
        return number


# These have no value, and are not passed on, unless the selector gives one.
OPTIONAL, REQUIRED = Option("", literal=True), Option("", literal=True, required=True)

# What a selector may say about any plain network, where trying it cannot tell (docs/networks.md).
ADAPTATION_OPTIONS = dict.fromkeys(
    ("output_item", "output_channel", "size_multiple", "signed_range"), OPTIONAL
)

# What a selector may ask of the shared loop, unless its method has an option of the same name.
AID_OPTIONS = {
    "keep_best": Option(False, "End with the weights that did best on validation"),
    "patience": Option(0, "Stop once so many of 20 validations in a row are worse", minimum=0),
    "ema": Option(0.0, "Average the weights, with this decay a step", minimum=0, maximum=1),
    "cosine": Option(False, "Let the learning rate fall along half a cosine"),
    "warmup": Option(0.0, "Share of the steps in which the rate rises", minimum=0, maximum=1),
    "beta2": Option(0.0, "Adam's β₂, in place of the method's own", minimum=0, maximum=0.99999),
}


def spell(value: Value) -> str:
    """A value as it is written in a selector."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def preset_values(options: Mapping[str, Option], preset: Preset) -> dict[str, Value]:
    valued = {name: o for name, o in options.items() if not (o.literal and o.default == "")}
    return {name: option.value(preset) for name, option in valued.items()}


def training_options(
    quick_steps: int = 1500,
    learning_rate: float = 2e-3,
    quick_learning_rate: float | None = None,
    quick_batch_size: int = 16,
) -> dict[str, Option]:
    """The three standard options: `train_steps`, `batch_size` and `learning_rate`.

    The `paper` preset is always 17,600 steps of 16 pairs, and `smoke` is 12 steps of 4.

    Args:
        quick_steps: Optimiser steps in the `quick` preset.
        learning_rate: The peak learning rate.
        quick_learning_rate: Another peak for `quick` and `smoke`.
        quick_batch_size: Pairs in each step of `quick`.

    Returns:
        The options by name, for `MethodSpec.options`.
    """
    return {
        "train_steps": Option(17_600, "Optimiser steps", quick=quick_steps, smoke=12, minimum=1),
        "batch_size": Option(16, "Pairs a step", quick=quick_batch_size, smoke=4, minimum=1),
        "learning_rate": Option(
            learning_rate, "Peak learning rate", quick=quick_learning_rate, minimum=0
        ),
    }
