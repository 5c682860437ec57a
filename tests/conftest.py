import importlib.metadata
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from support import write

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _away_from_the_users_files(shared_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(shared_cache))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package importable and registers it as a plugin, here and in child processes."""
    site = tmp_path / "plugins"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    packages = []

    def install(package, **modules):
        packages.append(package)
        for name, text in modules.items():
            write(site / package / f"{name}.py", text)
        info = site / f"{package}-1.0.dist-info"
        write(info / "METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        write(info / "entry_points.txt", f"[scatterbench]\n{package} = {package}\n")
        importlib.invalidate_caches()
        importlib.metadata.MetadataPathFinder().invalidate_caches()
        return site / package

    yield install
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]


@pytest.fixture
def toy(install):
    """The suites `toy` and `toy-clips`, which take no time, and the methods in methods.py."""
    folder = Path(__file__).parent / "toy"
    install(
        "toy", __init__=(folder / "specs.py").read_text(), data=(folder / "data.py").read_text()
    )
    shutil.copy(folder / "methods.py", "methods.py")
