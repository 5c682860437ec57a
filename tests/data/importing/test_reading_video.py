"""Films give the frames that were filmed: at their depth, on the full range and upright."""

import struct
from pathlib import Path

import av
import numpy as np
import pytest

from data.lab_files import assert_holds, noise, read, save
from scatterbench.data.importing.importer import import_dataset
from scatterbench.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")
X, Y = noise(8, (16, 32)), noise(8, seed=1)


def film(path, frames, codec="rawvideo", stored="gray", prepare=lambda stream: None, ticks=None):
    options = {} if path.endswith("avi") else {"movflags": "faststart"}
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 25, options={"qp": "0"} if "264" in codec else {})
        context = stream.codec_context
        context.pix_fmt, (context.height, context.width) = stored, X.shape[1:]
        prepare(stream)
        for values, tick in zip(frames, ticks or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(values, stored)
            frame.color_range, frame.pts = context.color_range, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def without_colour(luma):
    return [np.vstack([plane, np.full_like(plane[:8], 128)]) for plane in luma]


@pytest.mark.parametrize(
    ("file", "codec", "stored", "top"),
    [
        ("x.avi", "rawvideo", "gray", 255),
        ("x.avi", "ffv1", "gray", 255),
        ("x.avi", "ffv1", "gray12le", 4095),
        ("x.avi", "ffv1", "gray16le", 65535),
        ("x.mov", "png", "gray16be", 65535),
    ],
)
def test_grey_films_keep_their_counts(file, codec, stored, top):
    counts = noise(8, (16, 32), top=top, dtype=np.min_scalar_type(top))
    film(file, counts, codec, stored)
    np.testing.assert_array_equal(read(file), counts, strict=True)


def test_a_limited_range_is_widened_and_a_full_one_is_not():
    levels = noise(8, (16, 32), top=219)
    film("limited.mp4", without_colour(levels + 16), "libx264", "yuv420p")
    np.testing.assert_array_equal(read("limited.mp4"), np.rint(levels / 219 * 255))

    def full_range(stream):
        stream.codec_context.color_range = av.video.reformatter.ColorRange.JPEG

    film("full.mp4", without_colour(X), "libx264", "yuv420p", full_range)
    np.testing.assert_array_equal(read("full.mp4"), X)


@pytest.mark.parametrize(("file", "codec"), [("x.avi", "rawvideo"), ("x.mp4", "libx264")])
def test_dim_counts_in_a_film_that_states_no_range_are_not_clipped(file, codec):
    counts = np.random.default_rng(0).exponential(30, X.shape).clip(0, 255).astype(np.uint8)
    film(file, without_colour(counts), codec, "yuv420p")
    np.testing.assert_array_equal(read(file), counts)


def test_ten_bits_are_not_cut_to_eight():
    levels = noise(8, (16, 32), top=876, dtype=np.uint16)
    planes = [np.vstack([y + 64, np.full_like(y[:8], 512)]) for y in levels]
    film("x.avi", planes, "ffv1", "yuv420p10le")
    frames = read("x.avi")
    assert len(np.unique(frames)) == len(np.unique(levels))
    np.testing.assert_allclose(frames / 65535, levels / 876, atol=1 / 876)


@pytest.mark.parametrize("colour", [(1, 1, 1), (0, 1, 0)])
def test_a_palette_changes_no_level(colour):
    argb = np.c_[np.full(256, 255), np.outer(np.arange(256), colour)].astype(np.uint8)
    film("x.avi", [(frame, argb) for frame in X], stored="pal8")
    np.testing.assert_array_equal(read("x.avi"), X)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_films_are_upright(turns, mirrored):
    film("x.mov", X, "png", prepare=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored))
    shown = np.rot90(X, turns, axes=(1, 2))
    np.testing.assert_array_equal(read("x.mov"), shown[..., ::-1] if mirrored else shown)


@pytest.mark.parametrize("file", ["x.avi", "x.mov"])
def test_a_film_that_was_cut_anywhere_is_whole_or_refused(file):
    film(file, X, "png")
    content = Path(file).read_bytes()
    with av.open(file) as container:
        between_frames = [p.pos + p.size for p in container.demux() if p.size]
    for end in (0, 40, *between_frames[:-1], *(position - 99 for position in between_frames)):
        Path(file).write_bytes(content[:end])
        with pytest.raises(InputError, match="truncated"):
            read(file)


@pytest.mark.parametrize(
    ("tag", "offset", "numbers"), [(b"strh", 40, [2_000_000]), (b"strf", 12, [9000, 9000])]
)
def test_a_huge_film_is_refused_from_its_header(tag, offset, numbers):
    film("x.avi", X)
    content = bytearray(Path("x.avi").read_bytes())
    struct.pack_into(f"<{len(numbers)}I", content, content.index(tag) + offset, *numbers)
    Path("x.avi").write_bytes(content)
    with pytest.raises(InputError, match="past the limit"):
        read("x.avi")


def test_a_playlist_is_not_followed():
    film("other.avi", X)
    Path("x.avi").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(InputError, match="text file"):
        read("x.avi")


def test_a_film_pairs_with_numbered_targets_and_a_preview_does_not():
    save("y/{}.png", Y)
    film("y/preview.avi", X)
    import_dataset("lab", "y/preview.avi", "y")
    assert_holds(X / 255, Y / 255)


@pytest.mark.parametrize(
    ("file", "codec", "stored"),
    [("x.avi", "ffv1", "gray"), ("x.mov", "png", "gray"), ("x.mp4", "libx264", "yuv420p")],
)
def test_a_film_that_dropped_a_frame_is_not_paired_by_position(file, codec, stored):
    frames = X if stored == "gray" else without_colour(X)
    film(file, frames, codec, stored, ticks=[0, 1, 2, 4, 5, 6, 7, 8])
    np.save("y.npy", Y)
    for sources in ((file, "y.npy"), ("y.npy", file)):
        with pytest.raises(InputError, match="dropped frame after frame 3,"):
            import_dataset("lab", *sources)
    assert import_dataset("lab", side_by_side=file).splits["train"]["n"] == 6


def test_a_film_of_one_object_may_drop_frames():
    save("y/{}.png", Y[:3])
    for n in range(1, 4):
        film(f"{n}.avi", noise(4, (16, 32), seed=n), ticks=[0, 1, 2, 5])
    assert import_dataset("lab", "{id}.avi", "y", sequences=True).splits["train"]["n"] == 4
