"""Every format and layout gives the same frames, the right way up and on the right scale."""

import tracemalloc
from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

from data.lab_files import assert_holds, noise, read, save, save_mat73, stored
from scatterbench.data.importing import scaling
from scatterbench.data.importing.formats import arrays, layout
from scatterbench.data.importing.importer import import_dataset
from scatterbench.data.importing.reader import FileEntry, Reader
from scatterbench.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")
X, Y = noise(11), noise(11, (9, 7), seed=1)


@pytest.mark.parametrize("suffix", ["png", "PNG", "bmp", "tif", "npy"])
def test_plain_folders_pair_by_name_among_litter(suffix):
    folder = "散斑 [run 1] (a)?"
    save(f"{folder}/{{}}.{suffix}", X)
    save("label/{:04}.png", Y)
    for litter in (".DS_Store", "desktop.ini", "Thumbs.db", "._1.png"):
        Path(folder, litter).write_bytes(b"\0")
    imported = import_dataset("lab", folder, "label")
    assert_holds(X / 255, Y / 255)
    assert stored()["train"].speckle.dtype == np.uint8
    assert not any("Passed over" in note for note in imported.notes)


@pytest.mark.parametrize(
    ("folders", "sources"),
    [
        (("a", "b"), ("a", "b")),
        (("a", "b"), ("a/*.bmp", "b/*")),
        (("a", "b"), ("a/{id}.*", "b/*_{id}.bmp")),
        (("[a]", "[a]"), ("[a]/{id}.bmp", "[a]/TestImage_{id}.bmp")),
    ],
)
def test_different_prefixes(folders, sources):
    save(folders[0] + "/{}.bmp", X)
    save(folders[1] + "/TestImage_{}.bmp", Y)
    import_dataset("lab", *sources)
    assert_holds(X / 255, Y / 255)


def test_sixteen_bits_keep_their_depth():
    x, y = (noise(3, seed=seed, top=65535, dtype=np.uint16) for seed in (0, 1))
    save("input/{}.png", x)
    save("label/{}.tif", y)
    import_dataset("lab", "input", "label")
    assert_holds(x / 65535, y / 65535)
    assert [(len(p), p.speckle.dtype) for p in stored().values()] == [(1, np.uint16)] * 3


def test_picture_modes():
    deep = noise(1, top=65535, dtype=np.uint16)
    Path("deep.png").write_bytes(imagecodecs.png_encode(np.dstack([deep[0]] * 3)))
    np.testing.assert_array_equal(read("deep.png"), deep)
    colour = Image.fromarray(np.dstack(X[:3]))
    colour.convert("RGBA").save("colour.png")
    np.testing.assert_array_equal(read("colour.png")[0], colour)
    for suffix in ("png", "bmp", "tif"):
        Image.fromarray(X[0] > 127).save(f"mask.{suffix}")
        np.testing.assert_array_equal(read(f"mask.{suffix}")[0], 255 * (X[0] > 127))


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "packbits"},
        {"compression": "lzw"},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "metadata": {"axes": "ZYX"}, "truncate": True, "byteorder": ">"},
        {"truncate": True},
    ],
)
def test_tiff_stacks(options):
    frames = noise(6, top=65535, dtype=np.uint16)
    tifffile.imwrite("stack.tif", frames, **options)
    np.testing.assert_array_equal(read("stack.tif"), frames)


def nested_hdf5(path, **variables):
    with h5py.File(path, "w") as file:
        for name, values in variables.items():
            file.create_dataset(f"run/1/{name}", data=values, chunks=True)


@pytest.mark.parametrize(
    ("file", "write", "arrange", "key"),
    [
        ("d.npz", np.savez, lambda a: a, ""),
        ("d.npz", np.savez_compressed, lambda a: np.asfortranarray(a / 255), ""),
        ("d.npz", np.savez, lambda a: a[..., None], ""),
        ("d.npz", np.savez, lambda a: np.stack([a] * 3, axis=1), ""),
        ("d.h5", nested_hdf5, lambda a: np.stack([a] * 3, axis=-1).astype(">f8"), "/run/1/"),
        ("d.mat", lambda path, **v: savemat(path, v), lambda a: a.transpose(1, 2, 0), ""),
        ("d.mat", save_mat73, lambda a: a.transpose(1, 2, 0) * 1.0, ""),
        ("d.mat", save_mat73, lambda a: a.transpose(1, 2, 0)[:, :, None] * 1.0, ""),
    ],
)
def test_arrays_in_one_file(file, write, arrange, key):
    parts = {"Train": slice(7), "Valid": slice(7, 10), "Test": slice(10, 11)}
    sides = {"X": X, "Y": Y}
    write(file, **{s + p: arrange(sides[s][rows]) for s in sides for p, rows in parts.items()})
    import_dataset("lab", f"{file}:{key}X{{split}}", f"{file}:{key}Y{{split}}")
    assert_holds(X / 255, Y / 255)
    assert [len(pairs) for pairs in stored().values()] == [7, 3, 1]


def test_oblong_stacks_are_read_the_right_way_or_refused():
    frames = noise(60, (8, 12))
    savemat("from_python.mat", {"x": frames})
    savemat("from_matlab.mat", {"x": frames.transpose(1, 2, 0)})
    assert (read("from_python.mat") == frames).all()
    assert (read("from_matlab.mat") == frames).all()
    savemat("either.mat", {"x": frames[:10]})
    np.save("frames_last.npy", frames.transpose(1, 2, 0))
    for path in ("either.mat", "frames_last.npy"):
        with pytest.raises(InputError, match="axes HWN"):
            read(path)


def test_flattened_frames_follow_the_order_of_the_program_that_wrote_them():
    square = noise(11, (8, 8))
    np.save("x.npy", square.reshape(11, -1))
    savemat("y.mat", {"y": np.stack([frame.ravel(order="F") for frame in Y], axis=1)})
    import_dataset("lab", "x.npy", "y.mat", target_shape=(9, 7))
    assert_holds(square / 255, Y / 255)


@pytest.mark.parametrize("source", ["x:frame", "x/{id}.mat:frame"])
def test_one_array_a_file_against_a_stack(source):
    Path("x").mkdir()
    for number, frame in enumerate(X):
        savemat(f"x/{number}.mat", {"frame": frame, "exposure": 3})
    np.save("y.npy", Y)
    import_dataset("lab", source, "y.npy")
    assert_holds(X / 255, Y / 255)


@given(
    axes=st.permutations("NHWC").map("".join),
    sizes=st.tuples(*[st.integers(1, 6)] * 3),
    order=st.sampled_from("CF"),
)
def test_stated_axes_are_followed_across_blocks(axes, sizes, order):
    frames = np.arange(np.prod(sizes), dtype=np.uint16).reshape(sizes)
    laid_out = np.einsum(f"NHWC->{axes}", np.stack([frames] * 3, axis=-1))
    np.save("x.npy", np.array(laid_out, order=order))
    with pytest.MonkeyPatch.context() as patch, Reader(layout.Layout("--", axes)) as reader:
        for module in (arrays, layout):
            patch.setattr(module, "BLOCK_BYTES", 100)
        np.testing.assert_array_equal(list(reader.frames(FileEntry(Path("x.npy")))), frames)


@pytest.mark.parametrize("half", ["left", "right"])
def test_side_by_side(half):
    both = np.concatenate([X, noise(11, seed=2)], axis=2)
    save("both/{}.jpg", np.stack([both] * 3, axis=-1))
    decoded = np.stack([Image.open(f"both/{n}.jpg").convert("L") for n in range(1, 12)]) / 255
    import_dataset("lab", side_by_side="both", speckle_half=half)
    assert_holds(*np.split(decoded, 2, axis=2)[:: 1 if half == "left" else -1])


def test_raw_counts_get_one_scale_from_the_training_split():
    counts = 358 + X / 255 * np.linspace(40, 63, 11)[:, None, None]
    np.savez("d.npz", x_train=counts[:8], x_test=counts[8:], y_train=Y[:8], y_test=Y[8:])
    imported = import_dataset("lab", "d.npz:x_{split}", "d.npz:y_{split}")
    np.testing.assert_allclose(stored()["test"].speckle, counts[8:] / counts[:8].max(), rtol=1e-6)
    assert imported.speckle.range == pytest.approx((0, counts[:8].max()))


def test_float_targets_on_a_pedestal_fill_the_range():
    np.savez("d.npz", x=X, y=358 + Y / 255 * 63)
    import_dataset("lab", "d.npz:x", "d.npz:y")
    assert_holds(X / 255, Y / 255)


def test_crop_resize_range_and_inversion():
    x = noise(11, top=4095, dtype=np.uint16)
    np.savez("d.npz", x=x, y=noise(11, (8, 8), seed=1))
    options = {"speckle_crop": 8, "speckle_size": (4, 2), "speckle_range": (100, 4095)}
    import_dataset("lab", "d.npz:x", "d.npz:y", invert_target=True, **options)
    binned = x[:, 2:10, 6:14].reshape(11, 4, 2, 2, 4).mean(axis=(2, 4))
    assert_holds((binned - 100) / 3995, 1 - noise(11, (8, 8), seed=1) / 255)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda text: text,
        lambda text: text.replace("condition", "condition,frame"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("/", "\\"),
        lambda text: "sep=;\nPairs, May\n\n" + text.replace(",", ";").replace("\n", ";;\n;;\n"),
        lambda text: (
            text.replace(",", " , ").replace("speckle", "Speckle").replace(" 2\n", "2.0\n")
        ),
        lambda text: "".join(f'"{line}"\n'.replace(",", '"\t"') for line in text.splitlines()),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(spelling):
    save("data/x/{}.png", X)
    save("data/y/{}.png", Y[::-1])
    rows = [f"x/{n}.png,y/{12 - n}.png,{'train' if n < 8 else 'test'},2" for n in range(1, 12)]
    text = "\n".join(["speckle,target,split,condition", *rows, ""])
    Path("data/pairs.csv").write_bytes(spelling(text).encode())
    import_dataset("lab", manifest=Path("data/pairs.csv").absolute())
    assert_holds(X / 255, Y / 255)
    labels = stored()["test"].labels
    assert labels["object"].tolist() == [f"test/{n}.png" for n in range(8, 12)]
    assert set(labels["condition"]) == {"2"}


@pytest.mark.parametrize(("on_disk", "listed"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_a_manifest_finds_files_however_their_accents_are_encoded(on_disk, listed):
    save(on_disk + "/{}.png", X)
    save("y/{}.png", Y)
    rows = "".join(f"{listed}/{n}.png,y/{n}.png\n" for n in range(1, 12))
    Path("pairs.csv").write_bytes(f"speckle,target\n{rows}".encode())
    import_dataset("lab", manifest="pairs.csv")
    assert_holds(X / 255, Y / 255)


def test_memory_does_not_grow_with_the_frames(monkeypatch):
    for module in (arrays, layout, scaling):
        monkeypatch.setattr(module, "BLOCK_BYTES", 1 << 19)
    frames = noise(400, (256, 256))
    np.savez("d.npz", x=frames, y=frames[:, :8, :8])
    # The first import loads modules.
    np.savez("few.npz", x=X, y=Y)
    import_dataset("few", "few.npz:x", "few.npz:y")
    tracemalloc.start()
    import_dataset("lab", "d.npz:x", "d.npz:y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frames.nbytes / 2


def test_large_frames_come_with_a_word_on_their_cost():
    np.savez("d.npz", x=noise(3, (128, 192)), y=noise(3, (192, 32), seed=1))
    whole = import_dataset("whole", "d.npz:x", "d.npz:y")
    small = import_dataset("small", "d.npz:x", "d.npz:y", speckle_crop=128, target_size=32)
    assert any("9 times the work" in note for note in whole.notes)
    assert not any("times the work" in note for note in small.notes)
