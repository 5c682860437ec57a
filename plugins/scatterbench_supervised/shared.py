"""What the three methods take from the data and pass on to `sb.Supervised`."""

from collections.abc import Mapping
from typing import Any

import scatterbench as sb

# Of the speckle and of the targets.
CHANNELS = 1


def training_values(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in sb.training_options()}
