"""The errors that users meet, each with the exit code that the command line gives it."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class ScatterbenchError(Exception):
    """The base of scatterbench's errors. Its message makes sense without a traceback.

    Attributes:
        exit_code: What the command line exits with: 1, unless a subclass says otherwise.
    """

    exit_code = 1


class InputError(ScatterbenchError):
    """An argument, option or file cannot be used. The command line exits with 2."""

    exit_code = 2


class IncomparableError(ScatterbenchError):
    """Results cannot be compared, or there are none to compare. The command line exits with 3."""

    exit_code = 3


class MethodError(ScatterbenchError):
    """A method broke its contract: it returned the wrong shape, say, or its loss became NaN."""


class NotApplicable(ScatterbenchError):
    """Raise it from a method's constructor or `fit`, with the reason, to skip a suite.

    The run has the status "skipped". It is no failure, and makes no row.

    Example:
        ```python
        class BackProjection(sb.Method):
            uses = ("medium",)

            def __init__(self, geometry):
                super().__init__(geometry)
                if not isinstance(geometry.medium, sb.Convolution):
                    raise sb.NotApplicable("It needs a point spread function.")
                self.medium = geometry.medium

            def forward(self, speckle):
                spread = self.medium.adjoint(self.medium.light_in(speckle))
                return (spread / self.medium.psfs.sum() ** 2).mean(1, keepdim=True)
        ```
    """


class Stopped(BaseException):
    """Work was saved and left unfinished. Not an `Exception`, so that no method swallows it."""

    exit_code = 75


class Outdated(BaseException):
    """The code did not repeat what these `checkpoints` recorded, so `fit` must start again.

    `observed` is what it did instead. Like `Stopped`, this passes through a method's own code.
    """

    def __init__(self, checkpoints: Iterable[Path], observed: object) -> None:
        self.checkpoints, self.observed = frozenset(checkpoints), observed


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """An error of one line that names the unknown thing and the nearest valid choice."""
    valid = sorted(choices)
    if not valid:
        return InputError(f"Unknown {kind} {name!r}: there are none.")
    nearest = get_close_matches(name.lower(), valid, n=1, cutoff=0)[0]
    return InputError(f"Unknown {kind} {name!r}. Did you mean {nearest!r}?")


def describe(error: BaseException) -> str:
    """One line about an error, for a table row or a result file."""
    message = " ".join(str(error).split())
    if isinstance(error, ScatterbenchError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
