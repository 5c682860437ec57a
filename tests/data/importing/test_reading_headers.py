"""A file is read as its header and content say: channels, display tables, orientation, structs."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from scipy.io import savemat

from data.lab_files import assert_holds, noise, read, save, save_mat73
from scatterbench import score
from scatterbench.data.importing.importer import import_dataset
from scatterbench.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")
X, Y = noise(6), noise(6, seed=1)
RGB = np.stack([X, Y, noise(6, seed=2)], axis=-1)
GREY = np.stack([Image.fromarray(frame).convert("L") for frame in RGB])


def assert_grey(source, frames=slice(None), **options):
    """As many frames as Pillow's grey ones, and the same but for its rounding."""
    scored = score(source, GREY[frames], **options).scores["psnr"]
    assert len(scored) == len(GREY[frames])
    assert min(scored) > 55


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TCYX", {"imagej": True}),
        ("ZCYX", {"imagej": True, "truncate": True}),
        ("TYXS", {"imagej": True}),
        ("TCYX", {"ome": True, "photometric": "minisblack"}),
        ("CTYX", {"ome": True, "photometric": "minisblack"}),
        ("CZYX", {"photometric": "minisblack"}),
        ("QQYX", {"photometric": "minisblack"}),
        ("TSYX", {"photometric": "rgb", "planarconfig": "separate"}),
        ("TSYX", {"photometric": "minisblack", "planarconfig": "separate"}),
    ],
)
def test_a_tiffs_channels_are_not_frames(axes, options):
    order = "TCYX" if axes == "QQYX" else axes.replace("Z", "T").replace("S", "C")
    metadata = {} if axes == "QQYX" else {"axes": axes}
    tifffile.imwrite("x.tif", np.einsum(f"TYXC->{order}", RGB), metadata=metadata, **options)
    assert_grey("x.tif")


def labelled_hdf5(path, frame):
    with h5py.File(path, "w") as file:
        file["x"] = frame.T
        for axis, label in zip(file["x"].dims, ("channel", "x", "y"), strict=True):
            axis.label = label


def planes(frame):
    return np.moveaxis(frame, -1, 0)


COMPOSITE = {"imagej": True, "metadata": {"axes": "CYX", "mode": "composite"}}
PLANAR = {"photometric": "rgb", "planarconfig": "separate"}


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("tif", lambda path, frame: tifffile.imwrite(path, planes(frame), **COMPOSITE)),
        ("tif", lambda path, frame: tifffile.imwrite(path, planes(frame), **PLANAR)),
        ("mat", lambda path, frame: savemat(path, {"x": frame})),
        ("npy", np.save),
        ("h5", labelled_hdf5),
    ],
)
def test_a_colour_file_is_one_pair(suffix, write):
    Path("x").mkdir()
    for number, frame in enumerate(RGB, 1):
        write(f"x/{number}.{suffix}", frame)
    assert_grey("x")
    save("y/{}.png", Y)
    assert any("colour" in note for note in import_dataset("lab", "x", "y").notes)


@pytest.mark.parametrize("order", ["NCHW", "HWCN"])
@pytest.mark.parametrize("count", [1, 3, 4, 6])
def test_a_few_colour_frames_in_an_array(order, count):
    np.save("x.npy", np.einsum(f"NHWC->{order}", RGB[:count]))
    np.save("y.npy", GREY[:count])
    scored = score("x.npy", "y.npy", target_axes="NHW").scores["psnr"]
    assert (len(scored), min(scored) > 55) == (count, True)


@pytest.mark.parametrize(
    ("file", "fields", "colours", "frames"),
    [
        ("x.npy", {"id": "1"}, "CHW", "NHW"),
        ("x.tif", {}, "CHW", "NHW"),
        ("x.mat", {}, "HWC", "HWN"),
    ],
)
def test_three_planes_with_nothing_to_say_what_they_are(file, fields, colours, frames):
    np.save("x.npy", planes(RGB[0]))
    tifffile.imwrite("x.tif", planes(RGB[0]), **PLANAR)
    savemat("x.mat", {"x": RGB[0]})
    with pytest.raises(InputError, match=f"axes {colours}.*axes {frames}"):
        read(file, **fields)
    assert_grey(file, slice(1), reconstruction_axes=colours)
    np.testing.assert_array_equal(read(file, axes=frames), planes(RGB[0]))


@pytest.mark.parametrize("count", [2, 4, 5])
@pytest.mark.parametrize(
    "options",
    [
        COMPOSITE,
        {
            "ome": True,
            "photometric": "minisblack",
            "metadata": {"axes": "CYX", "Channel": {"Name": list("abcde")}},
        },
        {"photometric": "minisblack", "planarconfig": "separate", "metadata": None},
    ],
)
def test_channels_that_are_not_colours_are_refused_whatever_the_flags(count, options):
    tifffile.imwrite("x.tif", X[:count], **options)
    with pytest.raises(InputError, match=f"{count} channels") as refusal:
        read("x.tif", axes="NHW")
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
def test_frames_that_tifffile_labelled_as_channels(flavour):
    tifffile.imwrite("x.tif", X, **{flavour: True})
    with pytest.raises(InputError, match=r"6 channels.*axes NHW"):
        read("x.tif")
    np.testing.assert_array_equal(read("x.tif", axes="NHW"), X)


@pytest.mark.parametrize("channel", range(3))
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_dim_laser_of_one_colour_keeps_its_levels(channel, dtype):
    counts = noise(6, top=45, dtype=dtype)
    counts[0] = 0  # A dark frame has no colour.
    Path("x").mkdir()
    for number, frame in enumerate(counts, 1):
        tifffile.imwrite(f"x/{number}.tif", frame[..., None] * np.eye(3, dtype=dtype)[channel])
    save("y/{}.png", Y)
    white = import_dataset("lab", "x", "y").speckle.range[1]
    luma = counts * (0.299, 0.587, 0.114)[channel]
    assert white / 2 <= luma.max() <= white
    assert_holds(luma / white, Y / 255)


def test_grey_and_colour_files_share_a_scale():
    save("x/{}.png", X)
    save("y/{}.png", [Y[0], *RGB[1:5], Y[5]])
    expected = np.r_[Y[:1], RGB[1:5] @ [0.299, 0.587, 0.114], Y[5:]] / 255
    import_dataset("lab", "x", "y")
    assert_holds(X / 255, expected)
    assert min(score("y", expected).scores["psnr"]) > 99


def test_channels_last_are_not_taken_for_columns():
    tifffile.imwrite("x.tif", RGB[0], photometric="minisblack")
    np.save("x.npy", np.einsum("NHWC->HWNC", RGB[:5]))
    for file, cause in (("x.tif", "colour channels"), ("x.npy", "axes HWNC")):
        with pytest.raises(InputError, match=cause):
            read(file)


def jet(entries):
    position = np.linspace(0, 1, entries)
    knots = ([0.375, 0.625, 0.875, 1], [0.125, 0.375, 0.625, 0.875], [0, 0.125, 0.375, 0.625])
    heights = ([0, 1, 1, 0.5], [0, 1, 1, 0], [0.5, 1, 1, 0])
    return 255 * np.transpose([np.interp(position, *c) for c in zip(knots, heights, strict=True)])


RAMP = np.arange(256)[:, None].repeat(3, axis=1)
TABLES = {
    "jet": jet(256),
    "short jet": jet(64),
    "inverted": 255 - RAMP,
    "green": RAMP * [0, 1, 0],
    "gamma": 255 * (RAMP / 255) ** 0.5,
    "stretched": (4 * RAMP).clip(0, 255),
    "grey steps": RAMP // 32 * 32,
    "colour steps": jet(16).repeat(16, axis=0),
    "threshold": 255 * (RAMP > 99),
    "marked ends": np.r_[[[0, 0, 255]], RAMP[1:-1], [[255, 0, 0]]],
}


def save_with_palette(path, indices, palette):
    image = Image.fromarray(indices)
    image.putpalette(np.rint(palette).astype(np.uint8).tobytes())
    image.save(path)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
@pytest.mark.parametrize("table", TABLES)
def test_a_display_table_changes_no_level(table, suffix):
    levels = noise(1, top=len(TABLES[table]) - 1)
    save_with_palette(f"x.{suffix}", levels[0], TABLES[table])
    np.testing.assert_array_equal(read(f"x.{suffix}"), levels)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
@pytest.mark.parametrize("order", [np.sort, np.flip, np.random.default_rng(0).permutation])
@pytest.mark.parametrize("frame", [X[0], X[0] // 4 + 9, 255 * (X[0] > 99).astype(np.uint8)])
def test_a_palette_that_only_shrinks_a_file_holds_its_levels(frame, order, suffix):
    levels = order(np.unique(frame))
    indices = (frame[..., None] == levels).argmax(axis=-1).astype(np.uint8)
    save_with_palette(f"x.{suffix}", indices, RAMP[levels])
    np.testing.assert_array_equal(read(f"x.{suffix}")[0], frame)


def test_a_quantised_photograph_keeps_its_colours():
    quantised = Image.fromarray(RGB[0]).resize((80, 48)).quantize()
    quantised.save("x.png")
    assert score("x.png", np.asarray(quantised.convert("L"))).scores["psnr"][0] > 55


def test_palettes_of_both_kinds_are_not_mixed():
    Path("x").mkdir()
    save_with_palette("x/1.png", X[0], TABLES["inverted"])
    save_with_palette("x/2.png", X[1] // 128, RAMP[[255, 0]])
    with pytest.raises(InputError, match=r"2\.png.*palette"):
        score("x", X[:2])


@pytest.mark.parametrize("description", ["ImageJ=1.54f\n", None])
def test_counts_that_are_shown_inverted_stay(description):
    counts = noise(1, top=4095, dtype=np.uint16)
    tifffile.imwrite(
        "x.tif", counts[0], photometric="miniswhite", description=description, metadata=None
    )
    np.testing.assert_array_equal(read("x.tif"), counts)


def test_a_mask_is_white_where_it_was_true():
    tifffile.imwrite("array.tif", X[0] > 99)
    Image.fromarray(X[0] > 99).save("fax.tif", tiffinfo={262: 0})
    for file in ("array.tif", "fax.tif"):
        np.testing.assert_array_equal(read(file)[0], 255 * (X[0] > 99))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_frames_are_upright_as_in_a_viewer(orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(X[0]).save(f"x.{suffix}", exif=exif)
    with Path(f"x.{suffix}").open("rb") as file:
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert shown.shape == ((20, 12) if orientation > 4 else (12, 20))
    np.testing.assert_array_equal(read(f"x.{suffix}")[0], shown)


@pytest.mark.parametrize(("content", "suffix"), [("PNG", "tif"), ("TIFF", "png"), ("BMP", "jpg")])
def test_an_images_content_decides_its_type(content, suffix):
    Image.fromarray(X[0]).save(f"x.{suffix}", content)
    np.testing.assert_array_equal(read(f"x.{suffix}"), X[:1])


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(("frames", "axes"), [(X[0], "YX"), (X, "TYX"), (planes(RGB[0]), "CYX")])
def test_a_thumbnail_is_no_frame(frames, axes, last, marked):
    parts = [
        (RGB[0, ::4, ::4], {"subfiletype": marked}),
        (frames, {"photometric": "minisblack", "metadata": {"axes": axes}}),
    ]
    for values, options in parts[::-1] if last else parts:
        tifffile.imwrite("x.tif", values, append=True, **options)
    expected = {"YX": X[:1], "TYX": X, "CYX": RGB[:1]}[axes]
    np.testing.assert_array_equal(read("x.tif"), expected)


def test_a_frame_that_hangs_below_its_thumbnail():
    with tifffile.TiffWriter("x.tif") as tiff:
        tiff.write(RGB[0, ::4, ::4], subfiletype=1, subifds=1, metadata=None)
        tiff.write(X[0], metadata=None)
    np.testing.assert_array_equal(read("x.tif"), X[:1])


def test_an_animated_png_is_not_cut_to_its_first_frame():
    first, *others = map(Image.fromarray, X)
    first.save("x.png", save_all=True, append_images=others)
    with pytest.raises(InputError, match="animated"):
        read("x.png")


def save_mat5(path, **variables):
    def convert(value):
        if isinstance(value, list) and isinstance(value[0], dict):
            fields = [(field, object) for field in value[0]]
            return np.array([tuple(element.values()) for element in value], fields)
        return np.fromiter(value, object) if isinstance(value, list) else value

    savemat(path, {name: convert(value) for name, value in variables.items()}, do_compression=True)


@pytest.mark.parametrize("write", [save_mat5, save_mat73])
@pytest.mark.parametrize(
    ("speckle", "target"),
    [
        ("data.raw.X", "data.Y"),
        ("data/raw/X", "data/Y"),
        ("shots({id}).X", "shots({id}).Y"),
        ("cells({id})", "data.Y"),
    ],
)
def test_fields_of_structs_and_cells(write, speckle, target):
    x, y = (np.moveaxis(side, 0, -1) for side in (X, Y))
    write(
        "d.mat",
        data={"raw": {"X": x}, "Y": y, "field": np.full((2, 2), 1j)},
        shots=[{"X": a, "Y": b} for a, b in zip(X, Y, strict=True)],
        cells=list(X),
    )
    axes = {"speckle_axes": "HWN", "target_axes": "HWN"}
    import_dataset("lab", f"d.mat:{speckle}", f"d.mat:{target}", **axes)
    assert_holds(X / 255, Y / 255)
    for key, cause in (("data", r"data\.raw\.X"), ("shots.X", r":shots\(\{id\}\)\.X")):
        with pytest.raises(InputError, match=cause):
            read("d.mat", key)
    with pytest.raises(InputError, match="complex"):
        read("d.mat", "data.field")


def test_a_struct_in_each_file_of_a_folder():
    Path("x").mkdir()
    for number, frame in enumerate(X, 1):
        savemat(f"x/{number}.mat", {"shot": {"mask": frame > 99, "note": "dim"}})
    save("y/{}.png", Y)
    import_dataset("lab", "x:shot.mask", "y")
    assert_holds(1.0 * (X > 99), Y / 255)
