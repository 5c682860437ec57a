import json
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import scatterbench as sb
from scatterbench.protocol.limits import MAX_WEIGHTS_BYTES
from scatterbench.scoring.scores import build_set
from support import ROOT, cli, run_toy, write

pytestmark = pytest.mark.usefixtures("toy")


def edited(run, place, change):
    content = json.loads(run.path.read_text())
    *parents, last = [int(key) if key.isdigit() else key for key in place.split(".")]
    holder = content
    for key in parents:
        holder = holder[key]
    holder[last] = change(holder[last])
    return write("edited.json", json.dumps(content))


def test_results_as_they_are_written_pass():
    run_toy("methods.py:Net", ["toy", "toy-clips"])
    outcome = cli("verify", "results")
    assert (outcome.exit_code, outcome.stdout.count("its protocol is the suite's")) == (0, 8)


@pytest.mark.parametrize(
    "place",
    [
        "sets.test.summary.psnr.mean",
        "sets.test.scores.ssim.3",
        "sets.rare.summary.pcc.min",
        "sets.test.labels.object.0",
        "timing.latency_ms.median",
        "timing.latency_ms.mean",
        "timing.throughput_fps",
        "protocol.sets.test.n",
        "protocol.data_seed",
        "protocol.version",
    ],
)
def test_an_edited_figure_is_rejected(place):
    def step(value):
        return value + 500 if isinstance(value, int) else value * 1.001 + 0.001

    outcome = cli("verify", edited(run_toy("methods.py:Net")[0], place, step))
    assert (outcome.exit_code, "REJECTED" in outcome.stdout) == (1, True)


def test_a_result_of_an_unknown_suite_is_not_passed():
    run = run_toy("methods.py:Offset")[0]
    unknown = edited(run, "protocol.suite", str.capitalize)
    for flags in ([], ["--rescore"], [run.path]):
        outcome = cli("verify", unknown, *flags)
        assert (outcome.exit_code, "NOT CHECKED, the suite Toy" in outcome.stdout) == (3, True)
    assert not sb.verify(unknown).passed
    write("leaderboards/submitted/a.json", unknown.read_text())
    build = runpy.run_path(str(ROOT / "leaderboards/build.py"))["main"]
    refusal = CliRunner().invoke(build, ["--root", "."])
    assert (refusal.exit_code, "a.json: the suite Toy" in refusal.output) == (1, True)


def test_scores_forged_with_their_summaries_fall_to_rescoring():
    result = run_toy("methods.py:Counting", "toy-clips")[0].result
    honest = result.sets["clips"]
    scores = honest.scores | {"psnr": [value + 0.1 for value in honest.scores["psnr"]]}
    forged = build_set(honest.labels, scores, {"flicker": honest.stability["flicker"]})
    result.model_copy(update={"sets": {"clips": forged}}).save(Path("forged.json"))
    assert sb.verify("forged.json").passed
    assert (
        "psnr on clips comes out differently" in sb.verify("forged.json", rescore=True).problems[0]
    )


def test_rescoring_uses_the_code_of_the_time_and_is_recorded():
    run = run_toy("methods.py:Noisy")[0]
    code = Path("methods.py").read_text()
    write("methods.py", code.replace("0.01 * noise", "0.5 * noise"))
    verdict = sb.verify(run.path, rescore=True, record=True, device="cpu")
    assert (verdict.passed, verdict.level, set(verdict.shifts.values())) == (True, "weights", {0})
    write("methods.py", code)
    assert run_toy("methods.py:Noisy")[0].result.verification.level == "weights"


def test_a_stranger_can_rescore_from_exported_weights(monkeypatch, tmp_path):
    run, other = run_toy("methods.py:Net", seed=[0, 1])
    assert cli("export", run.path, "--out", "net.safetensors").exit_code == 0
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(tmp_path / "elsewhere"))
    given = ["--weights", "net.safetensors", "--method", "methods.py:Net"]
    assert "the weights give the same scores" in cli("verify", run.path, *given).stdout
    assert cli("verify", other.path, *given).exit_code == 1
    assert "not in the cache" in cli("verify", run.path, "--rescore").stderr


def test_reconstructions_are_rescored():
    from toy.data import build

    run, speckle = run_toy("methods.py:Offset")[0], build("test", 0).speckle
    for offset, code in ((0.09, 0), (0.091, 1)):
        np.savez("frames.npz", test=speckle - np.float32(offset))
        assert cli("verify", run.path, "--reconstructions", "frames.npz").exit_code == code
    np.savez("frames.npz", other=speckle)
    assert "It holds: other" in cli("verify", run.path, "--reconstructions", "frames.npz").stderr


def test_reconstructions_and_weights_are_measured_before_they_are_read():
    run = run_toy("methods.py:Offset")[0]
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("test.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (8, 1 << 20, 1 << 20)}
        np.lib.format.write_array_header_1_0(member, header)
    with Path("huge.safetensors").open("wb") as file:
        file.truncate(MAX_WEIGHTS_BYTES + 1)
    for flag, file, cause in (
        ("--reconstructions", "huge.npz", "It holds: test (8, 1048576, 1048576)"),
        ("--reconstructions", "huge.safetensors", "is not an .npz"),
        ("--weights", "huge.safetensors", "limit of 8,192 MiB"),
    ):
        outcome = cli("verify", run.path, flag, file)
        assert (outcome.exit_code, cause in outcome.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format": 99}', "newer scatterbench")],
)
def test_a_file_that_is_no_result_is_named(text, cause):
    outcome = cli("verify", write("odd.json", text))
    assert outcome.exit_code == 2
    assert "odd.json" in outcome.stderr
    assert cause in outcome.stderr
