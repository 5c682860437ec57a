"""Frames of one object stay in one split though their pixels differ. Look-alikes stay apart."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from data.lab_files import noise, save, stored
from scatterbench import score
from scatterbench.data.importing.importer import import_dataset
from scatterbench.errors import InputError
from scatterbench_datasets.objects import mnist
from scatterbench_datasets.targets import Display

pytestmark = pytest.mark.usefixtures("empty_cache")
DIGITS = mnist().images


def camera(frames, sigma=2):
    noisy = frames + np.random.default_rng(0).normal(0, sigma, frames.shape)
    return noisy.round().clip(0, 255).astype(np.uint8)


def smooth(count):
    fields = ndimage.gaussian_filter(noise(count, (24, 24), seed=2) - 127.5, (0, 2, 2))
    return camera(128 + 50 * fields / fields.std(), 0)


def on_a_background(digits):
    return 0.6 * ndimage.zoom(smooth(1)[0], 28 / 24) + 0.3 * digits


def recompressed(frames, quality):
    files = [io.BytesIO() for _ in frames]
    for frame, file in zip(frames, files, strict=True):
        Image.fromarray(frame).save(file, "JPEG", quality=quality)
    return np.array([Image.open(file) for file in files])


def filmed(objects, frames, speed):
    shifts = speed * (np.arange(frames) - frames / 2)
    clips = [ndimage.shift(o, (0, s), order=1, mode="nearest") for o in objects for s in shifts]
    return camera(np.array(clips))


def import_rows(targets, tested=None, speckle=None, **options):
    """The source's rows in each split, and the object of each row that was kept."""
    speckle = noise(len(targets)) if speckle is None else speckle.copy()
    speckle[:, 0, 2], speckle[:, 0, 3] = divmod(np.arange(len(targets)), 256)
    parts = {"train": slice(None)} if tested is None else {"train": ~tested, "test": tested}
    for split, rows in parts.items():
        np.savez(f"d-{split}", x=speckle[rows], y=targets[rows])
    import_dataset("lab", "d-{split}.npz:x", "d-{split}.npz:y", **options)
    rows, objects = {}, {}
    for split, pairs in stored().items():
        rows[split] = pairs.speckle[:, 0, 2:4] @ np.array([256, 1])
        objects.update(zip(rows[split], pairs.labels["object"], strict=True))
    return rows, objects


def assert_objects(targets, shown):
    _, objects = import_rows(targets)
    found = [objects[row] for row in range(len(targets))]
    assert len(set(zip(found, shown, strict=True))) == len(set(found)) == len(set(shown))


SCENES = {
    "sparse": DIGITS[:20],
    "smooth": smooth(20),
    "white noise": noise(20, (16, 16), seed=3),
    "fixed background": on_a_background(DIGITS[:20]),
}
EXPOSURES = {
    "read noise": lambda frames, rng: camera(frames, 4),
    "shot noise": lambda frames, rng: camera(rng.poisson(frames * 3.0) / 3, 0),
    "drift": lambda frames, rng: camera(frames * rng.uniform(0.6, 1, (len(frames), 1, 1))),
}


@pytest.mark.parametrize("exposure", EXPOSURES)
@pytest.mark.parametrize("scene", SCENES)
def test_repeated_exposures_in_any_order_are_one_object(scene, exposure):
    rng = np.random.default_rng(1)
    shown = rng.permutation(np.arange(20).repeat(rng.integers(1, 25, 20)))
    assert_objects(EXPOSURES[exposure](SCENES[scene][shown], rng), shown)


@pytest.mark.parametrize("repeats", [2, 12])
@pytest.mark.parametrize("jitter", [0.3, 0.5])
@pytest.mark.parametrize("scene", ["sparse", "smooth"])
def test_exposures_that_jitter_are_one_object(scene, jitter, repeats):
    rng = np.random.default_rng(1)
    shown = rng.permutation(np.arange(20).repeat(repeats))
    shifts = rng.uniform(-jitter, jitter, (len(shown), 2))
    frames = zip(1.0 * SCENES[scene][shown], shifts, strict=True)
    assert_objects(camera(np.array([ndimage.shift(*f, mode="nearest") for f in frames])), shown)


@pytest.mark.parametrize("repeats", [1, 10])
@pytest.mark.parametrize(("scene", "gain"), [("sparse", 4), ("smooth", 1.6)])
def test_an_exposure_that_saturates_is_of_the_same_object(scene, gain, repeats):
    order = np.random.default_rng(1).permutation(40 * repeats)
    both = np.r_[0.8 * SCENES[scene], float(gain) * SCENES[scene]]
    assert_objects(camera(both[order % 40]), order % 20)


@pytest.mark.parametrize("speed", [0, 0.2, 0.6])
@pytest.mark.parametrize("scene", ["sparse", "smooth"])
def test_a_clip_of_a_moving_object_is_one_object(scene, speed):
    assert_objects(filmed(SCENES[scene], 10, speed), np.arange(20).repeat(10))


def test_a_shuffled_video_of_slow_objects_is_put_together():
    order = np.random.default_rng(0).permutation(200)
    assert_objects(filmed(SCENES["smooth"], 10, 0.2)[order], order // 10)


def test_a_video_dealt_out_to_folders_leaves_no_tested_clip_in_training():
    clips, speckle = filmed(SCENES["smooth"], 10, 1), noise(200)
    for row in range(200):
        split = "test" if row < 50 and row % 10 > 6 else "train"
        save(f"{split}/x/{{}}.png", speckle[[row]], row)
        save(f"{split}/y/{{}}.png", clips[[row]], row)
    splits = import_dataset("lab", "{split}/x", "{split}/y").splits
    assert (splits["train"]["n"] + splits["val"]["n"], splits["test"]["n"]) == (150, 15)


@pytest.mark.parametrize("quality", [95, 40])
@pytest.mark.parametrize("targets", [DIGITS[:90], smooth(90), Display(96, 128).show(DIGITS[:90])])
def test_a_recompressed_copy_of_a_tested_pair_does_not_train(targets, quality):
    both = np.r_[targets, recompressed(targets[:20], quality)]
    rows, _ = import_rows(both, np.arange(110) >= 90)
    assert sorted([*rows["train"], *rows["val"]]) == list(range(20, 90))


def test_seen_objects_may_be_kept_but_never_their_recompressed_frames():
    speckle = noise(50, (32, 32))
    speckle[40:45] = recompressed(speckle[:5], 75)
    rows, _ = import_rows(
        DIGITS[np.r_[:40, :10]], np.arange(50) >= 40, speckle, keep_seen_objects=True
    )
    assert sorted([*rows["train"], *rows["val"]]) == list(range(5, 40))


def discs():
    y, x = np.indices((32, 32))
    centres = np.random.default_rng(0).permutation(np.argwhere(np.ones((20, 20)))) + 6
    return np.array([255 * (np.hypot(y - i, x - j) < 5) for i, j in centres], np.uint8)


def point_sources(count):
    frames = np.zeros((count, 64 * 64), np.uint8)
    frames[range(count), np.random.default_rng(0).permutation(64 * 64)[:count]] = 255
    return frames.reshape(-1, 64, 64)


@pytest.mark.parametrize(
    "targets",
    [
        DIGITS[mnist().categories == "1"],
        DIGITS[mnist().categories[:1000].argsort(kind="stable")],
        Display(16, 16).show(DIGITS[:1000]),
        camera(DIGITS[:1000], 8),
        camera(on_a_background(DIGITS[:1000]), 1),
        point_sources(500),
        discs(),
    ],
    ids=["ones", "sorted", "small", "noisy", "fixed background", "points", "discs"],
)
def test_look_alikes_stay_apart_even_if_their_speckles_are_alike(targets):
    hazy = camera(np.repeat(noise(1), len(targets), axis=0), 1)
    _, objects = import_rows(targets, speckle=hazy)
    assert len(set(objects.values())) > 0.99 * len(targets)


def test_scores_of_repeated_exposures_are_of_one_object():
    targets = camera(DIGITS[:8].repeat(5, axis=0))
    assert len(set(score(targets // 2, targets).labels["object"])) == 8


def test_one_long_video_is_split_only_on_request():
    video = camera(np.array([ndimage.rotate(DIGITS[0], t, reshape=False) for t in range(90)]))
    np.savez("all.npz", x=255 - video, y=video)
    with pytest.raises(InputError, match=r"1 distinct object.*--keep-seen-objects"):
        import_dataset("lab", "all.npz:x", "all.npz:y")
    for split, part in zip(("train", "val", "test"), np.split(video, 3), strict=True):
        np.savez(f"d-{split}", x=255 - part, y=part)
    imported = import_dataset("lab", "d-{split}.npz:x", "d-{split}.npz:y", keep_seen_objects=True)
    assert min(metadata["n"] for metadata in imported.splits.values()) >= 25
