"""Small folders in the public sets' layouts, against their authors' rules as written out here."""

import hashlib
import json
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy import signal

import made_up
import scatterbench as sb
from scatterbench.data.calibration import read_calibration
from scatterbench.data.imported import imported_folder, imported_folders
from scatterbench.data.importing.recipes import diffusercam, fog_chamber, published, turbid_water
from support import cli, run_toy

pytestmark = pytest.mark.usefixtures("empty_cache")
FOG = {"cars": 12, "dishes": 3}
SMALL = 27, 48, 3
PAGE = Path(__file__).parents[3] / "docs/public-sets.md"


def save(path, array):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array) if path.suffix == ".npy" else Image.fromarray(array).save(path)


def fog_folder():
    rng = np.random.default_rng(0)
    for side, size in (("foggy", (30, 40, 3)), ("ground_truth_matched", (16, 16, 3))):
        for category, count in FOG.items():
            for n in range(count):  # With gaps, so that a file's number is not its position.
                image = rng.integers(256, size=size, dtype=np.uint8)
                save(f"set/{side}/{category}/image{3 * n + 1:04}.jpg", image)


def water_folder():
    rng, rows = np.random.default_rng(0), []

    def stored(shape):
        save("set/new.npy", rng.integers(256, size=shape, dtype=np.uint8))
        sha = hashlib.sha256(Path("set/new.npy").read_bytes()).hexdigest()
        Path("set/data/objects").mkdir(parents=True, exist_ok=True)
        Path("set/new.npy").rename(f"set/data/objects/{sha}.npy")
        return f"data/objects/{sha}.npy", sha

    for n, role in enumerate(["train", "train", "tune", "eval"]):
        target = dict(zip(("target_npy", "target_npy_sha256"), stored((256, 256, 3)), strict=True))
        for condition in ("bubbles", "clear")[: 1 + (role == "eval")]:
            burst = zip(("input_npy", "input_npy_sha256"), stored((8, 256, 256, 3)), strict=True)
            named = {"global_identity": f"identity_{n}", "category": "cars", "condition": condition}
            rows.append({"role": role, **named, **target, **dict(burst)})
    Path("set", turbid_water.MANIFEST).write_text(json.dumps({"rows": rows}))
    return rows


def lensless_folder(shape=SMALL):
    """Frames are the centre of the convolution, in the files' own orientation."""
    rng, (height, width, _) = np.random.default_rng(0), shape
    psf = 200 * rng.random((height, width)) ** 8
    psf[:4, :4] = 0
    image = np.uint8(np.kron(psf, np.ones((4, 4))) + 30)
    save("set/psf.tiff", np.dstack([image] * 3))
    for n in range(2, 18):
        target = rng.random(shape, np.float32) ** 4
        frame = signal.fftconvolve(target, psf[..., None] / psf.sum(), "same")
        save(f"set/ground_truth_lensed/im{n}.npy", target)
        save(f"set/diffuser_images/im{n}.npy", np.float32(frame))
    for split, numbers in (("test", range(2, 6)), ("train", range(6, 18))):
        Path(f"set/dataset_{split}.csv").write_text("".join(f"im{n}.jpg.tiff\n" for n in numbers))
    return psf


@pytest.fixture(autouse=True)
def _small_sensor(monkeypatch):
    monkeypatch.setattr(diffusercam, "IMAGE", SMALL)


def imported(recipe, name="mine"):
    return sb.import_dataset(name, recipe=recipe, from_="set")


def objects(*splits, name="mine"):
    return [o for split in splits for o in sb.load_dataset(name, split).labels["object"]]


def as_the_authors_load(path):
    return np.asarray(Image.open(path).convert("RGB").resize((512, 512), Image.BICUBIC))


def test_fog_tests_every_tenth_file_of_a_category_and_keeps_its_copies_out_of_training():
    fog_folder()
    clear, turned = Path("set/ground_truth_matched/cars"), Path("set/foggy/cars/image0001.jpg")
    picture = Image.open(clear / "image0001.jpg").resize((64, 64), Image.BICUBIC)
    for name, quality in (("0001", 95), ("0007", 80), ("0031", 90)):
        picture.save(clear / f"image{name}.jpg", quality=quality)
    (tags := Image.Exif())[274] = 3
    Image.open(turned).copy().save(turned, exif=tags)
    Path("set/foggy/cars/._image0001.jpg").write_text("litter")

    done = cli("data", "import", "mine", "--recipe", "fog-chamber", "--from", "set")
    test = sb.load_dataset("mine")
    names = ["cars/image0001.jpg", "cars/image0031.jpg", "dishes/image0001.jpg"]
    assert objects("test") == names
    assert list(test.labels["category"]) == ["cars", "cars", "dishes"]
    for side, frames in (("foggy", test.speckle), ("ground_truth_matched", test.target)):
        assert frames.dtype == np.uint8
        assert np.array_equal(frames, [as_the_authors_load(f"set/{side}/{n}") for n in names])
    every = {f"{c}/image{3 * n + 1:04}.jpg" for c, count in FOG.items() for n in range(count)}
    assert sorted(objects("train", "val")) == sorted(every - {*names, "cars/image0007.jpg"})
    said = " ".join(done.output.split())
    assert "Kept 1 pair out of train" in said and "image0007.jpg" in said
    assert "PARTIAL, and not the published set: it has 15 pairs of 5,495" in said


def test_water_keeps_the_roles_and_gives_the_unrounded_mean_of_each_burst():
    rows = water_folder()
    assert imported("turbid-water").known_as == "turbid-water-partial"
    for split, role in (("train", "train"), ("val", "tune"), ("test", "eval")):
        pairs, listed = sb.load_dataset("mine", split), [r for r in rows if r["role"] == role]
        assert objects(split) == [row["global_identity"] for row in listed]
        assert list(pairs.labels["condition"]) == [row["condition"] for row in listed]
        for frame, target, row in zip(pairs.speckle, pairs.target, listed, strict=True):
            burst, wanted = (np.load(f"set/{row[s]}") / 255 for s in ("input_npy", "target_npy"))
            assert np.abs(frame - burst.mean(0)).max() < 1e-7
            assert np.abs(target - wanted).max() < 1e-7


def test_diffusercam_is_upright_rgb_and_its_psf_is_turned_with_it():
    psf = lensless_folder()
    notes = " ".join(imported("diffusercam").notes)
    test = sb.load_dataset("mine")
    assert objects("test") == ["im3", "im4", "im5"]
    assert "Left out 2 names" in notes and "im2, im6" in notes
    for folder, frames in (("diffuser_images", test.speckle), ("ground_truth_lensed", test.target)):
        files = [np.load(f"set/{folder}/im{n}.npy") for n in (3, 4, 5)]
        assert np.array_equal(frames, [np.flipud(file[:, :, [2, 1, 0]]) for file in files])
    fitted = read_calibration(imported_folder("mine") / "train")
    assert np.corrcoef(fitted.psfs[0].ravel(), np.flipud(psf).ravel())[0, 1] > 0.999
    assert fitted.gain == pytest.approx(1, abs=0.05)


def test_a_psf_that_does_not_fit_is_left_out():
    lensless_folder()
    save("set/psf.tiff", np.random.default_rng(1).integers(256, size=(108, 192, 3), dtype="u1"))
    assert "Left out the PSF" in " ".join(imported("diffusercam").notes)
    assert read_calibration(imported_folder("mine") / "train") is None


def test_only_a_whole_set_has_the_recipes_name_and_then_whatever_it_is_called(monkeypatch):
    lensless_folder()
    monkeypatch.setattr(diffusercam, "FEWEST_PAIRS", 14)
    mine, theirs = (imported("diffusercam", name) for name in ("mine", "theirs"))
    assert mine.splits == theirs.splits
    for side in ("diffuser_images", "ground_truth_lensed"):
        Path(f"set/{side}/im9.npy").unlink()
    imported("diffusercam", "diffusercam")
    recorded = {suite.name: suite.known_as for suite in sb.list_specs("suites") if suite.known_as}
    assert recorded.pop("diffusercam") == "diffusercam-partial"
    assert recorded == {"mine": "diffusercam", "theirs": "diffusercam"}


def test_the_other_sets_are_whole_by_their_counts_and_their_manifest(monkeypatch):
    fog_folder()
    water_folder()
    sha = hashlib.sha256(Path("set", turbid_water.MANIFEST).read_bytes()).hexdigest()
    monkeypatch.setattr(turbid_water, "PAIRS", 5)
    with pytest.raises(sb.InputError, match="not the published manifest"):
        imported("turbid-water")
    monkeypatch.setattr(turbid_water, "MANIFEST_SHA256", sha)
    monkeypatch.setattr(fog_chamber, "CATEGORIES", FOG)
    assert turbid_water.find(Path("set"), []).whole and fog_chamber.find(Path("set"), []).whole
    monkeypatch.setattr(fog_chamber, "CATEGORIES", FOG | {"cars": 11})
    with pytest.raises(sb.InputError, match="has 12 images, but the published set has 11"):
        imported("fog-chamber")


def test_new_frames_are_prepared_as_the_imported_ones_were():
    lensless_folder()
    imported("diffusercam")
    result = next(row.result for row in run_toy("speckle", "mine") if row.method == "speckle")
    assert result.protocol.suite == "diffusercam-partial"
    source = "set/diffuser_images/im3.npy"
    images = np.load(sb.reconstruct(result, source, "out.npy"))
    assert np.allclose(images, [np.flipud(np.load(source)[:, :, [2, 1, 0]])], atol=1e-6)
    assert np.array_equal(sb.load_model(result)(np.load(source)), images[0])
    save("stack.npy", np.stack([np.load(source)] * 5))
    with pytest.raises(sb.InputError, match="it is 5×27×48×3 float32, but the recipe expects"):
        sb.reconstruct(result, "stack.npy", "other.npy")


def first_burst():
    return Path(
        "set", json.loads(Path("set", turbid_water.MANIFEST).read_text())["rows"][0]["input_npy"]
    )


def replacing(path, old, new):
    return lambda: Path(path).write_text(Path(path).read_text().replace(old, new))


FRAME = "set/diffuser_images/im9.npy"
FAULTS = {
    "fog-chamber": {
        "has no foggy. It holds ground_truth_matched": lambda: shutil.rmtree("set/foggy"),
        "1 unpaired file: .*cars.image0004.jpg has no": Path("set/foggy/cars/image0004.jpg").unlink,
        "boats is none of the categories": Path("set/foggy/boats").mkdir,
        "image0004.jpg: it is a text": lambda: Path("set/foggy/cars/image0004.jpg").write_text(
            "a" * 20
        ),
    },
    "turbid-water": {
        "it is 7×256×256×3 uint8, but .* 8×256×256×3": lambda: save(
            first_burst(), np.zeros((7, 256, 256, 3), "u1")
        ),
        "SHA-256 differs": lambda: save(first_burst(), np.zeros((8, 256, 256, 3), "u1")),
        "1 unpaired file": lambda: first_burst().unlink(),
        "at rows.2.role": replacing(f"set/{turbid_water.MANIFEST}", "tune", "val"),
        "no pair of the test split": replacing(f"set/{turbid_water.MANIFEST}", "eval", "tune"),
    },
    "diffusercam": {
        "has no psf.tiff": Path("set/psf.tiff").unlink,
        "psf.tiff: it is 27×48×3": lambda: save("set/psf.tiff", np.zeros(SMALL, "u1")),
        "has no dataset_test.csv": Path("set/dataset_test.csv").unlink,
        "lists im9, which is already in train": replacing("set/dataset_test.csv", "im4", "im9"),
        "im9.npy has no": Path("set/ground_truth_lensed/im9.npy").unlink,
        "im9.npy: it is 27×48×3 uint8": lambda: save(FRAME, np.zeros(SMALL, "u1")),
        "im9.npy: it reaches 255": lambda: save(FRAME, np.full(SMALL, 255.0)),
    },
}


@pytest.mark.parametrize(("recipe", "cause"), [(r, c) for r in FAULTS for c in FAULTS[r]])
def test_a_folder_that_differs_is_refused_with_the_difference(recipe, cause):
    dict(zip(FAULTS, (fog_folder, water_folder, lensless_folder), strict=True))[recipe]()
    FAULTS[recipe][cause]()
    with pytest.raises(sb.InputError, match=cause):
        imported(recipe)
    assert not imported_folders()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"recipe": "fog", "from_": "."}, "fog-chamber"),
        ({"recipe": "fog-chamber"}, "Give --recipe with --from"),
        ({"recipe": "fog-chamber", "from_": "absent"}, "Cannot read absent"),
        ({"recipe": "fog-chamber", "from_": ".", "seed": 1}, "leave out --seed"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(options, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.import_dataset("mine", **options)


@pytest.mark.parametrize(
    ("suite", "frames", "shown"),
    [("fog-chamber", 552, True), ("fog-chamber", 48, False), ("fog-chamber-partial", 552, False)],
)
def test_published_figures_are_quoted_only_on_the_whole_test_set(monkeypatch, suite, frames, shown):
    monkeypatch.setitem(made_up.SETS, suite, ("test",))
    result = made_up.result("my-net", suite=suite, n=frames)
    ranked = sb.leaderboard([result], tables=["quoted"], quotes=published.scatterbench_quotes())
    lines = [line for table in ranked.tables() for line in table.lines]
    assert [row.name for row in ranked.boards[0].rows] == ["my-net"]
    assert [line.kind for line in lines] == ["method", *["quoted"] * 30] * shown
    assert ("24.33" in ranked.render("markdown")) == shown


def test_the_pages_command_imports_a_file_like_the_glasgow_fibres():
    rng = np.random.default_rng(0)
    with h5py.File("Data_1m.h5", "w") as file:
        for group, count in (
            ("Training/*/ImageNet", 20),
            ("Testing/*/cat", 2),
            ("Testing/*/horse", 3),
        ):
            for side, size in (("Speckle_images", (14400,)), ("Original_images", (92, 92, 1))):
                file[group.replace("*", side)] = rng.integers(256, size=(count, *size), dtype="u1")
        cats = file["Testing/Speckle_images/cat"][:]
    text = PAGE.read_text("utf-8").replace("\\\n", "")
    (command,) = (line for line in text.splitlines() if "Data_1m.h5:" in line)
    done = cli(*shlex.split(command)[1:])
    assert done.exit_code == 0, done.output
    test = sb.load_dataset("glasgow")
    assert len(test) == 5 and test.target.shape[1:] == (92, 92)
    assert np.array_equal(test.speckle[:2], cats.reshape(2, 120, 120))
    assert len(objects("train", "val", name="glasgow")) == 20
