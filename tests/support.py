"""Small things that many tests need."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import torch
from click.testing import CliRunner

import scatterbench as sb
from scatterbench.cli.main import main
from scatterbench.data.catalog import load_registry
from scatterbench.plugin.options import preset_values
from scatterbench.prediction.validation import TwinValidator
from scatterbench.progress import Monitor
from scatterbench.training.acceleration import Acceleration
from scatterbench.training.aids.settings import Aids
from scatterbench.training.loading import factory, load_target
from scatterbench.training.replay.checkpoints import Checkpoints
from scatterbench.training.samples import Clips

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
SQUARE = sb.Geometry((64, 64), (64, 64))

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text))
    return path


def cli(*arguments):
    return CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)


def start_cli(*arguments, **options):
    """The command in a process group of its own, as a shell would start it."""
    command = [sys.executable, "-m", "scatterbench", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes, **options)


def run_toy(method, suite="toy", **options):
    return sb.run(
        method, suite, **{"preset": "smoke", "device": "cpu", "progress": False} | options
    )


def build(name, preset, geometry=SQUARE, **options):
    spec = load_registry().methods[name]
    return factory(load_target(spec.target), preset_values(spec.options, preset) | options)(
        geometry
    )


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def fit(method, pairs, folder, monitor=None, acceleration=None, clips=None, twin=None, **aids):
    acceleration = acceleration or Acceleration(CPU)
    Path(folder).mkdir(exist_ok=True)
    samples = dict.fromkeys(("train", "val"), sb.Samples(pairs, acceleration.device))
    if clips is not None:
        samples["train_clips"] = Clips(clips, acceleration.device)
    checkpoints = Checkpoints(Path(folder))
    validator = twin and TwinValidator(twin, pairs, clips, acceleration, 0)
    training = sb.Training(
        method, samples, 0, acceleration, checkpoints, monitor or Monitor(), Aids(**aids), validator
    )
    method.fit(training)
    return training.history()
