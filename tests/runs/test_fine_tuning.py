import pytest
import torch
from safetensors.torch import load_file, save_file

import scatterbench as sb
from support import cli, run_toy, write

FROZEN = "methods.py:Flat[learning_rate=0]"


def test_fine_tuning_starts_from_the_weights_and_is_a_marked_row_of_its_own(toy):
    first, second = run_toy("methods.py:Flat", seed=[0, 1])
    sb.export(second.result, "lab.safetensors")
    [from_run] = run_toy(FROZEN, start_from=first)
    [from_file] = run_toy(FROZEN, start_from="lab.safetensors")
    for source, tuned, name in ((first, from_run, "toy"), (second, from_file, "lab")):
        method = tuned.result.method
        assert tuned.result.sets["test"].scores == source.result.sets["test"].scores
        assert method.label.endswith(f"] from {name}@{method.start.sha256[:8]}")
        assert method.uses == ["outside training"]
    assert from_run.path != from_file.path
    assert from_run.result.method.start.sha256 == first.result.weights.sha256
    assert from_file.result.command.endswith("--start-from lab.safetensors")

    sb.export(first.result, "lab.safetensors", replace=True)
    [replaced] = run_toy(FROZEN, start_from="lab.safetensors")
    sb.export(replaced.result, "tuned.safetensors")
    torch.testing.assert_close(load_file("tuned.safetensors"), load_file("lab.safetensors"))

    flags = ["--suite", "toy", "--preset", "smoke", "--results", "none", "--start-from", first.path]
    refused = cli("run", "--method", "methods.py:Flat", "--method", "methods.py:Net", *flags)
    assert refused.exit_code == 2
    assert "do not fit methods.py:Net on toy: they lack network.layers.0.weight." in refused.stderr
    assert "training" not in refused.stderr


@pytest.mark.parametrize(
    ("method", "file", "cause"),
    [
        ("unet", "model.onnx", "takes a result or a .safetensors file"),
        ("unet", "absent.safetensors", "is not a file"),
        ("ridge", "empty.safetensors", "not trained in steps"),
        ("unet", "text.safetensors", "damaged"),
    ],
)
def test_what_cannot_be_fine_tuned_is_refused(toy, method, file, cause):
    write("text.safetensors", "no weights")
    save_file({}, "empty.safetensors")
    with pytest.raises(sb.InputError, match=cause):
        run_toy(method, start_from=file)
