"""Selectors: `name`, `name[option=value]`, and grids such as `name[a=1|2,b=x]`."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from scatterbench.errors import InputError, unknown
from scatterbench.files import disguised
from scatterbench.plugin.options import Option, Preset, Value, preset_values, spell

LARGEST_GRID = 1000


@dataclass(frozen=True)
class Selector:
    name: str
    grid: Mapping[str, list[str]]

    @classmethod
    def parse(cls, text: str) -> "Selector":
        # A path may hold brackets too, so only a final pair is the options.
        match = re.fullmatch(r"(.+?)(?:\[([^\[\]]*)\])?", text.strip())
        if match is None or "[" in match[1].rpartition(":")[2]:
            raise InputError(f"Cannot read the method {text!r}. Write NAME or 'NAME[steps=1|2]'.")
        grid: dict[str, list[str]] = {}
        for setting in filter(str.strip, (match[2] or "").split(",")):
            option, equals, values = (part.strip() for part in setting.partition("="))
            if not equals or option in grid:
                raise InputError(
                    f"Cannot read {setting!r} in {text!r}. Give each option once, as "
                    "option=value, with '|' between several values."
                )
            grid[option] = [value.strip() for value in values.split("|")]
        if math.prod(map(len, grid.values())) > LARGEST_GRID:
            raise InputError(f"The grid of {match[1]} has more than {LARGEST_GRID:,} points.")
        return cls(match[1].strip(), grid)

    def expand(self, options: Mapping[str, Option], preset: Preset) -> list[dict[str, Value]]:
        """Every option's value, at each point of the grid."""
        for stranger in self.grid.keys() - options.keys():
            raise unknown(f"option of {self.name}", stranger, options)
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
        f"{name}={disguised(spell(v))}" for name, v in sorted(values.items()) if v != defaults[name]
    ]
    return f"[{','.join(changes)}]" if changes else ""
