"""Frames that stay in their files."""

import numpy as np
import psutil
import pytest

import scatterbench as sb
from scatterbench.data import mapping
from scatterbench.data.pairs import write_pairs
from support import needs_linux


def resident():
    return psutil.Process().memory_info().rss


@needs_linux
def test_a_large_file_is_read_and_subset_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "LARGEST_RESIDENT_BYTES", 0)
    np.save("frames.npy", np.arange(64, dtype=np.float32).repeat(512**2).reshape(64, 512, 512))
    frames, before = mapping.open_frames(tmp_path / "frames.npy"), resident()
    assert [frame.mean() for frame in frames] == [*range(64)]
    assert resident() - before < frames.nbytes / 4
    part = sb.Pairs(frames, frames).take(np.arange(63, 0, -1))
    write_pairs(tmp_path / "part", part)
    assert resident() - before < frames.nbytes / 4
    assert np.load("part/target.npy")[:, 9, 9].tolist() == [*range(63, 0, -1)]


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("shape", [(5, 6, 7), (5, 6, 7, 3)])
def test_frames_are_saved_byte_for_byte_as_numpy_saves_them(tmp_path, kind, shape):
    frames = np.asfortranarray(np.random.default_rng(0).integers(256, size=shape).astype(kind))
    mapping.save_frames(tmp_path / "ours.npy", frames, [4, 1])
    np.save("numpy.npy", np.ascontiguousarray(frames[[4, 1]]))
    assert (tmp_path / "ours.npy").read_bytes() == (tmp_path / "numpy.npy").read_bytes()
