import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import scatterbench as sb
from data.lab_files import noise, save
from scatterbench.files import derive_seed, file_digest
from scatterbench.models.noise import Noise
from scatterbench.models.onnx_file import CARD, sealed
from scatterbench.protocol.limits import MAX_ONNX_BYTES
from scatterbench.protocol.weights_file import read_weights_file, write_with_card
from scatterbench.runs.job import WEIGHTS_FILE, cached_weights
from support import ROOT, cli, run_toy, write

X, Y = noise(40, (30, 36), top=4095, dtype=np.uint16), noise(40, (12, 14), seed=1)
NEW = noise(5, (30, 36), seed=2, top=4095, dtype=np.uint16)
# Cropped to 24×28, averaged over 2×2, and scaled.
PREPARED = NEW[:, 3:27, 4:32].reshape(5, 12, 2, 14, 2).mean((2, 4)) / 4095
KINDS = ("Flat", "Noisy", "Counting")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A plain method, a sampler and a stream. Their cache and their dataset are gone afterwards."""
    folder = tmp_path_factory.mktemp("lab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCATTERBENCH_CACHE", str(folder / "cache"))
        patch.chdir(folder)
        shutil.copy(ROOT / "tests/toy/methods.py", folder)
        for name, frames in (("x", X), ("y", Y), ("new", NEW)):
            np.save(name, frames)
        sb.import_dataset("lab", "x.npy", "y.npy", speckle_crop=(24, 28), speckle_size=(12, 14))
        runs = run_toy([f"methods.py:{kind}" for kind in KINDS], "lab", seed=3)
        for kind, run in zip(KINDS, runs, strict=False):
            sb.reconstruct(run.path, "new.npy", f"{kind}.npy", sequences=True)
            np.save(f"{kind}-live.npy", sb.load_model(run.result)(NEW))
            write(f"{kind}.txt", cli("export", run.path, "--out", f"{kind}.onnx").stdout)
            sb.export(run.path, f"{kind}.safetensors")
            shutil.copy(run.path, f"{kind}.json")
        sb.export(runs[0].path, "half.onnx", half=True)
        shutil.copy(cached_weights(runs[0].result).path / WEIGHTS_FILE, "bare.safetensors")
        sb.remove_dataset("lab")
        sb.export(runs[0].path, "orphan.safetensors")
    shutil.rmtree(folder / "cache")
    return folder


def edited(lab, change):
    model = onnx.load(lab / "Flat.onnx")
    change(model)
    Path("edited.onnx").write_bytes(sealed(model.SerializeToString()))
    return "edited.onnx"


@pytest.mark.parametrize("suffix", ["onnx", "safetensors"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_gives_the_results_images_without_its_cache(lab, empty_cache, kind, suffix):
    file, expected = lab / f"{kind}.{suffix}", np.load(lab / f"{kind}.npy")
    method = f"{lab}/methods.py:{kind}" if suffix == "safetensors" else None
    out = sb.reconstruct(file, lab / "new.npy", "out.npy", sequences=True, method=method)
    model = sb.load_model(file, method=method)
    one_by_one = [model(frame) for frame in NEW]
    model.reset()
    for images in (np.load(out), one_by_one, model(NEW), np.load(lab / f"{kind}-live.npy")):
        np.testing.assert_allclose(images, expected, atol=1e-5)
    assert (model.source.seed, model.source.data.dataset) == (3, "lab")
    assert not empty_cache.exists()


def test_a_stream_gets_prepared_frames_and_keeps_its_state_through_a_refusal(lab):
    model = sb.load_model(lab / "Counting.onnx")
    first = model(NEW[:2])
    with pytest.raises(sb.InputError, match="Frame 2 is"):
        model(np.stack([NEW[2], 16 * NEW[3]]))
    expected = PREPARED - 0.1 + 0.01 * np.arange(1, 6)[:, None, None]
    np.testing.assert_allclose([*first, *model(NEW[2:])], expected.clip(0, 1), atol=1e-6)
    said = (lab / "Counting.txt").read_text()
    assert "cropped to the central 24×28, resized to 12×14, 0 to 4095 taken as 0 to 1" in said
    assert "speckle N×1×12×14 and state N×1×1×1" in said


@pytest.mark.parametrize("suffix", ["onnx", "safetensors"])
def test_a_stream_must_be_told_whether_frames_run_in_time(lab, suffix):
    method = ["--method", f"{lab}/methods.py:Counting"] * (suffix == "safetensors")
    command = ["reconstruct", lab / f"Counting.{suffix}", "--out", "out.npy", "--replace", *method]
    stack = lab / "new.npy"
    save("clip/{}.png", NEW)
    for arguments, remedy in (
        ([stack], "add --sequences"),
        (["clip"], "{frame}"),
        (["clip", "--sequences"], "{frame}"),
    ):
        refusal = cli(*command, *arguments)
        assert (refusal.exit_code, remedy in refusal.stderr) == (2, True)
    assert not Path("out.npy").exists()
    for arguments, counts in (
        ([stack, "--sequences"], [1, 2, 3, 4, 5]),
        (["clip/{frame}.png"], [1, 2, 3, 4, 5]),
        ([stack, "--no-sequences"], [1] * 5),
    ):
        assert cli(*command, *arguments).exit_code == 0
        expected = PREPARED - 0.1 + 0.01 * np.reshape(counts, (5, 1, 1))
        np.testing.assert_allclose(np.load("out.npy"), expected.clip(0, 1), atol=1e-6)


@given(st.integers(0, 2**31), st.integers(0, 10**6), st.integers(1, 40) | st.integers(1, 5000))
def test_the_noise_is_torchs(seed, number, count):
    generator = torch.Generator().manual_seed(derive_seed(seed, "noise", number))
    expected = torch.empty(count).normal_(generator=generator)
    np.testing.assert_allclose(Noise(seed, [count])(number), expected, atol=1e-5)


def test_an_onnx_file_needs_no_torch(lab):
    code = f"""
        import sys, numpy, scatterbench as sb
        sb.load_model({str(lab / "Noisy.onnx")!r})(numpy.load({str(lab / "new.npy")!r}))
        sb.reconstruct({str(lab / "Noisy.onnx")!r}, {str(lab / "new.npy")!r}, "out")
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, write("use.py", code)], check=True)


def hot(frame):
    frame = frame.copy()
    frame[9, 9] = 65535
    return frame


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.astype(">u2"),
        lambda frame: frame.astype(float),
        lambda frame: np.asfortranarray(frame)[..., None],
        lambda frame: np.dstack([frame] * 3),
        lambda frame: frame[3:27, 4:32],
        lambda frame: frame[..., None] * np.uint16([0, 1, 0]),
        lambda frame: frame // 8,
        hot,
    ],
)
def test_a_frame_is_taken_as_its_file_would_be(lab, change):
    np.save("frame.npy", frame := change(NEW[0]))
    axes = "HWC"[: frame.ndim]
    expected = sb.reconstruct(lab / "Counting.onnx", "frame.npy", "out.npy", speckle_axes=axes)
    np.testing.assert_allclose(sb.load_model(lab / "Counting.onnx")(frame), np.load(expected)[0])


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (NEW[0].T, "Expected a NumPy frame of 30×36 uint16.* got 36×30"),
        (NEW[0, :-2], "30×36"),
        (NEW[0].ravel(), "30×36"),
        (None, "got NoneType"),
        (NEW[0] + 0j, "got 30×36 complex"),
        (NEW[0].astype(np.uint8), "is uint8.* was uint16"),
        (NEW[0] / 4095, "scale of 0 to 4095"),
        (NEW[0] * np.nan, "NaN"),
        (NEW[0] * 16, "scale of 0 to 4095"),
        (NEW[0] // 16, "too dim.* 0 to 4095"),
    ],
)
def test_a_wrong_frame_is_told_what_was_expected(lab, frame, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.load_model(lab / "Flat.onnx")(frame)


def test_a_stated_range_is_believed_and_a_black_frame_passes(lab):
    file = lab / "Counting.onnx"
    np.save("dim.npy", NEW // 16)
    with pytest.raises(sb.InputError, match=r"dim\.npy is too dim"):
        sb.reconstruct(file, "dim.npy", "out.npy")
    image = sb.load_model(file, speckle_range=(0, 4095 / 16))(NEW[0] // 16)
    np.testing.assert_allclose(image, (PREPARED[0] - 0.09).clip(0, 1), atol=0.004)
    assert not sb.load_model(file)(0 * NEW[0]).any()


def test_a_colour_model_takes_and_gives_rgb(empty_cache):
    frames = np.stack([noise(30, (12, 14), seed=seed) for seed in range(3)], -1)
    np.savez("rgb.npz", x=frames, y=frames)
    sb.import_dataset("rgb", "rgb.npz:x", "rgb.npz:y", colour=True)
    shutil.copy(ROOT / "tests/toy/methods.py", ".")
    sb.export(run_toy("methods.py:Counting", "rgb")[0].path, "rgb.onnx")
    expected = frames[:2] / 255 - np.reshape([0.09, 0.08], (2, 1, 1, 1))
    np.testing.assert_allclose(sb.load_model("rgb.onnx")(frames[:2]), expected.clip(0), atol=1e-6)


def test_weights_in_16_bits_halve_the_file(lab):
    assert (lab / "half.onnx").stat().st_size < 0.55 * (lab / "Flat.onnx").stat().st_size
    images = sb.load_model(lab / "half.onnx")(NEW)
    assert 0 < np.abs(images - np.load(lab / "Flat.npy")).max() < 1e-3


@pytest.mark.parametrize("suffix", ["onnx", "safetensors"])
def test_damage_anywhere_is_refused(lab, suffix):
    content, file = (lab / f"Flat.{suffix}").read_bytes(), Path(f"damaged.{suffix}")
    places = [*np.linspace(0, len(content) - 1, 9, dtype=int), content.index(b"4095")]
    places += [content.index(key) for key in (b"scatterbench_card", b"scatterbench_seal")]
    flipped = (content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :] for at in places)
    for damaged in (b"", b"text", content[:-1], content[: len(content) // 2], *flipped):
        file.write_bytes(damaged)
        with pytest.raises(sb.InputError, match=rf"damaged\.{suffix} "):
            sb.load_model(file)


def test_an_oversized_or_absent_file_is_refused():
    with Path("huge.onnx").open("wb") as file:
        file.truncate(MAX_ONNX_BYTES + 1)
    for file, cause in (("huge.onnx", "limit of 2,048 MiB"), ("absent.onnx", "not a file")):
        with pytest.raises(sb.InputError, match=cause):
            sb.load_model(file)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format":1', '"format":2', "newer scatterbench"),
        ('"size":[12,14]', '"size":[99999,99999]', "cannot be 99999×99999"),
        ('"size":[12,14]', '"size":[14,12]', "not those of its network"),
        ('"uint16"', '"object"', "no type"),
    ],
)
def test_an_impossible_card_is_refused(lab, old, new, cause):
    def change(model):
        [card] = (entry for entry in model.metadata_props if entry.key == CARD)
        card.value = card.value.replace(old, new)

    with pytest.raises(sb.InputError, match=cause):
        sb.load_model(edited(lab, change))


def test_data_in_another_file_are_not_read(lab):
    def change(model):
        tensor = model.graph.initializer[0]
        Path("beside.bin").write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, "beside.bin")
        tensor.ClearField("raw_data")

    with pytest.raises(sb.InputError, match="other files"):
        sb.load_model(edited(lab, change))
    assert sb.load_model(edited(lab, lambda model: setattr(model, "doc_string", "location")))


def test_weights_run_only_the_code_that_the_user_names(lab):
    write("named.py", "open('imported', 'w').close()")
    sha256, card = read_weights_file(lab / "Flat.safetensors")
    for name in ("named.py:Net", "named:Net"):
        card = json.loads(card)
        card["source"]["method"]["name"] = name
        write_with_card(
            lab / "bare.safetensors", sha256, card := json.dumps(card), Path("a.safetensors")
        )
        refusal = cli("reconstruct", "a.safetensors", lab / "new.npy", "--out", "out")
        assert (refusal.exit_code, "--method file.py:Class" in refusal.stderr) == (2, True)
    assert not Path("imported").exists()
    with pytest.raises(sb.InputError, match="does not fit"):
        sb.load_model(lab / "Flat.safetensors", method=f"{lab}/methods.py:Net")
    write("other.py", (lab / "methods.py").read_text().replace("0.01 * noise", "0.02 * noise"))
    with pytest.raises(sb.InputError, match="does not give the images"):
        sb.load_model(lab / "Noisy.safetensors", method="other.py:Noisy")


def test_a_weights_file_keeps_the_digest_in_its_result(lab):
    bare, file = lab / "bare.safetensors", lab / "Flat.safetensors"
    stated = sb.load_result(lab / "Flat.json").weights.sha256
    assert read_weights_file(file).sha256 == read_weights_file(bare).sha256 == stated
    assert file_digest(bare) == stated
    torch.testing.assert_close(load_file(file), load_file(bare))
    with pytest.raises(sb.InputError, match="export its result again"):
        sb.load_model(bare)


@pytest.mark.parametrize("file", ["edited.onnx", "orphan.safetensors"])
def test_without_its_preprocessing_a_model_takes_only_prepared_frames(lab, file):
    edited(lab, lambda model: model.ClearField("metadata_props"))
    shutil.copy(lab / "orphan.safetensors", ".")
    model = sb.load_model(file, method=f"{lab}/methods.py:Flat" * file.startswith("orphan"))
    np.testing.assert_allclose(model(PREPARED), np.load(lab / "Flat.npy"), atol=1e-5)
    with pytest.raises(sb.InputError, match="does not say how its frames were scaled"):
        model(NEW[0, :12, :14])


def test_the_example_reconstructs_a_video(lab, monkeypatch):
    with av.open("speckle.avi", "w") as film:
        stream = film.add_stream("ffv1", rate=25, width=36, height=30, pix_fmt="gray16le")
        for frame in (*(av.VideoFrame.from_ndarray(frame, "gray16le") for frame in NEW), None):
            film.mux(stream.encode(frame))
    monkeypatch.setattr(sys, "argv", ["", str(lab / "Counting.onnx"), "speckle.avi", "out.avi"])
    runpy.run_path(str(ROOT / "examples/live.py"))
    with av.open("out.avi") as film:
        pictures = [frame.to_ndarray() / 65535 for frame in film.decode(video=0)]
    np.testing.assert_allclose(pictures, np.load(lab / "Counting.npy"), atol=1e-4)
