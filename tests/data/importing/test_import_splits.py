"""Splits, conditions and sequences: nothing that is tested has been trained on."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from data.lab_files import assert_holds, noise, save, stored
from scatterbench.data.catalog import load_registry
from scatterbench.data.importing.importer import import_dataset
from scatterbench.errors import InputError
from support import cli

pytestmark = pytest.mark.usefixtures("empty_cache")
X, Y = noise(30), noise(30, (9, 7), seed=1)


def contents(frames):
    return {frame.tobytes() for frame in frames}


def import_stacks(x, y, **options):
    np.savez("d.npz", **{f"x{s}": v for s, v in x.items()}, **{f"y{s}": v for s, v in y.items()})
    return import_dataset("lab", "d.npz:x{split}", "d.npz:y{split}", replace=True, **options)


def test_a_held_out_medium_is_new_in_both_object_and_medium():
    media = {c: noise(12, seed=c + 10) for c in (1, 2, 3)}
    for split, rows in (("train", slice(9)), ("val", slice(9, 12))):
        save(f"targets/{split}/{{}}.png", Y[rows])
        for condition, frames in media.items():
            save(f"raw data/220grit{condition}/{split}/{{}}.tif", frames[rows])
    speckle, target = "raw data/220grit{condition}/{split}/{id}.tif", "targets/{split}/{id}.png"
    done = cli("data", "import", "lab", "--speckle", speckle, "--target", target, "--unseen", 3)
    assert done.exit_code == 0
    assert "val serves as test" in done.stdout
    splits = stored()
    assert {s: len(p) for s, p in splits.items()} == {"train": 16, "val": 2, "test": 6, "unseen": 3}
    np.testing.assert_array_equal(splits["unseen"].speckle, media[3][9:])
    np.testing.assert_array_equal(splits["unseen"].target, Y[9:12])
    assert contents(splits["test"].speckle) == contents([*media[1][9:], *media[2][9:]])
    assert not contents(splits["train"].target) & contents(splits["val"].target)
    suite = load_registry().suites["lab"]
    assert ([s.name for s in suite.sets], suite.clips) == (["test", "unseen"], None)
    assert load_registry().datasets["lab"].origin == "measured"


@given(shown=st.lists(st.integers(0, 9), max_size=25), seed=st.integers(0, 9))
def test_made_splits_never_share_a_target(shown, seed):
    targets = Y[[0, 1, 2, *shown]]
    np.savez("d.npz", x=X[: len(targets)], y=targets)
    import_dataset("lab", "d.npz:x", "d.npz:y", seed=seed, replace=True)
    assert_holds(X[: len(targets)] / 255, targets / 255)
    for first, second in combinations(stored().values(), 2):
        assert not contents(first.target) & contents(second.target)


def test_the_seed_alone_decides_the_made_splits():
    digests = [import_stacks({"train": X}, {"train": Y}, seed=s).splits for s in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]
    assert [metadata["n"] for metadata in digests[0].values()] == [24, 3, 3]


def test_unseen_without_given_splits_holds_the_test_objects():
    save("y/{}.png", Y[:10])
    for condition, frames in zip(("0.5 g", "1 g", "2 g"), np.split(X, 3), strict=True):
        save(f"{condition}/{{}}.png", frames)
    import_dataset("lab", "{condition} g", "y", unseen=[0.5])
    splits = stored()
    assert contents(splits["unseen"].target) == contents(splits["test"].target)
    assert contents(splits["unseen"].speckle) < contents(X[:10])
    assert set(splits["train"].labels["condition"]) == {"1", "2"}


@pytest.mark.parametrize("trained", ["train", "val"])
def test_a_frame_in_both_is_kept_out_of_training(trained):
    # The copy has another target, so only the frame itself can give it away.
    imported = import_stacks({trained: X[:8], "test": X[7:12]}, {trained: Y[:8], "test": Y[8:13]})
    splits = stored()
    assert contents([*splits["train"].speckle, *splits["val"].speckle]) == contents(X[:7])
    assert contents(splits["test"].speckle) == contents(X[7:12])
    assert any(f"d.npz:x{trained} (frame 8)" in note for note in imported.notes)


def test_a_tested_object_is_kept_out_of_training_unless_asked():
    x, y = {"train": X[:8], "test": X[8:12]}, {"train": Y[:8], "test": Y[6:10]}
    for keep, expected in ((False, Y[:6]), (True, Y[:8])):
        import_stacks(x, y, keep_seen_objects=keep)
        assert contents([*stored()["train"].target, *stored()["val"].target]) == contents(expected)
    with pytest.raises(InputError, match="--keep-seen-objects"):
        import_stacks(x, {"train": Y[[0, 1, 2, 3] * 2], "test": Y[:4]})


def test_other_split_names_must_be_explained():
    x, y = ({"train": a[:8], "Day2": a[8:12], "dark": a[12:]} for a in (X, Y))
    with pytest.raises(InputError, match=r"'Day2'.*--split-name"):
        import_stacks(x, y)
    import_stacks(x, y, split_names={"day2": "test", "dark": "skip"})
    assert_holds(X[:12] / 255, Y[:12] / 255)
    np.testing.assert_array_equal(stored()["test"].speckle, X[8:12])


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize("moving", [False, True])
def test_sequences_stay_whole_and_in_order(stacked, moving):
    clips = noise(44).reshape(4, 11, 12, 20)
    scenes = noise(44, seed=1).reshape(clips.shape)
    Path("x").mkdir()
    for number, clip in enumerate(clips):
        if stacked:
            tifffile.imwrite(f"x/{number}.tif", clip)
        else:
            save(f"x/{number}/{{}}.png", clip)
        save(
            f"y/{number}_{{}}.png" if moving else f"y/{number}.png",
            scenes[number, : 1 + 10 * moving],
        )
    target = "y/{id}_{frame}.png" if moving else "y"
    import_dataset("lab", "x" if stacked else "x/{id}/{frame}.png", target, sequences=stacked)
    seen = []
    for pairs in stored().values():
        for rows in pairs.sequences():
            sequence = pairs.take(rows)
            seen.append(number := int(sequence.labels["object"][0]))
            np.testing.assert_array_equal(sequence.speckle, clips[number])
            np.testing.assert_array_equal(sequence.target, scenes[number, np.arange(11) * moving])
            assert sequence.labels["frame"].tolist() == list(range(11))
    assert sorted(seen) == [0, 1, 2, 3]
    assert load_registry().suites["lab"].clips == "lab"
