import json
import zlib
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import made_up
from scatterbench import InputError, load_result
from scatterbench.cli.main import main
from scatterbench.protocol import packing
from scatterbench.scoring.scores import as_stored
from support import ROOT

FILE = Path("result.json")


def edited(change, packed=False):
    made_up.result(suite="generalization").save(FILE, packed=packed)
    content = json.loads(FILE.read_text())
    change(content)
    FILE.write_text(json.dumps(content))
    return FILE


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("suite", ["generalization", "temporal"])
@pytest.mark.parametrize("error", [None, "No."])
def test_saving_loses_nothing(packed, suite, error):
    result = made_up.result(suite=suite, error=error)
    result.save(FILE, packed=packed)
    assert load_result(FILE) == result


def test_a_part_is_stored_once_and_read_from_its_whole():
    sets = load_result(edited(lambda content: None)).sets
    assert not {"labels", "scores"} & json.loads(FILE.read_text())["sets"]["star"].keys()
    stars = np.equal(sets["shapes"].labels["category"], "star")
    assert sets["star"].scores["psnr"] == np.compress(stars, sets["shapes"].scores["psnr"]).tolist()


def test_the_leaderboards_stay_under_40_mb():
    assert sum(file.stat().st_size for file in ROOT.glob("leaderboards/**/*.*")) < 40e6


@given(st.lists(st.floats(-99, 99).map(lambda x: round(x, 7)), min_size=1, max_size=20))
def test_rounding_keeps_the_scores_and_their_spread(scores):
    error = np.abs(np.subtract(as_stored(scores, 2), scores)).max()
    assert error <= min(5e-4, np.ptp(scores) / 200) + 1e-12


def test_packed_lists_are_refused_by_the_size_that_they_expand_to(monkeypatch):
    monkeypatch.setattr(packing, "MAX_RESULT_BYTES", 1 << 20)
    bomb = b64encode(zlib.compress(b"{}" + b" " * (2 << 20))).decode()
    with pytest.raises(InputError, match="past the limit of 1 MiB"):
        load_result(edited(lambda content: content.update(packed=bomb)))


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content.update(packed=content["packed"][:400]),
        lambda content: content.update(packed="not packed"),
        lambda content: content.update(packed=[1]),
        lambda content: content.pop("packed"),
        lambda content: content["sets"].pop("star"),
        lambda content: content["sets"]["shapes"].update(breakdown="colour"),
        lambda content: content["sets"]["star"].update(breakdown="object"),
    ],
)
def test_damage_is_bad_input(change):
    with pytest.raises(InputError, match=r"result\.json is damaged"):
        load_result(edited(change, packed=True))


@pytest.mark.parametrize("command", [["leaderboard"], ["verify"], ["compare", str(FILE)]])
def test_a_score_that_would_overflow_is_bad_input(command):
    edited(lambda content: content["sets"]["digits"]["scores"].update(psnr=[1e308] * 60))
    outcome = CliRunner().invoke(main, [*command, str(FILE)])
    assert outcome.exit_code == 2
    assert "sets.digits.scores.psnr.0" in outcome.stderr and "Traceback" not in outcome.stderr
