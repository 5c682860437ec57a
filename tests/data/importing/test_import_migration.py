"""Imports live in the user's data folder, and those in the system's cache folder move there."""

import errno
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import platformdirs
import pytest

import scatterbench as sb
from data.lab_files import noise
from scatterbench.data.imported import imported_folders
from support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets the XDG folders")


def files(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.fixture
def places(tmp_path, monkeypatch):
    """The old and the new root. The old one holds `lab`, as 0.2.0 stored it."""
    monkeypatch.delenv("SCATTERBENCH_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "system-cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    with zipfile.ZipFile(ROOT / "tests/formats/format-1.zip") as archive:
        archive.extractall()
    old = platformdirs.user_cache_path("scatterbench") / "imported"
    shutil.copytree("cache/imported/lab", old / "lab")
    return old, tmp_path / "data/scatterbench/imported"


def assert_lab_is(folder):
    assert imported_folders()[folder.name] == folder
    assert files(folder) == files(Path("cache/imported/lab"))
    with np.load("lab.npz") as source:
        np.testing.assert_array_equal(sb.load_dataset(folder.name).speckle, source["x_test"])


def import_other(name, **options):
    np.savez("other.npz", x=noise(5), y=noise(5, seed=1))
    sb.import_dataset(name, "other.npz:x", "other.npz:y", **options)


def separate(monkeypatch, old, read_only=False):
    """Nothing can be renamed out of `old`, or, if it is read-only, within it."""
    rename = Path.rename

    def within_one_file_system(source, place):
        if source.is_relative_to(old) and (read_only or not place.is_relative_to(old)):
            raise OSError(errno.EROFS if read_only else errno.EXDEV, "cannot rename")
        return rename(source, place)

    monkeypatch.setattr(Path, "rename", within_one_file_system)


@pytest.mark.parametrize("apart", [False, True])
def test_old_and_new_imports_survive_a_cleaner(places, monkeypatch, apart):
    old, new = places
    if apart:
        separate(monkeypatch, old)
    import_other("other")
    assert not list(old.iterdir())
    shutil.rmtree(old.parent)
    assert list(imported_folders()) == ["lab", "other"]
    assert_lab_is(new / "lab")


def test_a_chosen_cache_keeps_its_imports(places, monkeypatch):
    old, new = places
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(old.parent))
    assert_lab_is(old / "lab")
    assert not new.exists()


@pytest.mark.parametrize("step", range(14))
def test_a_move_can_be_interrupted_at_any_step(places, monkeypatch, step):
    old, new = places
    separate(monkeypatch, old)
    steps = iter(range(100))

    def interruptible(action):
        def act(*arguments):
            done = action(*arguments)
            if next(steps) == step:
                raise KeyboardInterrupt
            return done

        return act

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", interruptible(shutil.copyfile))
        patch.setattr(Path, "rename", interruptible(Path.rename))
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)  # A kill tidies nothing.
        with pytest.raises(KeyboardInterrupt):
            imported_folders()
            raise KeyboardInterrupt
    assert list(imported_folders()) == ["lab"]
    assert_lab_is(new / "lab")
    assert not list(old.iterdir())


def test_two_processes_move_each_dataset_once(places):
    old, new = places
    for number in range(20):
        shutil.copytree(old / "lab", old / f"lab{number}")
    code = "from scatterbench.data.imported import *; print(*imported_folders().values())"
    both = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in "ab"]
    expected = {str(new / f"lab{number}") for number in ("", *range(20))}
    assert [set(process.communicate()[0].decode().split()) for process in both] == [expected] * 2
    assert_lab_is(new / "lab7")


def test_a_name_in_both_places_keeps_both(places, capsys):
    old, new = places
    (old / "lab").rename("arriving")
    import_other("lab")
    mine = files(new / "lab")
    Path("arriving").rename(old / "lab")
    assert_lab_is(new / "lab-2")
    assert files(new / "lab") == mine
    assert "lab-2" in capsys.readouterr().err


def test_a_read_only_original_does_not_come_back(places, monkeypatch):
    old, new = places
    separate(monkeypatch, old, read_only=True)
    assert_lab_is(new / "lab")
    import_other("lab", replace=True)
    assert list(imported_folders()) == ["lab"]
    sb.remove_dataset("lab")
    assert not imported_folders()
    assert files(old / "lab") == files(Path("cache/imported/lab"))


def test_without_a_data_folder_an_import_is_read_where_it_is(places):
    Path("data").touch()
    assert_lab_is(places[0] / "lab")


def test_a_copy_from_another_machine_moves_once_it_is_whole(places):
    old, new = places
    (old / "lab/val/target.npy").rename("last.npy")
    assert imported_folders() == {"lab": old / "lab"}
    Path("last.npy").rename(old / "lab/val/target.npy")
    assert_lab_is(new / "lab")


def test_links_lose_nothing(places):
    old, new = places
    (old / "lab").rename("elsewhere")
    (old / "lab").symlink_to("../../../elsewhere")
    assert_lab_is(new / "lab")
    assert (new / "lab").resolve() == Path("elsewhere").resolve()
    shutil.copytree("elsewhere", old / "second")
    (new / "second").symlink_to(old / "second")
    assert_lab_is(new / "second")
