import json
import os
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest
import submitit

from scatterbench.machine import Device
from scatterbench.protocol.result import Hardware
from scatterbench.runs import benchmark
from scatterbench.runs.executors import local, slurm
from support import cli, needs_linux, needs_posix, run_toy, start_cli, write

pytestmark = pytest.mark.usefixtures("toy")

METHOD = "logged.py:Logged[train_steps=40]"
ARGUMENTS = ["run", "--method", METHOD, "--suite", "toy", "--preset", "smoke", "--device", "cpu"]
# The first two steps, and the one after the checkpoint.
REPLAYED = 3
LOGGED = """
    import os, time
    from methods import Net

    class Logged(Net):
        def forward(self, speckle):
            # A timing's batch goes round the 8 validation frames.
            scored = len(speckle) == 64 and not speckle[0].equal(speckle[8])
            if len(speckle) == 4 if self.training else scored:
                with open("calls", "a") as log:
                    log.write("t" if self.training else "p")
                time.sleep(float(os.environ.get("PAUSE", 0)) * (1 if self.training else 10))
            return super().forward(speckle)
"""


@pytest.fixture
def unbroken(toy, monkeypatch, tmp_path):
    """The result of a run that nothing disturbs. Later runs start again, slowly."""
    write("logged.py", LOGGED)
    result = run_toy(METHOD)[0].result
    write("calls", "")
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SCATTERBENCH_CHECKPOINT_SECONDS", "0")
    monkeypatch.setenv("PAUSE", "0.04")
    return result


def calls(kind):
    return Path("calls").read_text().count(kind)


def hear_ctrl_c():
    # A job that a shell put in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_same(result, unbroken):
    assert result.weights.sha256 == unbroken.weights.sha256
    assert result.sets == unbroken.sets


@needs_posix
def test_training_continues_after_each_kind_of_signal(unbroken):
    endings = [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, -signal.SIGTERM),
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
        (os.killpg, signal.SIGKILL, -signal.SIGKILL),
    ]
    for send, number, code in endings:
        process = start_cli(*ARGUMENTS, preexec_fn=hear_ctrl_c)
        goal = calls("t") + REPLAYED + 5
        wait_for(lambda goal=goal: calls("t") >= goal)
        send(process.pid, number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == code
    write("calls", "")
    assert_same(run_toy(METHOD)[0].result, unbroken)
    assert REPLAYED < calls("t") < 32


@needs_posix
def test_a_long_evaluation_continues_too(unbroken, tmp_path):
    process = start_cli(*ARGUMENTS)
    wait_for(lambda: calls("t") == 40)
    wait_for(lambda: any((tmp_path / "cache").glob("reconstructions/*.unfinished/.done")))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    write("calls", "")
    assert_same(run_toy(METHOD)[0].result, unbroken)
    assert calls("t") == REPLAYED
    assert calls("p") < 3


def test_max_minutes_stops_with_75_and_the_same_command_goes_on(unbroken):
    statuses = []
    while not statuses or statuses[-1] == ("stopped", 75):
        outcome = cli(*ARGUMENTS, "--max-minutes", 0.01 * (1 + len(statuses)), "--json")
        statuses.append((json.loads(outcome.stdout)[0]["status"], outcome.exit_code))
        assert len(statuses) < 50
    assert (statuses[0], statuses[-1]) == (("stopped", 75), ("ok", 0))
    assert calls("t") <= 40 + REPLAYED * (len(statuses) - 1)
    assert_same(run_toy(METHOD)[0].result, unbroken)


@needs_posix
def test_a_cluster_job_is_requeued_and_resumes(unbroken, monkeypatch):
    jobs = []

    class Local(submitit.LocalExecutor):
        def submit_array(self, tasks):
            jobs.extend(super().submit_array(tasks))
            return jobs

    def preempt():
        wait_for(lambda: calls("t") >= 10)
        family = psutil.Process(int(jobs[-1].job_id)).children(recursive=True)
        task = [process for process in family if "submitit.core._submit" in process.cmdline()][-1]
        task.send_signal(signal.SIGUSR2)

    monkeypatch.setattr(slurm, "make_executor", lambda folder, *_: Local(folder))
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 1e9)  # There is no squeue to ask.
    run_toy("black")
    threading.Thread(target=preempt, daemon=True).start()
    assert_same(run_toy(METHOD, executor="slurm")[0].result, unbroken)
    assert "Requeued job" in jobs[-1].stdout()
    assert calls("t") == 40 + REPLAYED


def test_a_dead_cluster_job_does_not_pass_off_an_older_result(monkeypatch):
    class Dead:
        job_id = "7"

        def submit_array(self, tasks):
            return [self] * len(tasks)

        def done(self):
            return True

        def result(self):
            raise submitit.core.utils.UncompletedJobError("killed")

    earlier = run_toy("methods.py:Offset")[0]
    monkeypatch.setattr(slurm, "make_executor", lambda *_: Dead())
    forced = run_toy("methods.py:Offset", executor="slurm", force=True)[0]
    assert (forced.status, earlier.path.exists()) == ("failed", True)


@needs_posix
def test_sbatch_gets_the_users_options(tmp_path, monkeypatch):
    write(tmp_path / "bin/srun", "").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    executor = slurm.make_executor(tmp_path, "cuda", {"partition": "optics", "mem_per_cpu": "4G"})
    lines = executor._make_submission_file_text("command", "id").splitlines()
    for option in ("--partition=optics", "--mem-per-cpu=4G", "--gres=gpu:1", "--requeue"):
        assert f"#SBATCH {option}" in lines
    assert not any(line.startswith("#SBATCH --mem=") for line in lines)


@needs_posix
def test_sbatch_gets_one_request_for_gpus(tmp_path, monkeypatch):
    write(tmp_path / "bin/srun", "").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    executor = slurm.make_executor(tmp_path, "cuda", {"gpus_per_node": "1"})
    script = executor._make_submission_file_text("command", "id")
    assert ("--gpus-per-node=1" in script, "--gres" in script) == (True, False)


@needs_posix
def test_without_accounting_a_job_that_leaves_the_queue_fails(tmp_path, monkeypatch):
    class Vanished:
        job_id = "7_1"

        def submit_array(self, tasks):
            return [self] * len(tasks)

        def done(self):
            return False

    # Listed, then no answer, and then gone.
    squeue = (
        "#!/bin/sh\necho >> looks\ncase $(($(wc -l < looks))) in 1) echo 7_1;; 2) exit 1;; esac"
    )
    write(tmp_path / "bin/squeue", squeue).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setattr(slurm, "make_executor", lambda *_: Vanished())
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 0)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0)
    queue = slurm.Queue([Vanished()])
    assert [queue.has_lost(Vanished()) for _ in range(4)] == [False, False, False, True]
    assert run_toy("methods.py:Offset", executor="slurm", force=True)[0].status == "failed"


def test_several_gpus_take_a_job_each(monkeypatch):
    hardware = Hardware(device="cuda", cpu="any", threads=1, accelerator="made up")
    together, used = threading.Barrier(2, timeout=30), {}

    def run_job(job, *_):
        if job.method.spec.role == "method":
            together.wait()
            used[job.seed] = job.device.name
        return local.publishing.stopped(job)

    monkeypatch.setattr(
        benchmark, "find_devices", lambda _: [Device(f"cuda:{i}", hardware) for i in (0, 1)]
    )
    monkeypatch.setattr(local, "_run_job", run_job)
    run_toy("dynaflownet", seed=[0, 1])
    assert sorted(used.values()) == ["cuda:0", "cuda:1"]


@needs_linux
def test_ctrl_c_while_the_workers_start_prints_one_line():
    process = start_cli(*ARGUMENTS[:2], "methods.py:Net", *ARGUMENTS[3:], preexec_fn=hear_ctrl_c)
    family = psutil.Process(process.pid)
    wait_for(lambda: any("forkserver" in " ".join(child.cmdline()) for child in family.children()))
    time.sleep(0.3)
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("Error: Interrupted.\n", 130)


def test_a_cache_that_cannot_be_written_is_one_line(monkeypatch):
    monkeypatch.setenv("SCATTERBENCH_CACHE", str(write("a-file", "").absolute() / "cache"))
    outcome = cli("run", "--method", "ridge", "--preset", "smoke")
    assert (outcome.exit_code, outcome.stderr.count("\n")) == (2, 1)
    assert "Set SCATTERBENCH_CACHE" in outcome.stderr
