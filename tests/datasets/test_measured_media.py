"""The datasets that are computed through measured media."""

import numpy as np
import pytest

import scatterbench as sb
from scatterbench_datasets import bent_fiber, objects
from scatterbench_datasets.packaged import packaged


def test_the_fibre_gives_the_light_that_its_authors_arrays_say():
    stored, scene = packaged("bent-fiber"), np.random.default_rng(0).random((1, 35, 35))
    leaving = stored["matrices"][20] @ np.tensordot(stored["input_modes"], np.sqrt(scene[0]))
    fields = [np.tensordot(half, stored["output_modes"].conj(), 1) for half in np.split(leaving, 2)]
    light = bent_fiber.transmit(scene, stored["deformation_um"][[20]])[0] / bent_fiber.EXPOSURE
    np.testing.assert_allclose(light, sum(np.abs(field) ** 2 for field in fields), rtol=1e-4)


def test_the_press_has_new_digits_and_validation_stops_halfway():
    pressing, val, train = (
        sb.load_dataset("bent-fiber-live", split, preset="smoke")
        for split in ("pressing", "val", "train")
    )
    labels = pressing.labels
    assert labels["deformation_um"].tolist() == [um for um in range(0, 71, 2) for _ in range(2)]
    assert len(set(labels["object"])) == len(pressing)
    assert labels["deformation_um"][labels["part"] == "last"].tolist() == [70, 70]
    assert (val.labels["deformation_um"].max(), train.labels["deformation_um"].max()) == (34, 0)
    assert set(labels["object"]).isdisjoint([*val.labels["object"], *train.labels["object"]])


def test_no_garment_or_photograph_is_in_two_splits():
    splits = ("train", "val", "fashion", "photos")
    seen = [set(sb.load_dataset("lensless", s, preset="smoke").labels["object"]) for s in splits]
    assert len(set().union(*seen)) == sum(map(len, seen))
    assert len(seen[-1]) == len(objects.PHOTOGRAPHS["test"])


@pytest.mark.parametrize("name", ["bent-fiber", "bent-fiber-live", "lensless"])
def test_their_origin_is_shown(name):
    lines = []
    sb.show_dataset(name, preset="smoke", say=lines.append)
    assert lines[0] == f"{name}: measured medium, computed frames"
