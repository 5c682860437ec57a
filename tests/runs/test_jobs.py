"""Trainings that run at once, and the threads that each of them keeps."""

import os
import signal
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scatterbench import InputError
from scatterbench.runs.executors import sharing, together
from scatterbench.runs.executors.sharing import Share, divide
from support import run_toy, start_cli, write

METHOD = "logged.py:Logged[train_steps=12]"
LOGGED = """
    import os, signal, time, torch
    from methods import Net

    def events():
        return [line.split() for line in open("calls")]

    class Logged(Net):
        def forward(self, speckle):
            kind = "train" if self.training and len(speckle) == 4 else len(speckle)
            with open("calls", "a") as log:
                log.write(f"{kind} {os.getpid()} {torch.get_num_threads()}\\n")
            if kind != "train":
                return super().forward(speckle)
            trainers = lambda: {pid for kind, pid, _ in events() if kind == "train"}
            steps = sum(event[:2] == ["train", str(os.getpid())] for event in events())
            deadline = time.time() + 30
            while steps > 3 and len(trainers()) < int(os.environ.get("MEET", 0)):
                assert time.time() < deadline
                time.sleep(0.01)
            if steps > 3 and os.path.exists("die"):
                os.remove("die")
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(float(os.environ.get("PAUSE", 0)))
            return super().forward(speckle) * float(open("gain").read())
"""


@pytest.fixture
def logged(toy, empty_cache, monkeypatch):
    write("logged.py", LOGGED)
    write("calls", "")
    write("gain", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def calls(kind):
    lines = [line.split() for line in Path("calls").read_text().splitlines()]
    return [(pid, int(threads)) for name, pid, threads in lines if name == kind]


def threads_of(runs):
    return [run.result.training.hardware.threads for run in runs]


def weights_of(runs):
    return [run.result.weights.sha256 for run in runs]


@pytest.mark.parametrize(
    ("kinds", "threads", "jobs", "expected"),
    [
        ("a", 16, None, [None]),
        ("aaaa", 2, None, [(2, 1)] * 4),
        ("aaa", 2, None, [(2, 1), (2, 1), None]),
        ("aaa", 16, None, [(3, 5)] * 3),
        ("ab", 2, None, [None] * 2),
        ("abc", 8, None, [(2, 4)] * 3),
        ("aa", 1, None, [None] * 2),
        ("ab", 8, 4, [(2, 4)] * 2),
        ("abc", 2, 3, [(3, 1)] * 3),
        ("aa", 8, 1, [None] * 2),
    ],
)
def test_shares(kinds, threads, jobs, expected):
    shares = divide(dict(enumerate(kinds)), threads, jobs)
    assert [shares.get(i) for i in range(len(kinds))] == [e and Share(*e) for e in expected]


@given(st.text("abc", max_size=40), st.integers(1, 64))
def test_by_default_no_core_gets_two_threads(kinds, threads):
    for share in divide(dict(enumerate(kinds)), threads, None).values():
        assert 1 < share.among * share.threads <= threads


def test_trainings_overlap_and_keep_their_threads_while_predictions_have_them_all(
    logged, monkeypatch
):
    monkeypatch.setenv("MEET", "2")
    runs = run_toy(METHOD, seed=[0, 1], jobs=2)
    assert threads_of(runs) == [1, 1]
    assert {threads for _, threads in calls("train")} == {1}
    assert {threads for _, threads in calls("64")} == {2}
    assert {run.result.environment.hardware.threads for run in runs} == {2}
    log = Path("calls").read_text()
    assert log.index("\n64 ") > log.rindex("\ntrain ")
    assert len({run.result.method.behaviour for run in runs}) == 1

    monkeypatch.delenv("MEET")
    write("calls", "")
    assert weights_of(run_toy(METHOD, seed=1, jobs=1)) == weights_of(runs[1:])
    assert {threads for _, threads in calls("train")} == {1}
    assert len(calls("train")) < 12

    # Too small a change to pass for anything but rounding, had the threads been allowed to differ.
    write("gain", "1.0002")
    [changed] = run_toy(METHOD, seed=1, jobs=1)
    assert weights_of([changed]) != weights_of(runs[1:])
    assert threads_of([changed]) == [2]


@pytest.mark.skipif(os.name != "posix", reason="Needs process groups")
def test_one_ctrl_c_saves_every_job_and_the_rest_keep_their_shares(logged, monkeypatch, tmp_path):
    arguments = f"run --method {METHOD} --suite toy --preset smoke --device cpu --jobs 2"
    process = start_cli(
        *arguments.split(),
        *("--seed", 0, "--seed", 1),
        env=os.environ | {"MEET": "2", "PAUSE": "0.2"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len({pid for pid, _ in calls("train")}) < 2 and process.poll() is None:
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    shown = process.communicate()[1]
    assert process.returncode == 130
    assert all(f"seed {seed}: training" in shown for seed in (0, 1))
    assert len(list(tmp_path.glob("cache/weights/*.unfinished/loop*"))) == 2

    resumed = run_toy(METHOD, seed=0, jobs=1) + run_toy(METHOD, seed=[0, 1], jobs=2)[1:]
    assert threads_of(resumed) == [1, 1]
    assert not [path for path in tmp_path.glob("cache/shares/*") if path.is_dir()]
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(tmp_path / "unbroken"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert weights_of(resumed[:1]) == weights_of(run_toy(METHOD))


def test_one_that_is_killed_for_memory_goes_on_alone(logged, capsys):
    write("die", "")
    runs = run_toy(METHOD, seed=[0, 1], jobs=2, reuse=True)
    assert threads_of(runs) == [1, 1]
    assert capsys.readouterr().err.count("Memory ran out") == 1


def test_without_spare_memory_they_take_turns_on_the_same_threads(logged, monkeypatch):
    monkeypatch.setattr(together, "spare_memory", lambda: 1)
    monkeypatch.setenv("PAUSE", "0.05")
    runs = run_toy(METHOD, seed=[0, 1], jobs=2, reuse=True)
    order = [pid for pid, _ in calls("train")]
    assert order == order[:1] * 12 + order[-1:] * 12
    assert threads_of(runs) == [1, 1]


def test_when_memory_runs_short_the_newest_saves_and_waits(logged, monkeypatch, capsys):
    def spare():
        return -1 if len({pid for pid, _ in calls("train")}) > 1 else 1e15

    monkeypatch.setattr(together, "spare_memory", spare)
    monkeypatch.setenv("MEET", "2")
    monkeypatch.setenv("PAUSE", "0.1")
    runs = run_toy(METHOD, seed=[0, 1], jobs=2, reuse=True)
    assert threads_of(runs) == [1, 1]
    assert len({pid for pid, _ in calls("train")}) == 3
    assert "seed 1: Memory is short" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("loads", "settings", "expected"),
    [
        ([[0, 0, 30, 0]], {}, 4),
        ([[100, 0, 0, 0], [5, 0, 0, 0]], {}, 4),
        ([[50, 0, 50, 0]] * 3, {}, 3),
        ([[100] * 4] * 3, {}, 1),
        ([], {"jobs": 1}, 4),
        ([], {"preset": "smoke"}, 4),
    ],
)
def test_a_training_leaves_alone_the_cores_that_stay_busy(
    toy, monkeypatch, loads, settings, expected
):
    found, readings = [], iter(loads)

    def report(pipeline):
        if pipeline.job.method.spec.role == "method":
            found.append(pipeline.threads())
        raise together.Stopped

    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr(sharing, "own_cores", lambda: range(4))
    monkeypatch.setattr(sharing.psutil, "cpu_percent", lambda *_, **__: next(readings))
    monkeypatch.setattr(together.Pipeline, "report", report)
    run_toy("unet", **{"preset": "quick"} | settings)
    assert found == [expected]


def test_bad_jobs_are_refused(toy):
    with pytest.raises(InputError, match="at least 1"):
        run_toy("ridge", jobs=0)
    with pytest.raises(InputError, match="Slurm"):
        run_toy("ridge", jobs=2, executor="slurm")
