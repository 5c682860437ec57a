"""The arrays that ship with this package. Each file's page beside it gives its source."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray


@cache
def packaged(name: str) -> dict[str, NDArray[Any]]:
    with (files(__package__) / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
