"""Paths, names and digests as they are on Windows."""

import os
import sys
import zipfile
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

import scatterbench as sb
from scatterbench import files
from scatterbench.data import identity
from scatterbench.data.calibration import CALIBRATION_FILE, to_arrays, write_calibration
from scatterbench.data.importing.matching import patterns
from scatterbench.data.pairs import SPECKLE_FILE, write_pairs
from scatterbench.plugin.neighbours import Import
from scatterbench.plugin.selector import Selector
from scatterbench.plugin.source import is_file_target
from support import write

WINDOWS = SimpleNamespace(platform="win32")


class OnWindows(PureWindowsPath):
    def is_dir(self):
        return self == OnWindows(r"C:\lab")

    exists = is_dir


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (r"C:\lab\a.mat:X", (r"C:\lab\a.mat", "X")),
        (r"C:\lab\a.MAT", (r"C:\lab\a.MAT", None)),
        (r"C:\lab", (r"C:\lab", None)),
        (r"C:\lab:X", (r"C:\lab", "X")),
        (r"C:\lab\{split}\*.png", (r"C:\lab\{split}\*.png", None)),
        (r"\\nas\lab\{id}.h5:run/{frame}", (r"\\nas\lab\{id}.h5", "run/{frame}")),
    ],
)
def test_a_drive_is_no_key(monkeypatch, text, parts):
    monkeypatch.setattr(patterns, "Path", OnWindows)
    assert patterns.split_key(text) == parts


def test_a_drive_is_no_module():
    selector = Selector.parse(r"C:\nets [old]\u.py:Net[start=D:\a.pt|D:\b.pt]")
    assert selector == Selector(r"C:\nets [old]\u.py:Net", {"start": [r"D:\a.pt", r"D:\b.pt"]})
    assert is_file_target(selector.name)


@pytest.mark.parametrize("folder", [r"C:\Users\Ann Lee", "C:/Users/Ann", r"\Ann", r"\\nas\Ann"])
def test_results_disguise_folders(monkeypatch, folder):
    monkeypatch.setattr(files, "Path", OnWindows)
    place, name = files.disguised(rf"{folder}\w.pt").split("/")
    assert (place[:7], len(place), name) == ("folder-", 13, "w.pt")


@pytest.mark.parametrize("folder", [r"C:\Users\Ann Lee", "d:/Lee, Ann/x", r"\\nas\Ann Lee\x"])
def test_errors_lose_their_folders(folder):
    path = rf"{folder}\w.pt"
    assert files.anonymous(f"No {path!r}, nor {path} here") == "No 'w.pt', nor w.pt here"


def test_text_that_is_no_path_stays():
    text = r"See https://example.org/a/b: the pattern '\\d+' failed, ratio 1:2"
    assert files.anonymous(text) == text


def test_file_names_are_allowed_everywhere():
    names = ["aux", "NUL.val", "com1", "lab.", "a:b[c=1|2]", "console"]
    allowed = ["_aux", "_NUL.val", "_com1", "lab._", "a_b_c=1_2", "console"]
    assert list(map(files.as_file_name, names)) == allowed


def test_advice_is_quoted_for_cmd(monkeypatch):
    monkeypatch.setattr(files, "sys", WINDOWS)
    words = ["run", "--method", "a[b=1|2]", r"C:\x.py:N", r"my nets\x.py:N"]
    assert files.command_line(words) == r'run --method "a[b=1|2]" C:\x.py:N "my nets\x.py:N"'


def test_click_leaves_patterns_alone(monkeypatch):
    from scatterbench.cli.main import main

    write("list", "")
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["scatterbench", "lis*"])
    assert main(standalone_mode=False) == 2


def test_an_import_finds_no_file_of_another_case(monkeypatch):
    write("models/unet.py", "")
    package = write("models/__init__.py", "")
    is_file = Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda path: is_file(Path(str(path).lower())))
    assert Import(0, ("models",), ("UNet",)).files(Path()) == [package]


def test_a_calibration_has_the_bytes_that_numpy_writes_on_unix(monkeypatch):
    calibration = sb.Calibration(psfs=np.ones((1, 4, 4), np.float32))
    monkeypatch.setattr(zipfile, "sys", SimpleNamespace(platform="linux"))
    np.savez("unix.npz", **to_arrays(calibration))
    monkeypatch.setattr(zipfile, "sys", WINDOWS)
    write_calibration(Path(), calibration)
    assert Path(CALIBRATION_FILE).read_bytes() == Path("unix.npz").read_bytes()


def test_the_next_process_sees_a_change_that_left_the_times(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "sys", WINDOWS)
    monkeypatch.setattr(identity, "SMALL_BYTES", 0)
    write_pairs(tmp_path, sb.Pairs(*np.zeros((2, 3, 8, 8), np.float32)))
    stat, speckle = Path.stat, tmp_path / SPECKLE_FILE
    old = speckle.stat()
    monkeypatch.setattr(Path, "stat", lambda p, **how: old if p == speckle else stat(p, **how))
    before = identity.current_digests(tmp_path)
    np.save(speckle, np.ones((3, 8, 8), np.float32))
    monkeypatch.setattr(identity, "_read_by_this_process", {})
    assert identity.current_digests(tmp_path)[0] not in ("", before[0])
