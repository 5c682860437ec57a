import hashlib
import subprocess
import sys
from functools import cache
from pkgutil import resolve_name

import numpy as np
import pytest
import scipy.stats

import scatterbench as sb
import scatterbench_datasets
from scatterbench.plugin.options import preset_values
from scatterbench.protocol.metrics import pcc, psnr, ssim
from scatterbench_datasets import chunks, mist, objects
from scatterbench_datasets.mist_datasets import DISPLAY

SPECS = {spec.name: spec for spec in scatterbench_datasets.scatterbench_datasets()}

# Of the smoke preset at seed 0: the mean speckle, the mean target and the frames' SHA-256.
# If one changes, so do everyone's results: give the dataset a new version.
PINNED = {
    ("mist-digits", "1"): (40.529, 9.005, "7f59bca382363eeb"),
    ("mist-shapes", "1"): (43.092, 9.204, "c7cba5634733ba7d"),
    ("mist-sequences", "1"): (45.815, 10.287, "08058a8ebc4ed759"),
    ("diffuser", "1"): (72.858, 33.958, "055a6bff89f06ac8"),
    ("fiber", "1"): (29.085, 33.316, "39950269420f4e26"),
    ("bent-fiber", "1"): (8.078, 21.454, "e90ec84015ba46a0"),
    ("bent-fiber-live", "1"): (8.373, 23.379, "45066f2e210e4c72"),
    ("lensless", "1"): (10688.112, 37.471, "154b91b0189df961"),
}


def build(name, split, seed=0, **sizes):
    options = preset_values(SPECS[name].options, "smoke") | sizes
    return resolve_name(SPECS[name].target)(split, seed, **options)


smoke = cache(build)


def frames_of(pairs):
    return [s.tobytes() + t.tobytes() for s, t in zip(pairs.speckle, pairs.target, strict=True)]


def fingerprint(name):
    splits = [smoke(name, split) for split in SPECS[name].splits]
    speckle = np.concatenate([pairs.speckle for pairs in splits])
    target = np.concatenate([pairs.target for pairs in splits])
    digest = hashlib.sha256(speckle.tobytes() + target.tobytes()).hexdigest()[:16]
    return round(float(speckle.mean()), 3), round(float(target.mean()), 3), digest


@pytest.mark.parametrize("name", SPECS)
def test_the_data_are_pinned(name):
    assert fingerprint(name) == PINNED[name, SPECS[name].version]


@pytest.mark.parametrize("name", SPECS)
def test_frames_depend_on_the_seed_and_not_on_sizes_chunks_or_threads(name, monkeypatch):
    split = SPECS[name].splits[-1]
    small = set(frames_of(smoke(name, split)))
    monkeypatch.setattr(chunks, "CHUNK_FRAMES", 13)
    monkeypatch.setattr(chunks, "MOST_THREADS", 1)
    sizes = preset_values(SPECS[name].options, "smoke")
    more = {key: size + 1 for key, size in sizes.items() if key not in SPECS[name].added_options}
    # More frames at each step make another course of the press.
    more.pop("each_step", None)
    assert small < set(frames_of(build(name, split, **more)))
    assert not small & set(frames_of(build(name, split, seed=1)))


def test_no_object_crosses_between_training_validation_and_testing():
    seen = {"train": set(), "val": set(), "test": set()}
    for name, spec in SPECS.items():
        for split in spec.splits:
            seen.get(split, seen["test"]).update(smoke(name, split).labels["object"])
    assert len(set.union(*seen.values())) == sum(map(len, seen.values()))


def test_a_mist_target_is_its_digit_turned_and_flipped():
    pairs = smoke("mist-digits", "test")
    ids = pairs.labels["object"]
    turned = [np.flipud(np.rot90(DISPLAY.show(image))) for image in objects.mnist().images[ids]]
    np.testing.assert_array_equal(pairs.target, turned)
    np.testing.assert_array_equal(pairs.labels["category"], objects.mnist().categories[ids])


@pytest.mark.parametrize(
    ("split", "moves"), [("still", [False] * 8), ("moving", [True] * 4), ("val", [False, True] * 2)]
)
def test_a_sequence_shows_one_object_still_or_moving(split, moves):
    pairs = smoke("mist-sequences", split)
    sequences = [pairs.take(list(frames)) for frames in pairs.sequences()]
    assert [bool(np.ptp(s.target, axis=0).any()) for s in sequences] == moves
    for sequence in sequences:
        assert len(set(sequence.labels["object"])) == 1
        assert sequence.labels["frame"].tolist() == list(range(len(sequence)))


def test_the_speckle_scores_as_published_for_real_mist():
    pairs = build("mist-digits", "test", test=1400)
    images = list(zip(pairs.speckle / 255, pairs.target / 255, strict=True))
    scores = {metric: np.array([metric(*pair) for pair in images]) for metric in (psnr, ssim, pcc)}
    assert scores[psnr].mean() == pytest.approx(15.53, abs=0.5)
    assert 3.0 < scores[psnr].std() < 4.2
    assert scores[ssim].mean() == pytest.approx(0.0725, abs=0.015)
    assert scores[pcc].mean() == pytest.approx(0.334, abs=0.03)
    assert np.corrcoef(scores[pcc], pairs.labels["optical_depth"])[0, 1] < -0.7


@pytest.mark.parametrize("suite", scatterbench_datasets.scatterbench_suites(), ids=lambda s: s.name)
def test_a_suite_scores_only_test_splits_that_exist(suite):
    assert {"train", "val"} < set(SPECS[suite.dataset].splits)
    for scored in suite.sets:
        assert scored.split in set(SPECS[scored.dataset].splits) - {"train", "val"}


@pytest.mark.parametrize("package", ["datasets", "ridge", "speckle_correlation", "dehaze"])
def test_specs_load_without_numpy(package):
    code = f"import sys, scatterbench_{package}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("name", SPECS)
def test_an_option_changes_no_split_that_it_does_not_name(name):
    spec = SPECS[name]
    for split in {*spec.splits[:2], spec.splits[-1]}:
        others = {n: o for n, o in spec.options.items() if o.splits and split not in o.splits}
        changed = {n: option.value("smoke") + 1 for n, option in others.items()}
        assert frames_of(build(name, split, **changed)) == frames_of(smoke(name, split))


def test_depth_is_the_mean_optical_depth():
    usual, thick = smoke("mist-digits", "test"), build("mist-digits", "test", depth=4.0)
    mean = scipy.stats.weibull_min(mist.DEPTH_SHAPE, scale=mist.DEPTH_SCALE).mean()
    ratio = thick.labels["optical_depth"] / usual.labels["optical_depth"]
    np.testing.assert_allclose(ratio * mean, 4, rtol=1e-3)
    np.testing.assert_array_equal(thick.target, usual.target)


@pytest.mark.parametrize(
    ("name", "split"),
    [("mist-digits", "test"), ("diffuser", "test"), ("fiber", "val"), ("lensless", "fashion")],
)
def test_photons_set_the_shot_noise(name, split):
    clean, noisy = (sb.as_float(build(name, split, photons=n).speckle) for n in (10**9, 200))
    lit = (clean > 0.1) & (clean < 0.7)
    expected = clean[lit].mean() / 200 + (4 / 200) ** 2
    assert np.var((noisy - clean)[lit]) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("kind", ["fashion", "photos"])
def test_other_objects_stay_in_their_split_and_get_their_own_mist(kind):
    train, test = (build("mist-digits", split, objects=kind) for split in ("train", "test"))
    for label in ("object", "optical_depth"):
        assert not set(train.labels[label]) & set(test.labels[label])
    for name in ("diffuser", "fiber", "bent-fiber"):
        assert (build(name, "val", objects=kind).speckle == 255).mean() < 0.002
