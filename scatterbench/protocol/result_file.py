"""Reads a result file, and names the files that lie beside it."""

import zlib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from scatterbench.errors import InputError
from scatterbench.protocol.limits import MAX_RESULT_BYTES, check_size
from scatterbench.protocol.packing import unpack
from scatterbench.protocol.result import Result

# The folder, beside a result, in which the results that it replaced are kept.
SUPERSEDED = "superseded"
GALLERY_SUFFIX = ".gallery.npz"


def load_result(path: str | Path) -> Result:
    """Read a result file of any format so far, packed or not.

    Args:
        path: A `.json` file that a run wrote.

    Returns:
        The result, with every field filled in.

    Raises:
        InputError: The file is unreadable, damaged, too large or of a newer format.

    Example:
        ```python
        [run] = sb.run("mean-image", "fidelity", preset="smoke")
        digits = sb.load_result(run.path).sets["digits"]
        print(digits.summary["psnr"].mean, digits.scores["psnr"][:5])
        ```
    """
    path = Path(path)
    try:
        check_size(path, path.stat().st_size, MAX_RESULT_BYTES, "a result")
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            content = file.read(-1 if path.is_file() else MAX_RESULT_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        return Result.model_validate(unpack(from_json(content)))
    except ValidationError as error:
        first = error.errors()[0]
        stated = next((e["input"] for e in error.errors() if e["loc"] == ("format",)), None)
        if isinstance(stated, int):
            raise InputError(f"{path} needs a newer scatterbench (format {stated}).") from None
        where = ".".join(map(str, first["loc"]))
        cause = f"{where}: {first['msg']}" if where else first["msg"]
    except (ValueError, zlib.error) as error:
        cause = str(error)
    except (LookupError, TypeError, AttributeError):
        cause = "its fields are not those of a result"
    raise InputError(f"{path} is damaged or is not a result file ({cause}).")
