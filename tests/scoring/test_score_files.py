import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.stats import pearsonr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from data.lab_files import noise, save
from scatterbench import score
from scatterbench.errors import InputError
from support import cli

TARGETS = noise(11, (14, 20))
MADE = TARGETS // 2 + noise(11, (14, 20), seed=1, top=100)


def psnr(made, targets=TARGETS / 255):
    return [peak_signal_noise_ratio(t, m, data_range=1) for m, t in zip(made, targets, strict=True)]


def test_folders_pair_by_name_and_match_the_libraries():
    save("made/{}.png", MADE)
    save("targets/{:03}.bmp", TARGETS)
    done = cli("score", "made", "targets", "--json")
    scored, pairs = json.loads(done.stdout), list(zip(MADE / 255, TARGETS / 255, strict=True))
    expected = {
        "psnr": psnr(MADE / 255),
        "ssim": [structural_similarity(m, t, data_range=1) for m, t in pairs],
        "pcc": [pearsonr(m.ravel(), t.ravel())[0] for m, t in pairs],
    }
    assert scored["n"] == 11
    for metric, values in expected.items():
        assert scored[metric]["mean"] == pytest.approx(np.mean(values), abs=1e-5)
        assert scored[metric]["min"] == pytest.approx(min(values), abs=1e-5)
    assert f"{scored['pcc']['mean']:.4f}" in cli("score", "made", "targets").stdout


@given(gain=st.floats(0.01, 3), offset=st.floats(-1, 1))
def test_reconstructions_are_clipped_and_never_rescaled(gain, offset):
    made = gain * (MADE[:2] / 255) + offset
    expected = psnr(made.clip(0, 1), TARGETS[:2] / 255)
    assert score(made, TARGETS[:2]).scores["psnr"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("made", "targets", "options"),
    [
        (MADE * 1.0, TARGETS * 1.0, {}),
        (MADE / 255, TARGETS * 1.0, {}),
        (MADE / 127.5 - 1, TARGETS / 127.5 - 1, {}),
        (MADE * np.uint16(257), TARGETS / 255, {}),
        (MADE * np.uint16(16), TARGETS * np.uint16(16), {"target_range": (0, 4080)}),
        (MADE, 255 - TARGETS, {"invert_target": True}),
        (MADE, TARGETS.repeat(2, 1).repeat(2, 2), {"target_size": (14, 20)}),
        (MADE.reshape(11, -1), TARGETS[:, None], {"reconstruction_shape": (14, 20)}),
    ],
)
def test_units_and_layout_do_not_change_the_score(made, targets, options):
    scored = score(made, targets, **options)
    assert scored.scores["psnr"] == pytest.approx(psnr(MADE / 255), abs=1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.uint16, np.int64])
def test_an_unclear_scale_is_refused_with_the_flag_that_fixes_it(dtype):
    savemat("made.mat", {"out": MADE.transpose(1, 2, 0).astype(dtype)})
    save("targets/{}.png", TARGETS)
    command = ["score", "made.mat", "targets", "--reconstruction-axes", "HWN"]
    refusal = cli(*command)
    assert (refusal.exit_code, "made.mat" in refusal.stderr) == (2, True)
    flag = re.search(r"--reconstruction-range \S+", refusal.stderr)[0].split()
    scored = json.loads(cli(*command, "--json", *flag).stdout)
    assert scored["psnr"]["mean"] == pytest.approx(np.mean(psnr(MADE / 255)), abs=1e-4)


def test_single_and_black_images():
    assert score(MADE[0], TARGETS[0]).scores["psnr"] == pytest.approx(psnr(MADE / 255)[:1])
    assert score(0 * MADE, TARGETS).scores["psnr"] == pytest.approx(psnr(0.0 * MADE))


def test_frames_of_one_target_are_one_object():
    assert len(set(score(MADE[:6], TARGETS[[0, 1] * 3]).labels["object"])) == 2


@pytest.mark.parametrize(
    ("made", "targets", "cause"),
    [
        (MADE[:10], TARGETS, "Unequal counts"),
        (MADE[:, :12], TARGETS, "12×20.*14×20"),
        (MADE * np.nan, TARGETS, "NaN"),
        (MADE, TARGETS * np.uint16(16), "--target-range 0:4095"),
        (MADE[:, :12, :12].reshape(11, -1), TARGETS, "--reconstruction-axes NP"),
        (MADE, TARGETS.clip(0, 240) * 1.0, "--target-range 0:255"),
        (MADE / 255, TARGETS / 127.5 - 1, "--reconstruction-range"),
    ],
)
def test_refusals(made, targets, cause):
    with pytest.raises(InputError, match=cause):
        score(made, targets)


def test_a_target_range_is_not_forced_on_reconstructions_that_exceed_it():
    with pytest.raises(InputError, match="--reconstruction-range 0:65535"):
        score(MADE * np.uint16(257), TARGETS * np.uint16(16), target_range=(0, 4080))


def test_tiny_frames_are_still_scored():
    made, targets = MADE[:, :5, :5] / 255, TARGETS[:, :5, :5] / 255
    assert score(made, targets).scores["psnr"] == pytest.approx(psnr(made, targets), abs=1e-4)


def test_a_missing_reconstruction_is_not_passed_over():
    save("made/{}.png", MADE[:10])
    save("targets/{}.png", TARGETS)
    with pytest.raises(InputError, match=r"no reconstruction for targets.11\.png"):
        score(Path("made"), "targets")


@pytest.mark.parametrize("brightness", [1, 0.4])
def test_reconstructions_from_minus_one_to_one_are_refused_with_that_range(brightness):
    made, targets = brightness * MADE / 255, brightness * TARGETS / 255
    with pytest.raises(InputError, match="--reconstruction-range -1:1"):
        score(2 * made - 1, targets)
    scored = score(2 * made - 1, targets, reconstruction_range=(-1, 1))
    assert scored.scores["psnr"] == pytest.approx(psnr(made, targets), abs=1e-4)


@pytest.mark.parametrize("flags", [(), ("--target-range", "0:1")])
def test_targets_from_minus_one_to_one_are_refused_with_that_range(flags):
    np.savez("d.npz", made=MADE, signed=TARGETS / 127.5 - 1)
    command = ["score", "d.npz:made", "d.npz:signed", "--json"]
    assert "--target-range -1:1" in cli(*command, *flags).stderr
    scored = json.loads(cli(*command, "--target-range", "-1:1").stdout)
    assert scored["psnr"]["mean"] == pytest.approx(np.mean(psnr(MADE / 255)), abs=1e-4)
