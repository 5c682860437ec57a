"""Networks in the styles that papers publish, each in a repository of its own."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import scatterbench as sb
from scatterbench.models.trained import load_trained
from support import ROOT, cli, run_toy

PAPERS = {
    "nested/models/nested_unet.py:NestedUNet[in_channels=1,widths=[4,6,8]]": "loss is on item 1",
    "residual/src/model/restorer.py:make_model[args={n_feats:6,n_blocks:2}]": "mean of the",
    "windows/archs/transformer.py:WindowFormer[heads=(2,4),norm=None]": "a multiple of 7",
    "fibre/decoder.py:Decoder[modes=168,pixels=168,hidden=(64,),dropout=0.05]": "as a vector",
    "translation/networks/generator.py:Generator[input_nc=3,output_nc=3,num_downs=3]": "tanh",
    "unrolled/unrolled/unrolled.py:Solver[stages=3,output_item=0.2]": "item 0.2",
}


@pytest.fixture
def papers(toy):
    shutil.copytree(ROOT / "tests/papers", "papers")


@pytest.mark.parametrize("selector", PAPERS, ids=lambda selector: selector.split("/")[0])
def test_it_passes_the_checks_trains_and_comes_back_without_its_files(papers, selector):
    sb.assert_conforms(f"papers/{selector}", "toy" if "fibre" in selector else None)
    result = run_toy(f"papers/{selector[:-1]},train_steps=40]")[0].result
    assert result.status == "ok", result.error
    assert PAPERS[selector] in " ".join(result.notes)
    losses = result.training.losses["loss"]
    assert np.mean(losses[-8:]) < 0.9 * np.mean(losses[:8])

    if "windows" in selector:
        again = cli(*shlex.split(result.command)[1:], "--json")
        assert again.exit_code == 0
        assert result.method.label in again.stdout

    shutil.rmtree("papers")
    assert sb.verify(result_file(result), rescore=True).passed
    if "windows" in selector:
        assert sb.export(result, "model.onnx") < 1e-4
    trained = load_trained(result, "cpu")
    frames = np.random.default_rng(0).random((2, 12, 14), np.float32)
    trained.preset = "quick"
    exact = next(load_trained(result, "cpu", accelerate=False).reconstruct(frames))
    trained.predictor(frames)  # In ONNX Runtime, which flattens what a network returns.
    np.testing.assert_allclose(next(trained.reconstruct(frames)), exact, atol=1e-4)


def result_file(result):
    result.save(Path("result.json"))
    return "result.json"


def test_a_network_of_fixed_size_is_told_to_name_a_suite(papers):
    selector = "papers/fibre/decoder.py:Decoder[modes=168,pixels=168]"
    refused = cli("plugin", "check", selector)
    assert refused.exit_code == 1
    assert "plugin check --suite NAME" in refused.stdout
    passed = cli("plugin", "check", selector, "--suite", "toy")
    assert passed.exit_code == 0
    assert "as a vector" in passed.stdout
