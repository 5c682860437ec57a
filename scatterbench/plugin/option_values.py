"""A method's options as attributes, so that its class need not list them again."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from scatterbench.errors import InputError
from scatterbench.plugin.options import Option


class OptionValues:
    """The values that a method was built with, each an attribute named after its option.

    Args:
        declared: The method's options, as its `MethodSpec` has them.
        given: The constructor's keyword arguments, one for each declared option.

    Raises:
        InputError: If an option is missing, or is not declared.

    Example:
        ```python
        declared = {"width": sb.Option(64, "Channels of the first layer", quick=16)}
        assert sb.OptionValues(declared, {"width": 16}).width == 16
        ```
    """

    def __init__(self, declared: Mapping[str, Option], given: Mapping[str, Any]) -> None:
        if odd := declared.keys() ^ given.keys():
            raise InputError(f"These options are missing or unknown: {', '.join(sorted(odd))}.")
        vars(self).update(given)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
