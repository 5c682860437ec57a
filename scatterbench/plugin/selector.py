"""Selectors: `name`, `name[option=value]`, and grids such as `name[a=1|2,b=x]`."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from scatterbench.errors import InputError, unknown
from scatterbench.files import disguised
from scatterbench.plugin.literals import split_outside_brackets
from scatterbench.plugin.options import AID_OPTIONS, Option, Preset, Value, preset_values, spell

LARGEST_GRID = 1000


@dataclass(frozen=True)
class Selector:
    name: str
    grid: Mapping[str, list[str]]

    @classmethod
    def parse(cls, text: str, kind: str = "method") -> "Selector":
        name, settings = _split_off_options(text.strip())
        if not name or "[" in name.rpartition(":")[2]:
            example = "steps=1|2" if kind == "method" else "train=500"
            raise InputError(f"Cannot read the {kind} {text!r}. Write NAME or 'NAME[{example}]'.")
        grid: dict[str, list[str]] = {}
        for setting in filter(None, split_outside_brackets(settings, ",")):
            option, equals, values = (part.strip() for part in setting.partition("="))
            if not equals or option in grid:
                raise InputError(
                    f"Cannot read {setting!r} in {text!r}. Give each option once, as "
                    "option=value, with '|' between several values and brackets around a list."
                )
            grid[option] = split_outside_brackets(values, "|")
        if math.prod(map(len, grid.values())) > LARGEST_GRID:
            raise InputError(f"The grid of {name} has more than {LARGEST_GRID:,} points.")
        return cls(name.strip(), grid)

    def expand(self, options: Mapping[str, Option], preset: Preset) -> list[dict[str, Value]]:
        """Every option's value, at each point of the grid."""
        for stranger in self.grid.keys() - options.keys():
            if stranger in AID_OPTIONS and not AID_OPTIONS.keys() & options.keys():
                raise InputError(
                    f"{stranger} is for training in steps, and {self.name} takes none."
                )
            raise unknown(f"option of {self.name}", stranger, options)
        missing = [n for n, option in options.items() if option.required and n not in self.grid]
        if missing:
            example = ",".join(f"{name}=..." for name in missing)
            raise InputError(
                f"{self.name} needs a value for {', '.join(missing)}: add [{example}] to its name."
            )
        axes = [[options[name].parse(name, v) for v in texts] for name, texts in self.grid.items()]
        return [
            preset_values(options, preset) | dict(zip(self.grid, point, strict=True))
            for point in itertools.product(*axes)
        ]


def spell_changes(
    values: Mapping[str, Value], options: Mapping[str, Option], preset: Preset
) -> str:
    """`[a=1,b=2]` for the values that differ from the preset's; empty if none does."""
    defaults = preset_values(options, preset)
    changes = [
        f"{name}={disguised(spell(v))}"
        for name, v in sorted(values.items())
        if v != defaults.get(name)
    ]
    return f"[{','.join(changes)}]" if changes else ""


def _split_off_options(text: str) -> tuple[str, str]:
    """A path may hold brackets too, so only a final pair is the options."""
    depth = 0
    for place in reversed(range(len(text) * text.endswith("]"))):
        depth += (text[place] == "]") - (text[place] == "[")
        if not depth:
            return text[:place], text[place + 1 : -1]
    return text, ""
