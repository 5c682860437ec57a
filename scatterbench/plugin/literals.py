"""Lists, tuples, dicts and None as options. Results hold them as text, which keeps their types."""

import ast
from typing import Any

WORDS = {"true": True, "false": False, "none": None}
OPENING, CLOSING = "([{", ")]}"


class Settings(dict[str, Any]):
    """A dict whose keys are attributes too, so that it can stand for a script's `args`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"{name} is not among the settings {self}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def read_literal(text: str) -> Any:
    """The Python value that `text` spells, in which words need no quotes. Nothing is run."""
    try:
        return _evaluate(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError):
        return text


def to_stored(value: Any) -> bool | int | float | str:
    """As a result holds it. `from_stored` is the inverse."""
    if isinstance(value, str):
        return value if read_literal(value) == value else repr(value)
    return value if isinstance(value, int | float) else repr(value)


def from_stored(value: bool | int | float | str) -> Any:
    spelled = isinstance(value, str) and (value == "None" or value.startswith((*OPENING, "'")))
    return read_literal(str(value)) if spelled else value


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in OPENING) - (character in CLOSING)
        if character == separator and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def _evaluate(node: Any) -> Any:
    if isinstance(node, ast.Name):
        return WORDS.get(node.id.lower(), node.id)
    if isinstance(node, ast.List | ast.Tuple):
        return (list if isinstance(node, ast.List) else tuple)(map(_evaluate, node.elts))
    if isinstance(node, ast.Dict):
        return Settings(zip(map(_evaluate, node.keys), map(_evaluate, node.values), strict=True))
    value = ast.literal_eval(node)
    if not isinstance(value, int | float | str | None):
        raise ValueError(value)
    return value
