import pytest
from hypothesis import settings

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
