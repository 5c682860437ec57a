"""When a CPU trains in bfloat16. The stage runs in this process."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from scatterbench.errors import Stopped
from scatterbench.progress import Monitor
from scatterbench.runs.borrowing import borrowing
from scatterbench.runs.executors import local
from scatterbench.runs.stages import keys, predict, tasks, train
from scatterbench.runs.stages.context import StageContext
from support import run_toy, write

WIDE = """
    from torch import nn

    class Wide(nn.Sequential):
        def __init__(self, width=96):
            sizes = (1, width), (width, width), (width, width), (width, 1)
            super().__init__(*(nn.Conv2d(*size, 3, padding=1) for size in sizes))
"""


@pytest.fixture
def trained(toy, tmp_path, monkeypatch):
    """Trains, and gives the weights' entry. With `stop_at`, it saves and stops there."""
    write("wide.py", WIDE)

    def trained(cache, native=True, stop_at=None, width=96, **settings):
        monkeypatch.setenv("SCATTERBENCH_CACHE", str(tmp_path / cache))
        monkeypatch.setattr(train, "cpu_has_bfloat16", lambda: native)
        found, steps = [], []
        monitor = Monitor(lambda _, done, __: steps.append(done), print, lambda: stop_at in steps)

        def run_job(job, pipeline):
            if job.method.spec.role == "method":
                with borrowing(), pytest.raises(Stopped):
                    found.append(tasks.run_stage(monitor, "train", job, ()).weights)
                    raise Stopped
            return local.publishing.stopped(job)

        monkeypatch.setattr(local, "_run_job", run_job)
        options = {"width": width, "train_steps": 6, "batch_size": 2, "learning_rate": 1e-4}
        run_toy("wide.py:Wide", options=options, **{"preset": "quick"} | settings)
        return found[0] if found else None

    return trained


def precision(weights):
    return weights.metadata["training"]["precision"]


@pytest.mark.parametrize(
    "change", [{"native": False}, {"width": 32}, {"preset": "smoke"}, {"accelerate": False}]
)
def test_all_else_is_float32(trained, change):
    assert precision(trained("cache", **change)) == "float32"


def test_a_wide_network_is_bfloat16_and_resumes_to_the_same_weights(trained):
    unbroken = trained("unbroken")
    assert precision(unbroken) == "bfloat16"
    assert trained("unbroken").created == unbroken.created
    assert trained("broken", stop_at=3) is None
    assert trained("broken").hashes["weights.safetensors"] == unbroken.hashes["weights.safetensors"]


def test_one_that_began_in_float32_stays_so(trained):
    assert trained("cache", native=False, stop_at=3) is None
    assert precision(trained("cache")) == "float32"


@pytest.mark.parametrize(("gain", "used"), [(1, "bfloat16"), (0.02, "float32")])
def test_a_set_dimmer_than_the_validation_frames_is_scored_in_float32(toy, monkeypatch, gain, used):
    precisions = []
    write("wide.py", WIDE)

    def run_job(job, pipeline):
        if job.method.spec.role == "method":
            with borrowing():
                weights = tasks.run_stage(Monitor(), "train", job, ()).weights
                context, val = StageContext(job, Monitor()), job.suite.training["val"].pairs()
                context.acceleration.half_on_cpu = True
                tested = SimpleNamespace(pairs=lambda: replace(val, speckle=val.speckle * gain))
                predictor = predict._predictor(context, keys.Checked(weights), [tested])
                precisions.append(predictor.precision)
        return local.publishing.stopped(job)

    monkeypatch.setattr(local, "_run_job", run_job)
    run_toy("wide.py:Wide", options={"width": 2, "train_steps": 1})
    assert precisions == [used]


def test_dim_speckle_stays_in_float32(trained, monkeypatch):
    from scatterbench.training import loop

    examples_of = loop.examples_of
    monkeypatch.setattr(loop, "examples_of", lambda frames: examples_of(frames) / 50)
    assert precision(trained("cache")) == "float32"
