"""What a site's owner says about it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from scatterbench.errors import InputError, describe, unknown

AboutSource = str | Path | Mapping[str, Any] | None


class About(BaseModel):
    """docs/site.md describes each field."""

    title: str = "Leaderboards for imaging through scattering media"
    description: str = ""
    install: str = "In a clone of scatterbench, with Python 3.11 or later, run `pip install .`"
    submit: str = (
        "Send your method's `.json` and `.gallery.npz` files, from `results/`, to whoever keeps "
        "this site."
    )
    cite: str = ""
    links: dict[str, str] = {}


def read_about(source: AboutSource) -> About:
    """From a TOML file, or from what one would hold."""
    where, fields = ("`about`", source) if isinstance(source, Mapping) else (source, {})
    if isinstance(source, str | Path):
        try:
            fields = tomllib.loads(Path(source).read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {source} as TOML in UTF-8: {describe(error)}.") from None
    for name in (name for name in fields if name not in About.model_fields):
        raise unknown(f"key in {where}:", name, About.model_fields)
    try:
        about = About.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    for name, address in about.links.items():
        if not _is_link(address):
            raise InputError(
                f"{where}: the link {name!r} must start with https:, http: or mailto:, or be a "
                "path beside the site. Keys such as `title` go above `[links]`."
            )
    return about


def _is_link(address: str) -> bool:
    try:
        allowed = urlsplit(address).scheme in ("https", "http", "mailto", "")
    except ValueError:
        return False
    return allowed and address.isprintable() and address.split() == [address]
