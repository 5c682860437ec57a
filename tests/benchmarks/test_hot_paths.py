"""Run by `make benchmarks`. In the ordinary tests each runs once, for its assertion."""

import numpy as np
import pytest
import torch

import scatterbench as sb
from scatterbench.data.catalog import load_registry
from scatterbench.prediction.predictor import Predictor
from scatterbench.scoring.scores import score_frames
from scatterbench.training.acceleration import Acceleration
from support import CPU, build, fit, run_toy

FRAMES = np.random.default_rng(0).random((2, 200, 64, 64), np.float32)


@pytest.mark.parametrize("metric", ["psnr", "ssim", "ssim-gaussian", "pcc"])
def test_scoring_200_images(benchmark, metric):
    assert len(benchmark(score_frames, load_registry().metrics[metric], *FRAMES)) == 200


def test_generating_mist(benchmark, empty_cache):
    def generate():
        sb.clear_cache()
        return sb.load_dataset("mist-digits", "train", preset="smoke")

    assert benchmark(generate).speckle.shape[1:] == (64, 64)


@pytest.mark.parametrize("accelerated", [False, True])
def test_five_training_steps(benchmark, tmp_path, accelerated):
    method, acceleration = (
        build("dynaflownet", "quick", train_steps=5),
        Acceleration(CPU, accelerated),
    )

    def train():
        for checkpoint in tmp_path.glob(".checkpoint*"):
            checkpoint.unlink()
        return fit(method, sb.Pairs(*FRAMES), tmp_path, acceleration=acceleration)

    assert benchmark(train).steps == 5


@pytest.mark.parametrize("accelerated", [False, True])
def test_sampling_one_frame(benchmark, accelerated):
    frame = torch.from_numpy(FRAMES[0, :1, None])
    predictor = Predictor(build("dynaflownet", "quick"), frame, Acceleration(CPU, accelerated), 0)
    predictor(frame, [0])
    assert benchmark(predictor, frame, [0])[0].shape == frame.shape


def test_a_cached_run(benchmark, toy):
    first = run_toy("methods.py:Net")
    assert benchmark(run_toy, "methods.py:Net") == first


def test_importing_200_pairs(benchmark, empty_cache):
    np.savez("lab.npz", x=FRAMES[0], y=FRAMES[1])
    imported = benchmark(sb.import_dataset, "lab", "lab.npz:x", "lab.npz:y", replace=True)
    assert sum(split["n"] for split in imported.splits.values()) == 200
