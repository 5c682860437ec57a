"""What the three methods pass on to `sb.Supervised`."""

from collections.abc import Mapping
from typing import Any

import scatterbench as sb


def training_values(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in sb.training_options()}
