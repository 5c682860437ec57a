"""`plugin new`: an installable package with a working method and its test."""

import re
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, PackageLoader

from scatterbench.errors import InputError
from scatterbench.files import write_text
from scatterbench.plugin.registry import Registry
from scatterbench.plugin.specs import check_name

FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "specs.py": "src/{package}/__init__.py",
    "network.py": "src/{package}/network.py",
    "test.py": "tests/test_method.py",
}


def new_plugin(name: str, directory: str | Path = ".") -> Path:
    """Write an installable package that holds a working method and its test.

    Args:
        name: The method's name: ASCII letters, digits, "-" or "_".
        directory: Where to make the package.

    Returns:
        The new folder, `directory/scatterbench-NAME`, ready for `pip install -e`.
    """
    if not re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", check_name(name)):
        raise InputError(f"{name!r} cannot name a package: use ASCII letters, digits, '-' or '_'.")
    project = Path(directory) / f"scatterbench-{name}"
    package = f"scatterbench_{name.replace('-', '_').lower()}"
    if project.exists():
        raise InputError(f"{project} exists already.")
    registry = Registry()
    registry.add_installed()
    if name in registry.methods or find_spec(package):
        raise InputError(f"An installed method or package has the name {name!r}. Choose another.")
    templates = Environment(loader=PackageLoader("scatterbench.plugin"), keep_trailing_newline=True)
    for template, place in FILES.items():
        text = templates.get_template(f"{template}.jinja").render(name=name, package=package)
        write_text(project / place.format(package=package), text)
    return project
