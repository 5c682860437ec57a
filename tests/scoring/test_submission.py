"""Another tool's files meet the targets that they were made for."""

import pytest

import scatterbench as sb
from data.lab_files import noise, save
from scatterbench.data.catalog import load_registry
from scatterbench.data.library import open_split
from scatterbench.scoring.submission import find_sets

pytestmark = pytest.mark.usefixtures("empty_cache")


def test_files_keep_their_order_where_objects_are_named_after_training_frames():
    shown = noise(40, (16, 16), top=250)
    again = shown[::-1] + noise(40, (16, 16), seed=1, top=4)
    splits = {"train": shown, "val": noise(4, (16, 16), seed=2), "test": again}
    for seed, (split, targets) in enumerate(splits.items(), 3):
        save(f"{split}/x/{{}}.png", noise(len(targets), seed=seed))
        save(f"{split}/y/{{}}.png", targets)
    sb.import_dataset("lab", "{split}/x", "{split}/y", keep_seen_objects=True)
    test = open_split(load_registry().datasets["lab"], "test")
    assert test.pairs().labels["object"][0] == "train/40"
    entries = find_sets("test/y", {"test": test}, [])["test"]
    assert [int(entry.path.stem) for entry in entries] == list(range(1, 41))
